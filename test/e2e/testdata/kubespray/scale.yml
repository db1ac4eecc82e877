- hosts: kube_node
  gather_facts: false
  roles: [{role: record, visit: scale}]
