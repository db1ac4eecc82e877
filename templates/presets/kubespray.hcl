# For kubernetes-sigs/kubespray 2.31.
#
# There is no group "bastion" on purpose: Kubespray would write an ssh_config of
# its own for it, and muster already routes the connections.
inventory {
  group "kube_control_plane" {
    where = contains(host.roles, "masters")
  }

  # With no workers at all, the control plane takes the workloads.
  group "kube_node" {
    where = (
      contains(host.roles, "nodes") || contains(host.roles, "infra") ||
      contains(host.roles, "masters") && length(group.nodes) + length(group.infra) + length(group.kube_node) == 0
    )
  }

  group "k8s_cluster" {
    children  = ["kube_control_plane", "kube_node"]
    host_vars = { ip = host.private_ip }
  }

  # Kubespray's default names count along the group, so they shift when a member goes.
  group "etcd" {
    host_vars = {
      ip               = host.private_ip
      etcd_member_name = host.name
    }
  }

  require "control_plane" {
    condition     = length(group.kube_control_plane) > 0
    error_message = "Kubespray needs a control-plane host, and there is no master. Tag a machine Role = master, or add role \"masters\" { where = ... } to the inventory block."
  }
  require "etcd" {
    condition     = length(group.etcd) % 2 == 1 || length(group.kube_control_plane) == 0
    error_message = "Kubespray needs an odd number of etcd hosts, and there are ${length(group.etcd)}. Add or remove one, or choose 1, 3 or 5 with group \"etcd\" { where = ... }."
  }
}
