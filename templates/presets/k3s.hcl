# For k3s-io/k3s-ansible. Set k3s_version in the group k3s_cluster, and token
# too if agents are to be added in runs of their own.
inventory {
  # "server" is no standard word, so machines with that name have it as a role.
  group "server" {
    where = contains(host.roles, "masters") || contains(host.roles, "servers")
  }

  group "agent" {
    where = (
      (contains(host.roles, "nodes") || contains(host.roles, "infra")) &&
      !contains(host.roles, "masters") && !contains(host.roles, "server")
    )
  }

  group "k3s_cluster" {
    children = ["server", "agent"]
    vars = {
      api_endpoint = try(coalesce(group.server[0].private_ip, group.server[0].address, group.server[0].name), null)
    }
  }

  remind "k3s_version" {
    message = "the installer has no default. Give a release such as \"v1.31.12+k3s1\" in the vars of group \"k3s_cluster\", or in group_vars."
  }

  require "servers" {
    condition     = length(group.server) > 0
    error_message = "k3s needs a server, and there is no master. Tag a machine Role = master, or add role \"masters\" { where = ... } to the inventory block."
  }
  require "quorum" {
    condition     = length(group.server) % 2 == 1 || length(group.server) == 0
    error_message = "k3s's embedded etcd needs an odd number of servers, and there are ${length(group.server)}. Add or remove one. With an external database, lift this with require \"quorum\" { condition = true }."
  }
}
