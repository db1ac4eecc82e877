- hosts: nodes
  gather_facts: false
  tasks:
    - name: Note the run
      ansible.builtin.raw: echo play >>~/notes; while [ -e ~/stall ]; do sleep 0.05; done
