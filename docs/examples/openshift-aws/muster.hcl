source "infra" {
  from       = "terraform"
  workspaces = ["dev", "pre", "pro"]
}

inventory {
  preset = "openshift-3.9"

  # If Terraform writes an inventory of its own, start from that:
  # output = "openshift-inventory"

  # That inventory has no infra group, and the router check needs one.
  role "infra" {
    where = lookup(host.tags, "Role", "") == "infra"
  }

  group "OSEv3" {
    vars = {
      openshift_master_cluster_method          = "native"
      openshift_master_cluster_hostname        = resource["aws_elb.this"]["master"].dns_name
      openshift_master_cluster_public_hostname = resource["aws_route53_record.this"]["master"].name
      openshift_master_default_subdomain       = "apps.${resource["aws_route53_zone.env"].name}"
    }
  }
}

ssh {
  user     = coalesce(nonsensitive(env("OPENSHIFT_SSH_USER")), "centos")
  key_file = "~/.ssh/openshift-${workspace}"
}

# Ansible runs on the bastion, with the key above for the length of a run.
bastion {
  credentials = "copy"
}

guard {
  approve = workspace == "pro"
}

step "prerequisites" {
  on       = ["create"]
  type     = "ansible"
  playbook = "playbooks/prerequisites.yml"
  options {
    cwd = "openshift-ansible"
  }
}

step "install" {
  on       = ["create"]
  type     = "ansible"
  playbook = "playbooks/deploy_cluster.yml"
  options {
    cwd = "openshift-ansible"
  }
}

# To add a master or an etcd host, the installer restarts the masters in turn.
# This roll changes nothing, and stops the run before that if a master is sick.
step "masters-ready" {
  on              = ["add"]
  when            = length(group.new_masters) + length(group.new_etcd) > 0
  type            = "bash"
  hosts           = "masters:!muster_added"
  content         = "true"
  gate            = ["api"]
  max_unavailable = 1
}

# The preset puts added hosts in new_masters, new_nodes and new_etcd for one run.
# The masters' playbook also joins the nodes that came with them.
step "add-masters" {
  on       = ["add"]
  when     = length(group.new_masters) > 0
  type     = "ansible"
  playbook = "playbooks/openshift-master/scaleup.yml"
  options {
    cwd = "openshift-ansible"
  }
}

step "add-nodes" {
  on       = ["add"]
  when     = length(group.new_nodes) > 0 && length(group.new_masters) == 0
  type     = "ansible"
  playbook = "playbooks/openshift-node/scaleup.yml"
  options {
    cwd = "openshift-ansible"
  }
}

# The installer has no playbook for removing a node, so the masters delete it,
# by name or by address. An etcd member is not removed.
step "remove" {
  on      = ["remove"]
  type    = "bash"
  hosts   = "masters"
  content = <<-EOT
    set -euo pipefail
    cluster() { oc --config=/etc/origin/master/admin.kubeconfig "$@"; }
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

# The installer's load balancer lists the masters. This step sees only those
# that stay.
step "load-balancer" {
  on       = ["after_remove"]
  when     = length(try(group.lb, [])) > 0
  type     = "ansible"
  playbook = "playbooks/openshift-loadbalancer/config.yml"
  options {
    cwd = "openshift-ansible"
  }
}

# Probes reach 127.0.0.1 on each host through SSH. To verify the certificate too,
# copy /etc/origin/master/ca-bundle.crt here and set ca_file and server_name.
check "api" {
  hosts = "masters"
  http_health {
    protocol   = "https"
    host       = "127.0.0.1"
    port       = 8443
    path       = "/healthz/ready"
    http_codes = [200]
    insecure   = true
  }
}

check "router" {
  hosts = "infra"
  when  = length(group.infra) > 0
  http_health {
    protocol   = "http"
    host       = "127.0.0.1"
    port       = 1936
    path       = "/healthz"
    http_codes = [200]
  }
}
