- name: Assert what Kubespray requires
  assert:
    that:
      - groups.kube_control_plane | length > 0
      - groups.etcd | length is odd
      - ip is defined
      - external_openstack_application_credential_secret == 'example-application-secret'
      - lookup('env', 'VIRTUAL_ENV') is search('kubespray-venv$')
    quiet: true

- name: Record the visit on the host
  raw: echo {{ visit }} >>$HOME/visits
  become: false
