# What openshift-ansible 3.9 requires of the inventory, before any of its playbooks.
- hosts: localhost
  gather_facts: false
  tasks:
    - name: Assert the groups
      assert:
        that:
          - groups.masters | length > 0
          - groups.etcd | length in [1, 3, 5]
          - groups.masters | difference(groups.nodes) == []
          - (groups.masters + groups.etcd + groups.nodes + groups.new_nodes) | difference(groups.OSEv3) == []
          - groups.OSEv3 | intersect(groups.bastions) == []
          - groups.nodes | map('extract', hostvars, ['openshift_node_labels', 'region']) | select('eq', 'infra') | list | length > 0
        quiet: true

    - name: Assert each host's variables
      vars:
        host: "{{ hostvars[item] }}"
      assert:
        that:
          - host.openshift_deployment_type in ['origin', 'openshift-enterprise']
          - host.openshift_release == '3.9'
          - host.ansible_become
          - host.openshift_ip == host.ansible_host
          - "'openshift-ip' not in host"
          - host.openshift_node_labels is mapping
          - host.openshift_master_cluster_method == 'native'
          - host.openshift_master_cluster_hostname is match('openshift-lb-master-dev')
          - host.openshift_master_cluster_public_hostname == 'console.dev.example.test'
          - host.openshift_master_default_subdomain == 'apps.dev.example.test'
        quiet: true
      loop: "{{ groups.OSEv3 }}"

    # Hosts left in new_nodes take the place of nodes, in every playbook.
    - name: Choose the nodes to configure
      add_host:
        name: "{{ item }}"
        groups: oo_nodes_to_config
      loop: "{{ groups.new_nodes or groups.nodes }}"
