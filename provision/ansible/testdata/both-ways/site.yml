# Each play runs with and without the accelerator. The asserts keep both runs from being wrong alike.
- name: The process
  hosts: one
  gather_facts: false
  tasks:
    - {name: Facts, setup: {gather_subset: ["!all"], filter: [ansible_user_*, ansible_distribution*, ansible_python]}}
    - {name: As the login, probe: {}, register: first}
    - {name: As the login again, probe: {}, register: second}
    - {name: As root, probe: {}, become: true, register: root}
    - {name: As an unprivileged user, probe: {}, become: true, become_user: app, register: app}
    - name: With variables
      probe: {}
      become: true
      environment: {ODD: "it's \"é\" $HOME `id` \\\n; x", EMPTY: "", TMPDIR: /var/tmp, TZ: UTC+3, LC_ALL: C, PYTHONPATH: /srv/lib}
      register: variables
    - {name: With a variable that a warm Python can take, probe: {}, become: true, environment: {LATE: "1"}, register: late}
    - {name: Without it, probe: {}, become: true, register: without}
    - {name: Opted out, probe: {}, vars: {muster_accelerate: false}, register: out}
    - assert:
        quiet: true
        that:
          - first.found.ids[0] == 61001 and root.found.ids[0] == 0 and app.found.ids[0] == 61003
          - first.varies.random != second.varies.random
          - second.found.spoilt == [false, false, false] and second.found.own_archive == [true, true]
          - variables.found.temp == '/var/tmp' and 'LATE' in late.found.env and 'LATE' not in without.found.env
          - "[first, second, root, app, variables, late] | map(attribute='varies.warm') | unique == [accelerated]"
          - first.varies['values'] == (2 if accelerated else 0)
          - not out.varies.warm and ansible_connection == 'ssh'

- name: Files
  hosts: one
  gather_facts: false
  become: true
  tasks:
    - {name: Folder, file: {path: /srv/app, state: directory, owner: app, mode: "0750"}}
    - {name: Template twice, template: {src: note.j2, dest: /srv/note}, loop: [1, 2]}
    - {name: Copy as the login, copy: {src: hello.sh, dest: "~/it's é", mode: preserve}, become: false}
    - {name: Copy as an unprivileged user, copy: {content: "", dest: /srv/app/empty}, become_user: app}
    - {name: Copy 200 MB, copy: {src: "{{ scratch }}/large", dest: /srv/large}}
    - {name: Edit, lineinfile: {path: /srv/note, line: more}}
    - {name: Fetch, fetch: {src: /srv/note, dest: "{{ scratch }}/fetched", flat: true}, become: false}
    - {name: Synchronize, ansible.posix.synchronize: {src: files/, dest: /srv/synced, times: false}}
    - name: Send and go on
      send: {then: "{{ item[0] }}", mode: "{{ item[1] }}"}
      loop: [[permit, "640"], [nothing, "640"], [another chmod, "640"], [another file, "640"], [fetch, "640"], [permit, "440"]]
      register: sent
    - assert:
        quiet: true
        that:
          - "'more' in lookup('file', scratch + '/fetched')"
          - sent.results[0].found.modes == ['. 700', 'sent 740'] and sent.results[1].found.modes == ['. 700', 'sent 640']
          - sent.results | map(attribute='varies.foreseen') | list == [accelerated] * 5 + [false]
          - not accelerated or sent.results[0].varies.known

- name: Modules of every kind
  hosts: one
  gather_facts: false
  become: true
  tasks:
    - {name: From a collection, lab.tools.greet: {}}
    - {name: Ends well, misbehave: {how: "{{ item }}"}, loop: [respawn, deprecate, linger, flood], no_log: "{{ item == 'flood' }}", register: ended}
    - {name: Ends badly, misbehave: {how: "{{ item }}"}, loop: [raise, kill, babble], ignore_errors: true}
    - {name: Exits with 255, misbehave: {how: "255"}, ignore_unreachable: true}
    - {name: Hangs, shell: echo once >>/srv/hung; read line </srv/release, timeout: 8, ignore_errors: true, register: hung}
    - {name: Is released, shell: echo >/srv/release}
    - {name: Leaves a daemon, shell: "(read line </srv/release; echo alive >/srv/daemon) >/dev/null 2>&1 &"}
    - {name: Secret, command: echo hunter2, environment: {TOKEN: hunter2}, no_log: true}
    - {name: Raw, raw: id -un}
    - {name: Script, script: hello.sh}
    - {name: In shell, in_shell: {}}
    - {name: Async, shell: echo once >>/srv/async, async: 60, poll: 1}
    - {name: Su, command: id -un, become_method: su, become_user: app, vars: {ansible_user: root}}
    - {name: Login shell, command: id -un, become_flags: -i}
    - {name: Interpreter by name, ping: {}, vars: {ansible_python_interpreter: python3}}
    - {name: No Python yet, ping: {}, vars: {ansible_python_interpreter: /srv/python}, ignore_errors: true}
    - {name: Install Python, file: {src: /usr/bin/python3, dest: /srv/python, state: link}}
    - {name: Python now, probe: {}, vars: {ansible_python_interpreter: /srv/python}, register: installed}
    - assert: {quiet: true, that: [hung is failed, installed.varies.warm == accelerated, "ended.results[3].text | length == 1000000"]}

