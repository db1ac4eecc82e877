# The run counts only when the cluster is ready. Steps that you add before this
# check get KUBECONFIG.
check "cluster" {
  kubernetes_health {
    min_nodes = 1
  }
}
