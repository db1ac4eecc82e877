step "configure" {
  type       = "ansible"
  hosts      = "muster_added:muster_updated:&nodes"
  upload     = "playbook"
  playbook   = "configure.yml"
  extra_vars = { notes = nonsensitive(env("NOTES")) }
}
