source "first" {
  from = "terraform.tfstate"
}

source "second" {
  from = "second.tfstate"
}

ssh {
  port = 22022
}

bastion {
  mode = "jump"
}

step "configure" {
  type    = "bash"
  hosts   = "nodes"
  content = "echo configure >>$HOME/notes"
  options {
    environment_variables = { GROUPS_SEEN = join(",", keys(group)), ROLES = join(",", host.roles) }
  }
}
