source "infra" {
  from = "terraform"
}

ssh {
  user = output.ssh_user
  key  = output.private_key
}

# Made on the machine, once, and kept as a hidden result.
step "password" {
  type      = "python"
  hosts     = "grafana"
  sensitive = true
  content   = "import secrets; print(secrets.token_urlsafe(24))"
  options {
    once = true
  }
}

step "install" {
  type     = "ansible"
  playbook = "playbook/site.yml"
  watch    = ["playbook"]
  extra_vars = {
    admin_password = step.password.result
    listen_address = group.grafana[0].private_ip
  }
  options {
    timeout  = "10m"
    attempts = 2
  }
}

check "grafana" {
  hosts = "grafana"

  port_health {
    host   = host.private_ip
    port   = 3000
    period = "1m"
  }
  http_health {
    protocol   = "http"
    method     = "GET"
    host       = host.private_ip
    port       = 3000
    path       = "api/health"
    http_codes = [200]
    period     = "1m"
  }
  # The password works, too.
  http_health {
    url     = "http://${host.private_ip}:3000/api/user"
    headers = { Authorization = "Basic ${base64encode("admin:${step.password.result}")}" }
  }
}
