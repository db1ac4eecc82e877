# Paths start in the folder that dist.sh assembles for one platform.
name: muster
arch: ${GOARCH}
version: ${VERSION}
section: admin
maintainer: The muster maintainers
homepage: https://github.com/muster/muster
description: |-
  Ansible inventories, playbook runs and health checks from Terraform state
  muster watches Terraform or OpenTofu state, renders inventories by role, runs
  playbooks and scripts on the hosts that changed, and gates on health checks.
suggests: [ansible-core]
contents:
  - { src: muster, dst: /usr/bin/muster }
  - { src: systemd/muster.service, dst: /usr/lib/systemd/system/muster.service }
  - { src: systemd/muster.sysusers, dst: /usr/lib/sysusers.d/muster.conf }
  - { src: systemd/muster.env, dst: /etc/default/muster, type: config|noreplace, file_info: { mode: 0600 } }
  - { dst: /etc/muster, type: dir, file_info: { mode: 0755 } }
  - { dst: /etc/muster/credentials, type: dir, file_info: { mode: 0700 } }
  # The service loads every *.hcl in the folder, so the sample has another ending.
  - { src: example.hcl, dst: /etc/muster/cluster.hcl.example, type: config }
  - { src: man/*.1.gz, dst: /usr/share/man/man1/ }
  - { src: completions/muster.bash, dst: /usr/share/bash-completion/completions/muster }
  - { src: completions/muster.fish, dst: /usr/share/fish/vendor_completions.d/muster.fish }
  - { src: completions/_muster, dst: /usr/share/zsh/vendor-completions/_muster, packager: deb }
  - { src: completions/_muster, dst: /usr/share/zsh/site-functions/_muster, packager: rpm }
  - { src: README.md, dst: /usr/share/doc/muster/README.md }
  - { src: THIRD-PARTY-NOTICES, dst: /usr/share/doc/muster/THIRD-PARTY-NOTICES }
  - { src: docs, dst: /usr/share/doc/muster/docs, type: tree }
scripts:
  postinstall: postinstall.sh
