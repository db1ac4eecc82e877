- hosts: kube_control_plane[0]
  gather_facts: false
  pre_tasks:
    - assert: {that: [skip_confirmation is sameas true, "node.split(',') is subset groups.kube_node"]}
  roles: [{role: record, visit: "delete-{{ node }}"}]

- hosts: "{{ node }}"
  gather_facts: false
  roles: [{role: record, visit: reset, when: reset_nodes | default(true)}]
