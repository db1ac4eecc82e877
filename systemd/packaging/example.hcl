# A pipeline for muster.service. Copy it to /etc/muster/NAME.hcl, edit it, and
# check it with `muster validate -c /etc/muster`. The manual is in
# /usr/share/doc/muster/docs; start with service.md.

source "infra" {
  # A folder, a state file or a URL. Tokens go in /etc/default/muster.
  from = "tfe://app.terraform.io/ORGANIZATION/WORKSPACE"
}

ssh {
  user = "ubuntu"
  # systemd lends the service /etc/muster/credentials/ssh_key.
  key = file("${env("CREDENTIALS_DIRECTORY")}/ssh_key")
}

# With no bastion block, Ansible runs on this machine.
step "configure" {
  type     = "ansible"
  playbook = "ansible/site.yml"
}

check "ssh" {
  hosts = "nodes"
  port_health {
    port = 22
  }
}
