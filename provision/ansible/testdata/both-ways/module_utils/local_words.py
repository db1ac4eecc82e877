WORDS = "from module_utils"
