# The playbooks come from a checkout of Kubespray, in the folder that `cwd` names
# on the machine that runs Ansible. Each release accepts only certain versions
# of ansible-core; `venv` in the `ansible` block chooses one.

step "install" {
  on       = ["create"]
  type     = "ansible"
  playbook = "cluster.yml"
  args     = ["--become"]
  options {
    cwd = "kubespray"
  }
}

# Kubespray restarts etcd and the control plane in turn when either grows. These
# two rolls change nothing, and stop the run before that if a member is sick.
step "etcd-ready" {
  on              = ["add"]
  when            = length(setintersection(group.muster_added[*].name, concat(group.kube_control_plane[*].name, group.etcd[*].name))) > 0
  type            = "bash"
  hosts           = "etcd:!muster_added"
  content         = "true"
  gate            = ["etcd"]
  max_unavailable = 1
}

step "control-plane-ready" {
  on              = ["add"]
  when            = length(setintersection(group.muster_added[*].name, concat(group.kube_control_plane[*].name, group.etcd[*].name))) > 0
  type            = "bash"
  hosts           = "kube_control_plane:!muster_added"
  content         = "true"
  gate            = ["api"]
  max_unavailable = 1
}

# New etcd members join first, and the control plane then learns of them.
step "add-etcd" {
  on       = ["add"]
  when     = length(setintersection(group.muster_added[*].name, group.etcd[*].name)) > 0
  type     = "ansible"
  hosts    = "etcd:kube_control_plane"
  playbook = "cluster.yml"
  args     = ["--become"]
  extra_vars = {
    ignore_assert_errors = "yes"
  }
  options {
    cwd = "kubespray"
  }
}

step "announce-etcd" {
  on       = ["add"]
  when     = length(setintersection(group.muster_added[*].name, group.etcd[*].name)) > 0
  type     = "ansible"
  hosts    = "etcd:kube_control_plane"
  playbook = "upgrade-cluster.yml"
  args     = ["--become"]
  extra_vars = {
    ignore_assert_errors = "yes"
  }
  options {
    cwd = "kubespray"
  }
}

# A control-plane host joins with cluster.yml, never with scale.yml.
step "add-control-plane" {
  on       = ["add"]
  when     = length(setintersection(group.muster_added[*].name, group.kube_control_plane[*].name)) > 0
  type     = "ansible"
  playbook = "cluster.yml"
  args     = ["--become"]
  options {
    cwd = "kubespray"
  }
}

# The kubelet starts each node's proxy again, with the new list of API servers.
step "restart-proxies" {
  on      = ["add"]
  when    = length(setintersection(group.muster_added[*].name, group.kube_control_plane[*].name)) > 0
  type    = "bash"
  hosts   = "kube_control_plane:kube_node"
  content = <<-EOT
    set -euo pipefail
    /usr/local/bin/crictl ps --quiet --name nginx-proxy | xargs --no-run-if-empty /usr/local/bin/crictl stop
  EOT
  options {
    user = "root"
  }
}

# scale.yml runs on the new workers alone, and needs every host's facts first.
step "facts" {
  on       = ["add"]
  when     = length(setintersection(group.muster_added[*].name, group.kube_node[*].name)) > 0
  type     = "ansible"
  playbook = "playbooks/facts.yml"
  args     = ["--become"]
  options {
    cwd = "kubespray"
  }
}

step "add-nodes" {
  on       = ["add"]
  type     = "ansible"
  hosts    = "kube_node:&muster_added:!kube_control_plane"
  playbook = "scale.yml"
  args     = ["--become"]
  options {
    cwd = "kubespray"
  }
}

# Terraform has destroyed the machine by now, so this is the form for a dead
# host. Kubespray cannot remove the first host of kube_control_plane or etcd.
step "remove" {
  on       = ["remove"]
  when     = length(setintersection(group.muster_removed[*].name, concat(group.kube_control_plane[*].name, group.etcd[*].name, group.kube_node[*].name))) > 0
  type     = "ansible"
  playbook = "remove-node.yml"
  args     = ["--become"]
  extra_vars = {
    node                     = join(",", setintersection(group.muster_removed[*].name, concat(group.kube_control_plane[*].name, group.etcd[*].name, group.kube_node[*].name)))
    skip_confirmation        = true
    reset_nodes              = false
    allow_ungraceful_removal = true
  }
  options {
    cwd = "kubespray"
  }
}

# The hosts that stay get the new lists of etcd members and API servers. Kubespray
# leaves --etcd-servers, in each master's kube-apiserver.yaml, for you to edit.
step "rewrite-members" {
  on       = ["after_remove"]
  when     = length(setintersection(flatten(group.muster_removed[*].roles), ["masters", "etcd"])) > 0
  type     = "ansible"
  playbook = "cluster.yml"
  args     = ["--become"]
  options {
    cwd = "kubespray"
  }
}

# etcd answers only a client with a certificate, so this tries just its port.
check "etcd" {
  hosts = "etcd"
  port_health {
    host = host.private_ip
    port = 2379
  }
}

# Probes reach 127.0.0.1 on each host through SSH. To verify the certificate too,
# copy /etc/kubernetes/ssl/ca.crt here and set ca_file.
check "api" {
  hosts = "kube_control_plane"
  http_health {
    protocol   = "https"
    host       = "127.0.0.1"
    port       = 6443
    path       = "/healthz"
    http_codes = [200]
    insecure   = true
  }
}
