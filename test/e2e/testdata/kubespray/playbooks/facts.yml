- hosts: kube_control_plane
  gather_facts: false
  roles: [{role: record, visit: facts}]
