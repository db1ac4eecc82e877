# Each step notes in ~/notes that it ran. ~/fail and ~/stall steer "configure".
ssh {
  port = 22022
}

inventory {
  group "all" {
    vars = {
      password = output.password
      nested   = { ratio = 1.5, flags = [true, null], text = "<é> & {{ literal }}" }
      greeting = jinja("{{ inventory_hostname }}")
    }
  }
  group "nodes" {
    host_vars = { zone = host.zone }
  }
}

step "token" {
  on        = ["create"]
  type      = "bash"
  hosts     = "nodes[0]"
  sensitive = true
  content   = "echo token >>~/notes; echo made-up-token"
}

step "format" {
  type    = "bash"
  hosts   = "nodes"
  content = "echo format >>~/notes; echo disk of $MUSTER_HOST; echo '{\"size\": 20}' >~/disk.json"
  options {
    once                   = true
    structured_result_file = "~/disk.json"
  }
}

step "configure" {
  type    = "bash"
  hosts   = "nodes"
  upload  = "files"
  content = <<-EOT
    echo configure >>~/notes
    echo begun
    while [ -e ~/stall ]; do sleep 0.05; done
    echo ended
    [ ! -e ~/fail ]
  EOT
  options {
    attempts = 1
    timeout  = "5m"
    environment_variables = {
      ADDRESS  = host.address
      PASSWORD = "user:${output.password}"
      ADDED    = join(",", group.muster_added[*].name)
      LISTED   = "%{for h in group.muster_updated}${h.name} %{endfor}"
      DISK     = try("${step.format.hosts[host.name].result}", "")
      KIND     = length(group.muster_added) + 1 > 2 ? "many" : "few"
    }
  }
}

step "finish" {
  type    = "bash"
  hosts   = "localhost"
  watch   = ["files/*.conf"]
  content = "echo finish >>~/notes"
}

step "join" {
  on      = ["add"]
  type    = "bash"
  hosts   = "muster_added"
  content = "echo join $TOKEN >>~/notes"
  options {
    environment_variables = { TOKEN = try(step.token.result, "") }
  }
}

step "leave" {
  on      = ["drain", "remove"]
  type    = "bash"
  hosts   = "localhost"
  content = "echo leave $GONE >>~/notes"
  options {
    environment_variables = { GONE = join(",", [for h in group.muster_removed : h.name]) }
  }
}
