- import_playbook: init.yml

- hosts: oo_nodes_to_config
  gather_facts: false
  tasks:
    - raw: echo deploy {{ openshift_node_labels.region }} >>$HOME/visits
    - import_tasks: register.yml
