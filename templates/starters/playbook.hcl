# Steps run in file order, on the events in `on`. With after_remove, the hosts
# that stay learn which have gone. `upload` is a local folder that is copied to
# where Ansible runs.
#
# step "configure" {
#   on       = ["create", "add", "update", "after_remove"]
#   type     = "ansible"
#   upload   = "ansible"
#   playbook = "site.yml"
# }

# Hosts that hold a quorum, such as etcd or masters, change one at a time. Sick
# ones go first, and the run is held if two would be out at once.
#
# step "roll" {
#   on              = ["update"]
#   type            = "ansible"
#   hosts           = "etcd"
#   upload          = "ansible"
#   playbook        = "etcd.yml"
#   gate            = ["etcd"]
#   max_unavailable = 1
# }
#
# check "etcd" {
#   hosts = "etcd"
#   http_health {
#     port = 2379
#     path = "/health"
#   }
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
