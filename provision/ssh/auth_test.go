package ssh_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

func TestKeys(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: -1})
	authority, certified, rsa := newKey(t), newKey(t), filepath.Join(t.TempDir(), "rsa")
	keygen(t, "-s", authority, "-I", "test", "-n", l.User, certified+".pub")
	keygen(t, "-t", "rsa", "-b", "2048", "-m", "PEM", "-N", "", "-f", rsa)
	locked := write(t, filepath.Join(t.TempDir(), "locked"), read(t, l.KeyFile)+"\n")
	keygen(t, "-p", "-a", "1", "-N", "a passphrase", "-f", locked)
	home := t.TempDir()
	write(t, filepath.Join(home, ".ssh", "id_ed25519"), read(t, l.KeyFile))
	l.Bastion.Config = []string{"TrustedUserCAKeys " + authority + ".pub", "AuthorizedKeysFile " + l.KeyFile + ".pub " + rsa + ".pub"}
	lab.Must(t, l.Bastion.Restart())

	agent := ssh.Options{AgentSocket: l.AgentSocket}
	for name, c := range map[string]struct {
		options ssh.Options
		key     ssh.Target
		failure string
	}{
		"in memory":                    {key: ssh.Target{Key: read(t, l.KeyFile)}},
		"RSA in PEM form":              {key: ssh.Target{KeyFile: rsa}},
		"in the agent":                 {options: agent},
		"a default file":               {options: ssh.Options{Home: home}},
		"a path under ~":               {options: ssh.Options{Home: home}, key: ssh.Target{KeyFile: "~/.ssh/id_ed25519"}},
		"a certificate":                {key: ssh.Target{Key: read(t, certified), CertificateFile: certified + "-cert.pub"}},
		"a certificate beside its key": {key: ssh.Target{KeyFile: certified}},
		"locked, but in the agent":     {options: agent, key: ssh.Target{KeyFile: locked}},
		"locked":                       {key: ssh.Target{KeyFile: locked}, failure: "has a passphrase"},
		"without its certificate":      {options: agent, key: ssh.Target{Key: read(t, certified)}, failure: "authentication failed"},
		"another key's certificate":    {key: ssh.Target{KeyFile: l.KeyFile, CertificateFile: certified + "-cert.pub"}, failure: "is not for"},
		"not a key":                    {key: ssh.Target{Key: "hunter2"}, failure: "the configured key is not a private key"},
		"a missing file":               {key: ssh.Target{KeyFile: "/no/key"}, failure: "/no/key"},
		"none":                         {failure: "no key to log in with"},
	} {
		t.Run(name, func(t *testing.T) {
			c.key.Address, c.key.Port = l.Bastion.Address, l.Port
			if err := connect(t, l, c.options, c.key); c.failure == "" {
				lab.Must(t, err)
			} else {
				wantError(t, err, c.failure)
			}
		})
	}
}

func TestUserConfig(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	first, second := l.Nodes[0], l.Nodes[1]
	write(t, filepath.Join(l.Home, ".ssh", "lab key"), read(t, l.KeyFile))
	write(t, filepath.Join(l.Home, ".ssh", "conf.d", "gate"), "Host gate\n  HostName="+l.Bastion.Address)
	relay := write(t, filepath.Join(l.Home, "relay"), `exec 3<>"/dev/tcp/$1/$2"; echo "$1" >"$0.used"; cat <&3 & cat >&3; kill $!`)
	write(t, filepath.Join(l.Home, ".ssh", "config"), fmt.Sprintf(`Include conf.d/*
Match exec "false"
  Port 1
Host %s
  ProxyCommand bash %s %%h %%p
Host %s gate
  ProxyJump gate
Host other
  User someone
Host *
  Port %d
  IdentityFile "~/.ssh/lab key"
`, second.Address, relay, first.Address, l.Port))

	pool := newPool(t, l, ssh.Options{})
	for _, node := range l.Nodes {
		if said, err := pool.Executor(ssh.Target{Address: node.Address}).Output(t.Context(), "echo $LAB_HOST"); strings.TrimSpace(string(said)) != node.Name {
			t.Errorf("%s said %q, %v", node.Name, said, err)
		}
	}
	if l.Bastion.Logins() != 1 || read(t, relay+".used") != second.Address {
		t.Error("ProxyJump or ProxyCommand was passed over")
	}
	if got := pool.Executor(ssh.Target{Address: "other"}).Resolved(); got.User != "someone" || got.Port != l.Port {
		t.Errorf("resolved to %+v", got)
	}
	if got := pool.Executor(ssh.Target{Address: "other", User: "own", Port: 7}).Resolved(); got.User != "own" || got.Port != 7 {
		t.Errorf("the host's own user and port became %+v", got)
	}
	wantError(t, pool.Executor(ssh.Target{Address: second.Address, User: "a;b"}).Connect(t.Context()), "not safe")
}
