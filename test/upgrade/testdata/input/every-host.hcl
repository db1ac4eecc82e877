step "configure" {
  type     = "bash"
  hosts    = "all"
  parallel = 8
  content  = "echo configure $MUSTER_HOST >>~/notes"
  options {
    attempts              = 1
    environment_variables = { ADDRESS = host.address }
  }
}

step "leave" {
  on      = ["remove"]
  type    = "bash"
  hosts   = "localhost"
  content = "echo leave >>~/notes"
}
