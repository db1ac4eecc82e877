external_openstack_application_credential_secret: "{{ vault_openstack_secret }}"
