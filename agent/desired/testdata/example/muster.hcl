source "infra" {
  from = "state.json"
}

ssh {
  user = "ubuntu"
}
