package ssh_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

const (
	password = "it's a $ecret"
	// passwordHash is from `openssl passwd -6`.
	passwordHash = "$6$lab$gbnBzUXMA2u5mdYgMUL1w3P08NVUA3AGCeeajafFapPzlqdmCieITxZdMkIMT79ml62vT73cl5a0lh66Ws9Nn."
)

func TestPasswords(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	l := lab.New(t, lab.Options{Nodes: 2})
	// Only the lab's sshd sees these files, in a mount namespace of its own.
	shadow := write(t, filepath.Join(t.TempDir(), "shadow"), "root:"+passwordHash+":20000::::::\n")
	pam := write(t, filepath.Join(t.TempDir(), "sshd"), "auth required pam_unix.so nodelay\naccount required pam_permit.so\nsession required pam_permit.so\n")
	methods := map[*lab.Host][]string{
		l.Bastion:  {"PasswordAuthentication yes"},
		l.Nodes[0]: {"KbdInteractiveAuthentication yes", "UsePAM yes"},
		l.Nodes[1]: {"PasswordAuthentication yes", "KbdInteractiveAuthentication yes", "UsePAM yes"},
	}
	manyKeys := t.TempDir()
	var config string
	for range 8 {
		config += "IdentityFile " + newKey(t) + "\n"
	}
	write(t, filepath.Join(manyKeys, ".ssh", "config"), config)

	for host, lines := range methods {
		t.Run(strings.Join(lines, ","), func(t *testing.T) {
			host.Config = append(lines, "PermitRootLogin yes")
			host.Mounts = fmt.Sprintf("mount --bind %q /etc/shadow; mount --bind %q /etc/pam.d", shadow, filepath.Dir(pam))
			lab.Must(t, host.Restart())
			to := ssh.Target{Address: host.Address, Port: l.Port, Password: password}
			wantMachine(t, newPool(t, l, ssh.Options{}).Executor(to), host)
			lab.Must(t, connect(t, l, ssh.Options{Home: manyKeys}, to))

			to.Password = "not the password"
			err := connect(t, l, ssh.Options{}, to)
			wantError(t, err, "authentication failed", "with the password")
			if strings.Contains(err.Error(), to.Password) {
				t.Errorf("the password is in %q", err)
			}
			if tries := strings.Count(host.Log(), "Failed password") + strings.Count(host.Log(), "Authentication failure"); tries != 1 {
				t.Errorf("the wrong password was tried %d times:\n%s", tries, host.Log())
			}
			to.KeyFile = l.KeyFile
			lab.Must(t, connect(t, l, ssh.Options{}, to))
		})
	}
}
