# The token comes from ~/.terraformrc, as it does for Terraform.
source "gke" {
  from = "tfe://app.terraform.io/acme/gke"
}

# Terraform installs the workload, so there are no steps.
check "cluster" {
  kubernetes_health {
    min_nodes = 1
    namespace = "shop"
    objects   = ["deployments"]
  }
}
