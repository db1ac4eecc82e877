check "up" {
  hosts = "nodes"
  script_health {
    type   = "bash"
    script = "true"
  }
}
