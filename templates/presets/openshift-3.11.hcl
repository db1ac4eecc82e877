# For openshift/openshift-ansible, branch release-3.11, which no longer reads
# openshift_ip and refuses openshift_node_labels.
inventory {
  # The installer has no infra group: masters and infra hosts are nodes too.
  group "nodes" {
    where = length(setintersection(host.roles, ["masters", "infra", "nodes"])) > 0
    host_vars = {
      openshift_node_group_name = (
        !contains(host.roles, "masters") ? (contains(host.roles, "infra") ? "node-config-infra" : "node-config-compute") :
        contains(host.roles, "infra") && contains(host.roles, "nodes") ? "node-config-all-in-one" :
        contains(host.roles, "infra") ? "node-config-master-infra" : "node-config-master"
      )
    }
  }

  # The scale-up playbooks want the hosts to add here, and not yet in their
  # usual groups. muster moves them for the one run that adds them.
  group "new_masters" {
    takes_added_from = "masters"
  }
  group "new_nodes" {
    takes_added_from = "nodes"
  }
  group "new_etcd" {
    takes_added_from = "etcd"
  }

  group "OSEv3" {
    children = concat(
      ["masters", "etcd", "nodes", "new_masters", "new_nodes", "new_etcd"],
      [for name in ["lb", "nfs", "glusterfs", "glusterfs_registry"] : name if can(group[name])],
    )
    vars = {
      ansible_become            = true
      openshift_deployment_type = "origin"
      openshift_release         = "3.11"
    }
  }

  remind "openshift_master_cluster_hostname" {
    when    = length(group.masters) > 1
    message = "with several masters the installer stops without it. Give the API load balancer's name in the vars of group \"OSEv3\", or in group_vars."
  }

  require "masters" {
    condition     = length(group.masters) > 0
    error_message = "OpenShift needs a master, and there is none. Tag a machine Role = master, or add role \"masters\" { where = ... } to the inventory block."
  }
  require "etcd" {
    condition     = length(group.etcd) > 0 || length(group.masters) == 0
    error_message = "OpenShift needs an etcd host, and the group etcd is empty. Give 1, 3 or 5 machines the role etcd; they may be the masters."
  }
  require "nfs" {
    condition     = try(length(group.nfs), 0) <= 1
    error_message = "OpenShift takes one nfs host at most, and there are ${length(group.nfs)}. Choose one with group \"nfs\" { where = ... }."
  }
}
