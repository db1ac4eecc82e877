
check "alive" {
  hosts  = "localhost"
  period = "100ms"
  script_health {
    type   = "bash"
    script = "echo >>~/probes"
  }
}
