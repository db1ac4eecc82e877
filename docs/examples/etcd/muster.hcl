source "infra" {
  from = "terraform"
}

step "bootstrap" {
  on      = ["create"]
  type    = "bash"
  hosts   = "etcd"
  upload  = "scripts"
  content = ". ./member.sh; enrol \"$PEERS\" new; restart"
  options {
    environment_variables = {
      ADDRESS        = host.private_ip
      PEERS          = join(",", [for member in group.etcd : "${member.name}=http://${member.private_ip}:2380"])
      SNAPSHOT_COUNT = output.snapshot_count
    }
  }
}

# One member that stays takes the others out: before Terraform destroys them if
# they are drained, and else afterwards.
step "leave" {
  on      = ["drain", "remove"]
  type    = "bash"
  hosts   = [for member in group.etcd : member.name if !contains(group.muster_removed[*].name, member.name)][0]
  upload  = "scripts"
  content = ". ./member.sh; for address in $LEAVING; do expel $address; done"
  options {
    attempts = 5
    environment_variables = {
      ADDRESS = host.private_ip
      LEAVING = join(" ", group.muster_removed[*].private_ip)
    }
  }
}

# Each new member raises the quorum, so it must be healthy before the next joins.
step "join" {
  on              = ["add"]
  type            = "bash"
  hosts           = "etcd:&muster_added"
  upload          = "scripts"
  content         = ". ./member.sh; join; restart"
  gate            = ["etcd"]
  max_unavailable = 1
  options {
    # etcd takes no new member until all have been connected for five seconds.
    attempts      = 15
    attempt_pause = "2s"
    environment_variables = {
      ADDRESS        = host.private_ip
      ENDPOINTS      = join(",", [for member in group.etcd : "${member.private_ip}:2379" if member.name != host.name])
      SNAPSHOT_COUNT = output.snapshot_count
    }
  }
}

# A sick member goes first, so a bad setting stops there and costs no quorum.
step "configure" {
  on              = ["update"]
  type            = "bash"
  hosts           = "etcd"
  upload          = "scripts"
  content         = ". ./member.sh; restart"
  gate            = ["etcd"]
  max_unavailable = 1
  options {
    environment_variables = {
      ADDRESS        = host.private_ip
      SNAPSHOT_COUNT = output.snapshot_count
    }
  }
}

# A remove step would still see the member that went.
step "endpoints" {
  on      = ["create", "add", "after_remove"]
  type    = "bash"
  hosts   = "etcd"
  content = "echo \"$ENDPOINTS\" >~/etcd/endpoints"
  options {
    environment_variables = {
      ENDPOINTS = join(",", [for member in group.etcd : "${member.private_ip}:2379"])
    }
  }
}

check "etcd" {
  hosts   = "etcd"
  timeout = "20s"
  period  = "2s"
  http_health {
    host          = host.private_ip
    port          = 2379
    path          = "/health"
    body_contains = "true"
  }
}
