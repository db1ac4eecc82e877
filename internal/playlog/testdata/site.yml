# Whatever is said about a host has the words "of HOST." in it.
- name: first
  hosts: all
  gather_facts: false
  tasks:
    - name: items
      debug: {msg: "item of {{ inventory_hostname }}."}
      loop: [a]
      loop_control: {label: "two lines,\nlabel of {{ inventory_hostname }}."}
    - name: delegated
      command: "printf 'output of {{ inventory_hostname }}.\nok: [web]\n\nend of {{ inventory_hostname }}.'"
      delegate_to: web
      when: inventory_hostname == 'web-1'
    - name: file
      copy: {dest: "{{ inventory_dir }}/{{ inventory_hostname }}", content: "\ndiff of {{ inventory_hostname }}.\n"}
    - name: forgiven
      fail: {msg: "failure of {{ inventory_hostname }}."}
      ignore_errors: true
      when: inventory_hostname == 'web-10'
- name: second
  hosts: web-10
  gather_facts: false
  tasks:
    - {name: alone, debug: {msg: "last of web-10."}}
