# The lab's hosts share this machine's files, so the play keeps to each one's home.
- name: Serve a page from each node
  hosts: nodes
  gather_facts: false
  tasks:
    - name: Make the folder
      ansible.builtin.file:
        path: $HOME/www
        state: directory
        mode: "0755"

    - name: Write the page
      ansible.builtin.copy:
        dest: $HOME/www/index.html
        content: "Hello from {{ inventory_hostname }}\n"
        mode: "0644"

    - name: Start the web server
      ansible.builtin.shell:
        cmd: nohup python3 -m http.server --bind {{ ansible_host }} {{ web_port }} </dev/null >../web.log 2>&1 &
        chdir: $HOME/www
        creates: ../web.log
