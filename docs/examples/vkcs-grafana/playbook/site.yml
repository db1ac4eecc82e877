- name: Install a stand-in for Grafana in the login's home
  hosts: grafana
  gather_facts: false
  tasks:
    - name: Write the program and its settings
      ansible.builtin.copy:
        dest: "~/{{ item.name }}"
        content: "{{ item.content }}"
        mode: "0600"
      loop:
        - name: dashboard.py
          content: "{{ lookup('file', 'dashboard.py') }}"
        - name: dashboard.json
          content: "{{ {'address': listen_address, 'password': admin_password} | to_json }}"
      no_log: true
      notify: Restart

  handlers:
    - name: Restart
      ansible.builtin.shell: |
        [ ! -e dashboard.pid ] || kill "$(cat dashboard.pid)"
        nohup python3 dashboard.py dashboard.json >dashboard.log 2>&1 &
        echo $! >dashboard.pid
      args:
        chdir: "~"
