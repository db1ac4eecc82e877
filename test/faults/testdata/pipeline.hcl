# Every step runs note.sh, which the test puts beside this file. It also adds one
# of the steps named configure, and a check.

source "lab" {
  from   = "terraform.tfstate"
  settle = "10ms"
}

inventory {
  group "all" {
    host_vars = { revision = lookup(host.tags, "Revision", "0"), incarnation = host.incarnation }
  }
  # Only a run's own groups follow this line, so a reader that sees it has the rest.
  group "nodes" {
    vars = { whole = "inventory" }
  }
}

guard {
  max_removed = "100%"
}

journal {
  keep_runs = 100000
}

step "leave" {
  on      = ["remove"]
  type    = "bash"
  content = file("note.sh")
  options {
    environment_variables = {
      NOTES    = nonsensitive(env("NOTES"))
      STEP     = "leave"
      SUBJECTS = join(" ", group.muster_removed[*].incarnation)
    }
  }
}

step "install" {
  on      = ["create"]
  type    = "bash"
  content = file("note.sh")
  options {
    environment_variables = { NOTES = nonsensitive(env("NOTES")), STEP = "install", SUBJECTS = "cluster" }
  }
}

step "join" {
  on      = ["create", "add"]
  type    = "bash"
  hosts   = "nodes:&muster_added"
  batch   = 1
  content = file("note.sh")
  options {
    environment_variables = { NOTES = nonsensitive(env("NOTES")), STEP = "join", SUBJECTS = host.incarnation }
  }
}
