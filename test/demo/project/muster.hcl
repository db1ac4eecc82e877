source "infra" {
  from = "terraform"
}

ssh {
  user     = nonsensitive(env("LAB_USER"))
  port     = nonsensitive(env("LAB_SSH_PORT"))
  key_file = nonsensitive(env("LAB_KEY_FILE"))
}

# Ansible runs on the machine whose role is bastion.
bastion {}

step "web" {
  type       = "ansible"
  hosts      = "nodes:&muster_added"
  upload     = "playbook"
  playbook   = "site.yml"
  extra_vars = { web_port = nonsensitive(env("LAB_WEB_PORT")) }
}

check "web" {
  hosts = "nodes"
  http_health {
    host          = host.address
    port          = nonsensitive(env("LAB_WEB_PORT"))
    body_contains = "Hello from ${host.name}"
  }
}
