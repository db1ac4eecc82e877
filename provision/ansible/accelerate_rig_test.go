package ansible_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/provision/ansible"
	"github.com/muster/muster/test/lab"
)

// sesame is the hash of the password "open sesame".
const sesame = "$6$lab$I.0i8Ksc.lN9iVs/m3SmK/rBaLctOcxVSFdJpteYBvbhDjbBu2bI8xm1BMSPnLWqqnOzOivwtNbs5ux7crNka0"

// hostFiles has operator1, who may use sudo freely, asker, who must give it a
// password, typist, who logs in with one, and app, who may do nothing.
func hostFiles() map[string]string {
	files := map[string]string{
		"/etc/passwd":      "root:x:0:0::/root:/bin/sh\nsshd:x:61000:61000::/run/sshd:/bin/false\n",
		"/etc/group":       "root:x:0:\n",
		"/etc/shadow":      "root:*:20000::::::\n",
		"/etc/environment": "",
		"/etc/sudoers": "Defaults !fqdn, !syslog, timestamp_timeout=0, env_keep += \"LAB_*\"\n" +
			"operator1 ALL=(ALL) NOPASSWD: ALL\nasker ALL=(ALL) ALL\n",
		// Each wrong password leaves a line in a file.
		"/etc/pam.d/sudo": "auth sufficient pam_unix.so nodelay\nauth optional pam_exec.so expose_authtok /bin/sh /etc/note-try\n" +
			"auth requisite pam_deny.so\naccount required pam_permit.so\nsession required pam_env.so readenv=1\n",
		"/etc/note-try": "if grep -qa wrong; then echo try >>/var/tmp/sudo-tries; fi\n",
	}
	for i, name := range []string{"operator1", "asker", "app", "typist"} {
		files["/etc/passwd"] += fmt.Sprintf("%s:x:%d:%[2]d::/home/%[1]s:/bin/sh\n", name, 61001+i)
		files["/etc/group"] += fmt.Sprintf("%s:x:%d:\n", name, 61001+i)
		files["/etc/shadow"] += name + ":" + sesame + ":20000::::::\n"
	}
	return files
}

// prepareHost also makes root's folder for Ansible, which this machine may gain between two runs.
const prepareHost = `install -d -m 700 /root/.ansible /root/.ansible/tmp
for user in operator1 asker app typist; do install -d -m 700 -o $user -g $user /home/$user; done
mkdir -p "$(/usr/bin/python3 -c 'import site; print(site.getsitepackages()[0])')"
[ -p /srv/release ] || mkfifo /srv/release`

// hostsRig is a rig whose hosts, named one and two, have a throw-away root.
type hostsRig struct {
	*rig
	lab *lab.Lab
	// changes are the folders that hold what each host has written.
	changes []string
	// link carries the connections to the first host.
	link *lab.Link
}

func newHostsRig(t *testing.T, venv, playbook string, nodes int) *hostsRig {
	lab.NeedRoot(t)
	lab.Program(t, "sudo")
	r := &hostsRig{rig: newRig(t, venv, playbook), lab: lab.New(t, lab.Options{Nodes: nodes})}
	var err error
	r.link, err = r.lab.Link(r.lab.Nodes[0])
	lab.Must(t, err)
	r.Hosts = []string{"one", "two"}[:nodes]
	var hosts string
	for i, node := range r.lab.Nodes {
		node.Config = []string{"PasswordAuthentication yes"}
		node.Mounts = prepareHost
		changes, err := node.ThrowAwayRoot(hostFiles())
		lab.Must(t, err)
		r.changes = append(r.changes, changes)
		address := node.Address
		if i == 0 {
			address = r.link.Address
		}
		hosts += r.Hosts[i] + " ansible_host=" + address + " ansible_python_interpreter=/usr/bin/python3\n"
	}
	r.write(t, "hosts.ini", hosts)
	r.SSH.Login = ansible.Login{User: "operator1", Port: r.lab.Port, KeyFile: r.lab.KeyFile}
	r.SSH.KnownHosts, err = os.ReadFile(r.lab.KnownHosts)
	lab.Must(t, err)
	r.Accelerate = true
	return r
}

// onHost is the content of a file that the first host has written.
func (r *hostsRig) onHost(name string) string {
	content, _ := os.ReadFile(filepath.Join(r.changes[0], name))
	return string(content)
}

// processes are those of the hosts and of Ansible's side whose arguments have the text.
func (r *hostsRig) processes(text string) []int {
	candidates := lab.ProcessesWith("HOME=" + r.Home)
	for _, node := range r.lab.Nodes {
		candidates = append(candidates, node.Processes()...)
	}
	var found []int
	for _, pid := range candidates {
		if arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); bytes.Contains(arguments, []byte(text)) {
			found = append(found, pid)
		}
	}
	return found
}

// These are in the arguments of a helper and of its ssh, and in the keeper's.
const (
	helperMark = "muster-helper"
	keeperMark = "keeper.main"
)

// expectNothingLeft looks for processes, and for sockets, FIFOs and archives.
func (r *hostsRig) expectNothingLeft(t *testing.T) {
	t.Helper()
	lab.Eventually(t, "the end of the helpers and the keeper", func() bool {
		return len(r.processes(helperMark))+len(r.processes(keeperMark)) == 0
	})
	for _, dir := range append([]string{r.WorkDir, filepath.Join(r.Home, ".ansible")}, r.changes...) {
		lab.Must(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
			if err != nil {
				return err
			}
			special := entry.Type()&(os.ModeSocket|os.ModeNamedPipe) != 0 && entry.Name() != "release"
			if special || strings.Contains(entry.Name(), "payload") {
				t.Errorf("%s is left", path)
			}
			return nil
		}))
	}
}
