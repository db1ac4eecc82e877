WORDS = "from a collection"
