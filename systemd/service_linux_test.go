package systemd_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

const pipeline = `
source "infra" {
  from   = "/srv/terraform.tfstate"
  settle = "10ms"
}
ssh {
  user = "deploy"
  key  = file("${env("CREDENTIALS_DIRECTORY")}/ssh_key")
}
ansible {
  vault_password = file("${env("CREDENTIALS_DIRECTORY")}/vault_password")
}
step "configure" {
  type     = "ansible"
  playbook = "/srv/site.yml"
}
`

// The playbook waits on the host until the test lets it go. Then it needs its key
// for a new connection, its Vault password and its temporary files.
const playbook = `
- hosts: localhost
  gather_facts: true
  gather_subset: [min, network]
  tasks:
    - {command: touch /srv/open/outside-the-sandbox, failed_when: false}
- hosts: nodes
  gather_facts: false
  tasks:
    - name: before the restart
      shell: echo began >>/srv/open/notes; until [ -e /srv/open/go ]; do sleep 0.1; done
    - meta: reset_connection
    - include_vars: /srv/vault.yml
    - name: after the restart
      shell: echo {{ word }} >>/srv/open/notes
`

const sshdUnit = `[Service]
Type=exec
RuntimeDirectory=sshd
ExecStart=/usr/sbin/sshd -D -e -f /dev/null -h /lab/host_key -o AuthorizedKeysFile=/lab/id.pub -o StrictModes=no
`

// installed is a machine with the package's files, a pipeline and a host for it.
func installed(t *testing.T) *machine {
	lab.Program(t, "sshd")
	lab.Program(t, "ansible-playbook")
	binary, err := lab.BuildMuster()
	lab.Must(t, err)
	statePath := filepath.Join(t.TempDir(), "terraform.tfstate")
	state := &lab.State{Machines: []lab.Machine{{Name: "node1", Role: "node", Address: "127.0.0.11"}}}
	lab.Must(t, state.Write(statePath))
	m := boot(t, map[string]file{
		"/usr/bin/muster":                 {read(t, binary), 0o755},
		"/usr/lib/sysusers.d/muster.conf": {read(t, "muster.sysusers"), 0o644},
		"/etc/default/muster":             {read(t, "muster.env"), 0o600},
		"/lab/units/muster.service":       {read(t, "muster.service"), 0o644},
		"/lab/postinstall.sh":             {read(t, "packaging/postinstall.sh"), 0o755},
		"/lab/units/host.service":         {sshdUnit, 0o644},
		"/etc/muster/cluster.hcl":         {pipeline, 0o644},
		"/srv/site.yml":                   {playbook, 0o644},
		"/srv/terraform.tfstate":          {read(t, statePath), 0o644},
	})
	m.run(`/lab/postinstall.sh
		useradd --create-home --password '*' --shell /bin/sh deploy
		install -d -m 777 /srv/open
		ssh-keygen -q -t ed25519 -N '' -f /lab/host_key
		ssh-keygen -q -t ed25519 -N '' -f /lab/id
		systemctl start host
		install -d -m 700 /etc/muster/credentials
		install -m 600 /lab/id /etc/muster/credentials/ssh_key
		echo open-sesame >/etc/muster/credentials/vault_password
		echo 'word: ended' | ansible-vault encrypt --vault-password-file /etc/muster/credentials/vault_password --output /srv/vault.yml
		chmod 644 /srv/vault.yml`)
	return m
}

