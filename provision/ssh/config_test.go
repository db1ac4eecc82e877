package ssh_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

// Each case has real ssh and muster log in to the host "a". They must come to
// the same machine, and by the same way.
func TestConfigMeansWhatItMeansToSSH(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	client := lab.Program(t, "ssh")
	node := l.Nodes[0]
	relay := write(t, filepath.Join(l.Home, "the relay"), "#!/bin/bash\necho >>\"$0.used\"; set -- ${1/:/ }; "+relayScript)
	lab.Must(t, os.Chmod(relay, 0o700))
	write(t, relay+".used", "")
	fill := strings.NewReplacer("NODE", node.Address, "OTHER", l.Nodes[1].Address, "BASTION", l.Bastion.Address, "RELAY", strconv.Quote(relay), "KEYS", l.Dir)
	rest := fmt.Sprintf("\nHost jump\n HostName BASTION\n ProxyJump none\nHost *\n HostName OTHER\n Port %d\n IdentityFile %s\n UserKnownHostsFile %s\n", l.Port, l.KeyFile, l.KnownHosts)

	// way logs in, and tells what carried the connection.
	way := func(logIn func()) string {
		logins := l.Bastion.Logins()
		before, _ := os.ReadFile(relay + ".used")
		logIn()
		after, _ := os.ReadFile(relay + ".used")
		switch {
		case l.Bastion.Logins() > logins:
			return "jump"
		case len(after) > len(before):
			return "command"
		}
		return "direct"
	}
	for name, c := range map[string]struct{ config, way string }{
		"ProxyCommand before ProxyJump": {"Host a\n HostName NODE\n ProxyCommand RELAY %h:%p\nHost * !jump\n ProxyJump jump", "command"},
		"none before ProxyJump":         {"Host a\n HostName NODE\n ProxyCommand none\nHost * !jump\n ProxyJump jump", "direct"},
		"a token in ProxyJump":          {"Host a\n HostName NODE\n ProxyJump %r@jump", "jump"},
		"quotes in ProxyCommand":        {"Host a\n HostName NODE\n ProxyCommand RELAY \"%h:%p\"", "command"},
		"# in ProxyCommand":             {"Host a\n HostName NODE\n ProxyCommand RELAY \"%h:%p\" 'x # y' 100%%", "command"},
		"a tab in Host":                 {"Host b\ta\n HostName NODE", "direct"},
		"quotes in Host":                {"Host \"a\"\n HostName NODE", "direct"},
		"quotes in Match":               {"Match host \"a*\"\n HostName NODE", "direct"},
		"a comment after Match":         {"Match host a # note\n HostName NODE", "direct"},
		"Match after HostName":          {"Host a\n HostName NODE\nMatch host NODE\n ProxyJump jump", "jump"},
		"Match exec":                    {"Match exec \"test %h = a\"\n HostName NODE", "direct"},
	} {
		t.Run(name, func(t *testing.T) {
			file := write(t, filepath.Join(l.Home, ".ssh", "config"), fill.Replace(c.config+rest))
			sshWay := way(func() {
				openssh := exec.Command(client, "-F", file, "-o", "BatchMode=yes", "a", `printf %s "$HOME"`)
				openssh.Env = l.Env()
				if said, err := openssh.Output(); string(said) != node.Home {
					t.Errorf("ssh got %q, %v", said, err)
				}
			})
			musterWay := way(func() { wantMachine(t, newPool(t, l, ssh.Options{}).Executor(ssh.Target{Address: "a"}), node) })
			if sshWay != c.way || musterWay != c.way {
				t.Errorf("ssh went by %s and muster by %s; want %s", sshWay, musterWay, c.way)
			}
		})
	}

	t.Run("tokens in IdentityFile", func(t *testing.T) {
		// ssh -G expands the tokens of ControlPath, and so tells what they mean.
		const name = "KEYS/%C-%i-%k-%L-%l-%n-%u"
		file := write(t, filepath.Join(l.Home, ".ssh", "config"), fill.Replace("HostName NODE\nControlPath "+name+"\nIdentityFile "+name))
		output, err := exec.Command(client, "-G", "-F", file, "-p", strconv.Itoa(l.Port), "a").Output()
		lab.Must(t, err)
		_, path, _ := strings.Cut(string(output), "\ncontrolpath ")
		path, _, _ = strings.Cut(path, "\n")
		write(t, path, read(t, l.KeyFile))
		lab.Must(t, connect(t, l, ssh.Options{}, ssh.Target{Address: "a", Port: l.Port}))
	})
}

