- import_playbook: init.yml

- hosts: oo_nodes_to_config
  gather_facts: false
  tasks:
    - raw: echo prerequisites >>$HOME/visits
