source "infra" {
  from = "terraform"
}

inventory {
  preset   = "kubespray"
  vars_dir = "inventory"
}

ssh {
  user     = output.ssh_user
  key_file = "~/.ssh/kubespray"
}

# Ansible runs on the bastion, with the key above for the length of a run.
bastion {
  credentials = "copy"
}

ansible {
  venv           = "kubespray-venv"
  vault_password = env("KUBESPRAY_VAULT_PASSWORD")
}

step "install" {
  on       = ["create"]
  type     = "ansible"
  playbook = "cluster.yml"
  args     = ["--become"]
  options {
    cwd = "kubespray"
  }
}

# scale.yml needs every host's facts, and its limit keeps it from gathering them.
step "facts" {
  on       = ["add"]
  type     = "ansible"
  playbook = "playbooks/facts.yml"
  args     = ["--become"]
  options {
    cwd = "kubespray"
  }
}

step "add_workers" {
  on       = ["add"]
  type     = "ansible"
  hosts    = "kube_node:&muster_added:!kube_control_plane"
  playbook = "scale.yml"
  args     = ["--become"]
  options {
    cwd = "kubespray"
  }
}

# `muster drain` runs this while the machines are still alive.
step "drain" {
  on       = ["drain"]
  type     = "ansible"
  playbook = "remove-node.yml"
  args     = ["--become"]
  extra_vars = {
    node              = join(",", [for leaving in group.muster_removed : leaving.name])
    skip_confirmation = true
  }
  options {
    cwd = "kubespray"
  }
}

# For machines that went without being drained.
step "remove_dead" {
  on       = ["remove"]
  when     = length([for gone in group.muster_removed : gone if !gone.drained]) > 0
  type     = "ansible"
  playbook = "remove-node.yml"
  args     = ["--become"]
  extra_vars = {
    node                     = join(",", [for gone in group.muster_removed : gone.name if !gone.drained])
    skip_confirmation        = true
    reset_nodes              = false
    allow_ungraceful_removal = true
  }
  options {
    cwd = "kubespray"
  }
}

check "api" {
  hosts = "kube_control_plane"
  http_health {
    protocol = "https"
    host     = host.private_ip
    port     = 6443
    path     = "/healthz"
    insecure = true # or: ca_file = "/etc/kubernetes/ssl/ca.crt", if the login can read it
  }
}

check "kubelet" {
  hosts = "kube_node"
  port_health {
    host = host.private_ip
    port = 10250
  }
}
