- import_playbook: ../init.yml

- hosts: localhost
  gather_facts: false
  tasks:
    - assert:
        that:
          - groups.new_nodes | length > 0
          - groups.new_masters | length == 0
          - groups.new_nodes | intersect(groups.nodes) == []
        quiet: true

- hosts: oo_nodes_to_config
  gather_facts: false
  tasks:
    - raw: echo scaleup {{ openshift_node_labels.region }} >>$HOME/visits
    - import_tasks: ../register.yml

# The first master approves the new nodes, so no limit may leave it out.
- hosts: masters[0]
  gather_facts: false
  tasks:
    - raw: echo approve {{ groups.new_nodes | length }} >>$HOME/visits