func poolWithConfig(t *testing.T, config string) *ssh.Pool {
	home := t.TempDir()
	write(t, filepath.Join(home, ".ssh", "config"), config)
	write(t, filepath.Join(home, ".ssh", "more", "one"), "Host 127.9.0.7\n Port 7")
	pool := ssh.NewPool(ssh.Options{Home: home})
	t.Cleanup(func() { pool.Close() })
	return pool
}

func TestConfiguredRoutesAreTold(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ssh")
	pool := poolWithConfig(t, `Host chained
  ProxyJump me@outer:2,[::1]:3
  HostKeyAlias Compute.1
Host outer
  ProxyCommand relay %h:%p 100%%
Host ::1
  ProxyJump ignored
Host here
  ProxyJump there
Host there
  ProxyJump here
Host itself
  ProxyJump itself
`)
	chained := pool.Executor(ssh.Target{Address: "chained"})
	lab.Must(t, chained.Err())
	inner := chained.Route().Via[0]
	outer := inner.Route().Via[0]
	got := fmt.Sprintln(chained.Resolved().HostKeyAlias, inner.Resolved().Address, inner.Resolved().Port, outer.Resolved().User, outer.Route().ProxyCommand)
	if want := "compute.1 ::1 3 me relay outer:2 100%%\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, ex := range []*ssh.Executor{pool.Routed(ssh.Target{Address: "chained"}, ssh.Route{Direct: true}), pool.Executor(ssh.Target{Address: "itself"})} {
		if ex.Err() != nil || !ex.Route().Direct {
			t.Errorf("%s has %+v, %v", ex.Resolved().Address, ex.Route(), ex.Err())
		}
	}
	wantError(t, pool.Executor(ssh.Target{Address: "here"}).Err(), "circle")
	wantError(t, pool.Executor(ssh.Target{Address: "a b"}).Err(), "not safe")
	wantError(t, poolWithConfig(t, "Port 22\nPrt 22").Executor(ssh.Target{Address: "a"}).Err(), ".ssh/config", "line 2", "prt")
}

// Hosts that share an answer must each get what ssh gives when it is asked about them alone.
func TestSSHIsAskedOnceForHostsThatAreAlike(t *testing.T) {
	client := lab.Program(t, "ssh")
	counting := write(t, filepath.Join(t.TempDir(), "ssh"), fmt.Sprintf("#!/bin/sh\necho x >>\"$0.runs\"\nexec %q \"$@\"", client))
	lab.Must(t, os.Chmod(counting, 0o700))
	t.Setenv("PATH", filepath.Dir(counting)+":"+os.Getenv("PATH"))
	addresses := []string{"127.9.0.1", "127.9.0.2", "127.9.0.7", "127.8.0.1", "127.8.0.2", "web1", "WEB2"}
	for _, c := range []struct {
		config string
		runs   int
	}{
		{"", 0},
		{"# Port 2\nHost *\n ServerAliveInterval 5", 0},
		{"Host github.com\n User git", 1},
		{"Host 127.9.* !127.9.0.2\n User nine\nHost *\n Port 2", 3},
		{"Include more/*", 2},
		{"Match host web*\n Port 2", 3},
		{"Host web?\n HostName %h.example", 3},
		{"Host 127.9.*\n HostName 127.9.0.1", 4},
		{"Host 127.9.*\n ProxyJump 127.9.0.1", 6},
		{"Match exec \"test %h = web1\"\n Port 2", 7},
	} {
		describe := func(pool *ssh.Pool, address string) string {
			ex := pool.Executor(ssh.Target{Address: address})
			lab.Must(t, ex.Err())
			return fmt.Sprint(ex.Resolved(), len(ex.Route().Via))
		}
		write(t, counting+".runs", "")
		pool := poolWithConfig(t, c.config)
		var together, alone []string
		for _, address := range addresses {
			together = append(together, describe(pool, address))
		}
		if runs := strings.Count(read(t, counting+".runs"), "x"); runs != c.runs {
			t.Errorf("%q: ssh ran %d times, want %d", c.config, runs, c.runs)
		}
		for _, address := range addresses {
			alone = append(alone, describe(poolWithConfig(t, c.config), address))
		}
		if !slices.Equal(together, alone) {
			t.Errorf("%q:\ngot  %q\nwant %q", c.config, together, alone)
		}
	}
}