- name: Changes to the host
  hosts: one
  gather_facts: false
  become: true
  tasks:
    - {name: Before the package, package_version: {}, register: before}
    - name: Install it
      shell: echo VERSION = 1 >/srv/lab_package.py; echo /srv >"$(python3 -c 'import site; print(site.getsitepackages()[0])')/lab.pth"
    - {name: Installed, package_version: {}, register: installed}
    - {name: Upgrade it, shell: echo VERSION = 22 >/srv/lab_package.py}
    - {name: Upgraded, package_version: {}, register: upgraded}
    - {name: Groups before, command: id -Gn, become_user: app}
    - {name: Join a group, shell: "echo staff2:x:61009:app,operator1 >>/etc/group"}
    - {name: Groups after, command: id -Gn, become_user: app, register: joined}
    - {name: Change the user who ran the last task, command: /usr/sbin/usermod -d /srv/app app}
    - {name: In the new home, command: printenv HOME, become_user: app, register: moved}
    - {name: Change that user by the ordinary path, raw: /usr/sbin/usermod -d /home/app app}
    - {name: The login's groups stay, command: id -Gn, become: false, register: stale}
    - meta: reset_connection
    - {name: Until a reset, command: id -Gn, become: false, register: fresh}
    - {name: Set the system's environment, shell: echo SYSTEM=wide >>/etc/environment}
    - {name: Read it, shell: echo $SYSTEM, register: system}
    - {name: The daemon lives, shell: "echo >/srv/release; until [ -s /srv/daemon ]; do sleep 0.1; done"}
    - {name: Ask for a restart of sshd, command: "sh -c 'touch {{ scratch }}/restart; until [ -e {{ scratch }}/stopped ]; do sleep 0.1; done'", delegate_to: localhost, become: false, vars: {ansible_remote_tmp: "{{ scratch }}/tmp"}}
    - {name: Wait for it, wait_for_connection: {timeout: 60}}
    - {name: After the restart, probe: {}, register: restarted}
    - assert:
        quiet: true
        that:
          - "[before.version, installed.version, upgraded.version] == ['none', 1, 22]"
          - "'staff2' in joined.stdout and 'staff2' not in stale.stdout and 'staff2' in fresh.stdout"
          - moved.stdout == '/srv/app'
          - system.stdout == 'wide' and restarted.varies.warm == accelerated

- name: Passwords
  hosts: one
  gather_facts: false
  become: true
  vars: {ansible_user: asker}
  tasks:
    - {name: The right one, probe: {}, vars: {ansible_become_pass: "open sesame"}, register: right}
    - {name: A wrong one, ping: {}, vars: {ansible_become_pass: wrong}, ignore_errors: true, register: wrong}
    - {name: None, ping: {}, ignore_errors: true, register: missing}
    - {name: Count the tries, command: cat /var/tmp/sudo-tries, vars: {ansible_user: operator1}, register: tries}
    - name: For ssh
      probe: {}
      become: false
      vars: {ansible_user: typist, ansible_password: "open sesame", ansible_ssh_common_args: -o PubkeyAuthentication=no}
      register: typed
    - assert:
        quiet: true
        that:
          - right.found.ids[0] == 0 and right.varies.warm == accelerated and typed.varies.warm == accelerated
          - "'Incorrect sudo password' in wrong.msg and 'Missing sudo password' in missing.msg"
          - tries.stdout == 'try'

- name: Two hosts at their own pace
  hosts: one:two
  gather_facts: false
  strategy: free
  tasks:
    - {name: Own name, command: printenv LAB_HOST, register: own}
    - name: Meet on one host
      shell: "touch /var/tmp/{{ inventory_hostname }}; until [ -e /var/tmp/one ] && [ -e /var/tmp/two ]; do sleep 0.1; done"
      delegate_to: two
    - assert: {quiet: true, that: "own.stdout == {'one': 'node1', 'two': 'node2'}[inventory_hostname]"}

- name: Once
  hosts: one:two
  gather_facts: false
  become: true
  tasks:
    - {name: Delegated, shell: echo $LAB_HOST >>/srv/once, delegate_to: two, run_once: true}
