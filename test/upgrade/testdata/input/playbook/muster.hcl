ssh {
  port = 22022
}

bastion {}

step "play" {
  type       = "ansible"
  hosts      = "nodes"
  upload     = "ansible"
  playbook   = "site.yml"
  extra_vars = { added = group.muster_added[*].name }
}
