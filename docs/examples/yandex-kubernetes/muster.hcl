source "yandex" {
  from = "terraform"
}

# The folder becomes the working directory, and a change to it runs the step again.
step "deploy" {
  type    = "bash"
  upload  = "manifests"
  content = "kubectl apply -f ."
}

check "hello" {
  timeout = "10m"
  kubernetes_health {
    objects    = ["deployment/hello"]
    service    = "hello"
    http_codes = [200]
  }
}
