# Leaves the same notes as note.sh, from each host. Each is in a task of its own, so
# that a playbook which is ended halfway has not passed.
- hosts: nodes
  gather_facts: false
  vars:
    job: "{{ lookup('env', 'MUSTER_JOB_DIR') | basename }}"
    note: "{{ job }} configure {{ incarnation }}@{{ revision }} $(date +%s%N)"
  tasks:
    - name: output of {{ job }} begins
      raw: |
        echo "started {{ note }}" >>{{ notes }}
        while [ -e {{ notes }}.stall-playbook ]; do
          echo >{{ notes }}.stalled
          sleep 0.03
        done
    - name: output of {{ job }} ends
      raw: echo "passed {{ note }}" >>{{ notes }}
