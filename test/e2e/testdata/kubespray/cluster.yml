- hosts: kube_control_plane:kube_node:etcd
  gather_facts: false
  roles: [{role: record, visit: install}]
