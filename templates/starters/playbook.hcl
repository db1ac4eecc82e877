# Steps run in file order, when hosts are created, added or changed. `upload`
# is a local folder that is copied to where Ansible runs.
#
# step "configure" {
#   type     = "ansible"
#   upload   = "ansible"
#   playbook = "site.yml"
# }

# A check must pass for a run to count, and `muster serve` keeps repeating it.
#
# check "ssh" {
#   hosts = "all"
#   port_health {
#     host = "127.0.0.1"
#     port = 22
#   }
# }
