# The cluster is a folder with a file for each node, which ../oc reads.
- name: Register the node, unless one of that name is there
  raw: >-
    set -C; echo {{ inventory_hostname }} {{ openshift_ip }} >$CLUSTER/nodes/{{ inventory_hostname }} &&
    echo joined {{ openshift_ip }} >>$CLUSTER/events
