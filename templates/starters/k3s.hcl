# The playbooks come from a checkout of k3s-ansible, in the folder that `cwd`
# names on the machine that runs Ansible. They need the variable k3s_version:
# set it on the group k3s_cluster, in the inventory block.

step "install" {
  on       = ["create"]
  type     = "ansible"
  playbook = "playbooks/site.yml"
  options {
    cwd = "k3s-ansible"
  }
}

# The next step restarts the servers, and k3s-ansible cannot be run on one at a
# time. So this roll changes nothing, and stops the run if a server is sick.
step "servers-ready" {
  on              = ["add"]
  when            = length(setintersection(group.muster_added[*].name, group.k3s_cluster[*].name)) > 0
  type            = "bash"
  hosts           = "server:!muster_added"
  content         = "true"
  gate            = ["api"]
  max_unavailable = 1
}

# There is no playbook for scaling up. site.yml restarts k3s on every host, so
# it goes one host at a time to keep the servers' quorum. If you set `token`,
# hosts = "muster_added" joins new agents without touching the others.
step "add" {
  on       = ["add"]
  when     = length(setintersection(group.muster_added[*].name, group.k3s_cluster[*].name)) > 0
  type     = "ansible"
  playbook = "playbooks/site.yml"
  args     = ["--forks=1"]
  options {
    cwd = "k3s-ansible"
  }
}

# Nor is there one for removal, so the servers delete the node, by name or by
# address.
step "remove" {
  on      = ["remove"]
  type    = "bash"
  hosts   = "server"
  content = <<-EOT
    set -euo pipefail
    cluster() { /usr/local/bin/k3s kubectl "$@"; }
    cluster get nodes -o jsonpath='{range .items[*]}{.metadata.name} {.status.addresses[?(@.type=="InternalIP")].address}{"\n"}{end}' |
      while read -r node address _; do
        case " $REMOVED " in
          *" $node "* | *" $address "*) cluster delete node "$node" --ignore-not-found ;;
        esac
      done
  EOT
  options {
    user = "root"
    environment_variables = {
      REMOVED = join(" ", [for h in group.muster_removed : "${h.name} ${coalesce(h.private_ip, h.name)}"])
    }
  }
}

# k3s answers its health endpoints only to a client with credentials.
check "api" {
  hosts = "server"
  port_health {
    host = "127.0.0.1"
    port = 6443
  }
  script_health {
    type   = "bash"
    script = "/usr/local/bin/k3s kubectl get --raw /readyz"
    options {
      user = "root"
    }
  }
}
