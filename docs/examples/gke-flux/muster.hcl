source "gke" {
  from = "terraform"
}

step "bootstrap" {
  on      = ["create"]
  type    = "bash"
  content = <<-EOT
    flux bootstrap github --owner "$OWNER" --repository "$REPOSITORY" \
      --branch main --path "clusters/$CLUSTER"
  EOT
  options {
    timeout = "10m"
    environment_variables = {
      GITHUB_TOKEN = env("GITHUB_TOKEN")
      OWNER        = "acme"
      REPOSITORY   = "fleet"
      CLUSTER      = cluster["google_container_cluster.main"].name
    }
  }
}

check "synced" {
  timeout = "10m"
  flux_health {
    objects  = ["gitrepository/flux-system", "kustomization/flux-system"]
    revision = "main"
  }
}
