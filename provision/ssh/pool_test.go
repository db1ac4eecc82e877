package ssh_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

func runEverywhere(ctx context.Context, pool *ssh.Pool, l *lab.Lab, hosts []*lab.Host, id string) error {
	var steps errgroup.Group
	for i, host := range hosts {
		steps.Go(func() error {
			ex, id := pool.Executor(target(l, host)), fmt.Sprint(id, i)
			step := provision.Step{StoreResult: true, Job: provision.Job{Interpreter: "bash", Script: "echo $LAB_HOST", Timeout: time.Minute}}
			result, err := provision.Run(ctx, ex, id, step, provision.Tracker{})
			if err != nil || result.Stdout != host.Name {
				return errors.Join(fmt.Errorf("%s said %q", host.Name, result.Stdout), err)
			}
			return provision.Discard(ctx, ex, id, 1)
		})
	}
	return steps.Wait()
}

func TestOneConnectionToEachHostWithinSSHDsLimits(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 14})
	l.Nodes[1].Config = []string{"MaxSessions 2"}
	lab.Must(t, l.Nodes[1].Restart())
	hosts := l.Hosts()
	for range 12 {
		hosts = append(hosts, l.Nodes[0], l.Nodes[1])
	}
	via := target(l, l.Bastion)
	lab.Must(t, runEverywhere(t.Context(), newPool(t, l, ssh.Options{Via: &via}), l, hosts, "job"))
	for _, host := range l.Hosts() {
		if host.Logins() != 1 || strings.Contains(host.Log(), "MaxStartups") {
			t.Errorf("%s:\n%s", host.Name, host.Log())
		}
	}
}

func TestNodesThatOnlyTheBastionReaches(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2, Isolated: true})
	wantError(t, connect(t, l, ssh.Options{}, target(l, l.Nodes[0])), "node1", "unreachable", "connection refused")
	via := target(l, l.Bastion)
	pool := newPool(t, l, ssh.Options{Via: &via})
	lab.Must(t, runEverywhere(t.Context(), pool, l, l.Nodes, "job"))
	_, err := l.Nodes[0].Listen("127.0.0.1:80")
	lab.Must(t, err)
	for i, node := range l.Nodes {
		if _, err := pool.Executor(target(l, node)).Dial(t.Context(), "tcp", "127.0.0.1:80"); (err == nil) != (i == 0) {
			t.Errorf("dialling from %s: %v", node.Name, err)
		}
	}
}

func TestWaitsForANewSSHD(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	node, via := l.Nodes[0], target(l, l.Bastion)
	node.Stop()
	ex := newPool(t, l, ssh.Options{Via: &via, Wait: time.Hour}).Executor(target(l, node))
	err := ex.Connect(ssh.WithWait(t.Context(), 300*time.Millisecond))
	wantError(t, err, "node1", "unreachable from bastion", "connection refused", "waited 300ms")
	if !errors.Is(err, provision.ErrLinkLost) || !errors.Is(err, provision.ErrNotStarted) {
		t.Errorf("%v is not a lost link before any start", err)
	}

	// sshd comes up first, and the key is installed later.
	keys := node.Path("authorized_keys")
	node.Config = []string{"AuthorizedKeysFile " + keys}
	connected := make(chan error, 1)
	go func() { connected <- ex.Connect(t.Context()) }()
	refusals := strings.Count(l.Bastion.Log(), "connect_to")
	lab.Eventually(t, "another try", func() bool { return strings.Count(l.Bastion.Log(), "connect_to") > refusals })
	lab.Must(t, node.Start())
	lab.Eventually(t, "a refused login", func() bool { return strings.Contains(node.Log(), "[preauth]") })
	write(t, keys, read(t, l.KeyFile+".pub"))
	lab.Must(t, <-connected)
}

func TestErrorsNameTheCause(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	node, via := l.Nodes[0], target(l, l.Bastion)
	l.Bastion.Config, l.Bastion.NoSFTP = []string{"AllowTcpForwarding no"}, true
	node.Config = []string{`ForceCommand echo 'Please login as the user "centos"'`}
	lab.Must(t, errors.Join(l.Bastion.Restart(), node.Restart()))

	// None of these is worth waiting for.
	pool := newPool(t, l, ssh.Options{Via: &via, Wait: time.Hour})
	wantError(t, pool.Executor(target(l, node)).Connect(t.Context()), "forwarding is turned off on bastion", "AllowTcpForwarding")
	wantError(t, pool.Bastion().Put(t.Context(), "file", strings.NewReader(""), 0o600), "bastion", "no working SFTP", "Subsystem sftp")
	direct := newPool(t, l, ssh.Options{Wait: time.Hour})
	wantError(t, direct.Executor(target(l, node)).Start(t.Context(), "id", provision.Job{}), `Please login as the user "centos"`)
	via.KeyFile = newKey(t)
	wantError(t, direct.Executor(via).Connect(t.Context()), "authentication failed", "bastion", l.User, via.KeyFile)
}

func TestShell(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: -1})
	ex := newPool(t, l, ssh.Options{}).Executor(target(l, l.Bastion))
	for command, input := range map[string]string{"cat; echo e >&2; exit 3": "o\n", "": "echo o; echo e >&2; exit 3"} {
		var stdout, stderr strings.Builder
		code, err := ex.Shell(t.Context(), command, strings.NewReader(input), &stdout, &stderr)
		if code != 3 || err != nil || !strings.HasSuffix(stdout.String(), "o\n") || !strings.HasSuffix(stderr.String(), "e\n") {
			t.Errorf("%q: %d, %v, %q, %q", command, code, err, &stdout, &stderr)
		}
	}
}

// BenchmarkStepOn50Hosts includes connecting through the bastion.
func BenchmarkStepOn50Hosts(b *testing.B) {
	l := lab.New(b, lab.Options{Nodes: 50})
	via := target(l, l.Bastion)
	for b.Loop() {
		pool := newPool(b, l, ssh.Options{Via: &via})
		lab.Must(b, runEverywhere(b.Context(), pool, l, l.Nodes, "job"))
		pool.Close()
	}
}