func TestAPlaybookOutlivesTheServiceUnderSystemd(t *testing.T) {
	const muster = "setpriv --reuid muster --regid muster --clear-groups muster -c /etc/muster --state-dir /var/lib/muster "
	m := installed(t)
	property := func(name string) string { return m.run("systemctl show --value --property " + name + " muster") }

	// Starting waits for the message of readiness.
	m.run("systemctl start muster")
	m.await("test -s /srv/open/notes || " + muster + "status | grep -q failed")
	m.run("test -s /srv/open/notes")

	first := property("MainPID")
	m.run("systemctl restart muster")
	if second := property("MainPID"); second == first || second == "0" {
		t.Fatalf("the restart went from process %s to %s", first, second)
	}
	// systemd starts it again after a crash, and has withdrawn the credentials meanwhile.
	m.run("systemctl kill --kill-who=main --signal=KILL muster")
	m.await("test ! -e /run/credentials/muster.service/ssh_key || test $(systemctl show --value --property NRestarts muster) = 1")
	m.run("touch /srv/open/go")
	m.await(muster + "status | grep -q 'idle\\|failed'")

	if notes := m.run("cat /srv/open/notes"); notes != "began\nended" {
		t.Errorf("the host saw %q", notes)
	}
	lab.Contains(t, m.run(muster+"status"), "idle", "passed", "Status page: http://127.0.0.1:7420/")
	log := m.run(muster + "logs")
	for _, line := range []string{"TASK [before the restart]", "TASK [after the restart]", "PLAY RECAP"} {
		if count := strings.Count(log, line); count != 1 {
			t.Errorf("%q is %d times in the log:\n%s", line, count, log)
		}
	}
	if m.holds("test -e /srv/open/outside-the-sandbox") {
		t.Error("the playbook wrote outside the sandbox")
	}

	// A mistake is survived at a reload, and is not retried at a start.
	running := property("MainPID")
	m.run("echo 'oops {' >>/etc/muster/cluster.hcl; systemctl reload muster")
	m.await("systemctl show --property StatusText muster | grep -q cluster.hcl")
	if now := property("MainPID"); now != running {
		t.Errorf("the reload went from process %s to %s", running, now)
	}
	m.run("systemctl stop muster")
	if result := property("Result"); result != "success" {
		t.Errorf("stopping gave %s", result)
	}
	if m.holds("systemctl start muster") || property("SubState") != "failed" || property("ExecMainStatus") != "2" {
		t.Errorf("with a mistake it is %s, after exit code %s", property("SubState"), property("ExecMainStatus"))
	}
}

// The state is behind a credential and a group that a drop-in adds, and a variable in
// /etc/default/muster.
const dropIn = `[Service]
Environment=TOKEN_FILE=%d/token
LoadCredential=token:/root/token
SupplementaryGroups=deploy
`

const guardedPipeline = `
source "infra" {
  command = ["sh", "-ec", "grep -q $WANTED $TOKEN_FILE; cat /srv/terraform.tfstate"]
  settle  = "0s"
}
ssh {
  user = "deploy"
  key  = file("${env("CREDENTIALS_DIRECTORY")}/ssh_key")
}
step "leave" {
  on      = ["drain"]
  type    = "bash"
  content = "true"
}
step "install" {
  type    = "bash"
  hosts   = "nodes"
  content = "touch /srv/open/installed"
}
`

func TestRootsCommandsNeedNothingButTheUnit(t *testing.T) {
	m := installed(t)
	m.run("mkdir /lab/units/muster.service.d; cat >/lab/units/muster.service.d/more.conf <<'END'\n" + dropIn + "END\n" +
		"cat >/etc/muster/cluster.hcl <<'END'\n" + guardedPipeline + "END\n" + `
		echo sesame >/root/token
		echo WANTED=sesame >>/etc/default/muster
		chgrp deploy /srv/terraform.tfstate
		chmod 640 /srv/terraform.tfstate
		systemctl daemon-reload`)
	works := func() {
		t.Helper()
		lab.Contains(t, m.run("cd /root; muster plan"), "No changes. cluster/default")
		lab.Contains(t, m.run("cd /root; muster ssh node1 id -un"), "deploy")
		m.run("cd /root; muster token create vera --role viewer --pipeline cluster; muster token revoke vera")
		m.run("muster drain node1; muster drain --undo node1 -c /etc/muster --state-dir /var/lib/muster")
	}

	// Before the first start there is not even a state directory.
	lab.Contains(t, m.run("cd /root; muster adopt"), "adopted 1 host")
	works()
	lab.Contains(t, m.run("muster status"), "cluster/default: idle", "not running")
	lab.Contains(t, m.run("muster status -c /etc/muster"), "not the service's")
	m.await("! systemctl list-units --all | grep -q muster-lend && ! ls /run/credentials | grep -q muster")

	m.run("systemctl start muster")
	works()
	lab.Contains(t, m.run("setpriv --reuid muster --regid muster --groups deploy muster plan"), "No changes. cluster/default")
	if strangers := m.run("find /var/lib/muster ! -user muster"); strangers != "" || m.holds("test -e /srv/open/installed") {
		t.Errorf("a step ran, or these are not the service's: %s", strangers)
	}

	// The unit's flags count as well.
	m.run("systemctl stop muster; echo 'MUSTER_OPTIONS=-c /etc/muster/other.hcl' >>/etc/default/muster; cp /etc/muster/cluster.hcl /etc/muster/other.hcl")
	if status := m.run("muster status"); !strings.Contains(status, "other/default") || strings.Contains(status, "cluster/default") {
		t.Errorf("with -c in MUSTER_OPTIONS:\n%s", status)
	}
	m.run("rm /root/token")
	failure, err := m.try("muster plan")
	if err == nil {
		t.Error("plan passed without the unit's credential")
	}
	lab.Contains(t, failure, "cannot take on the environment of muster.service", "journalctl -u muster-lend-")
}
