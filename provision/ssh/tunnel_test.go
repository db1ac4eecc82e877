package ssh_test

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

// relayScript stands in for a vendor's tunnel. It connects to the address and port that it is given.
const relayScript = `exec 3<>"/dev/tcp/$1/$2"; cat <&3 & cat >&3; kill $!`

// command runs the script in bash, in a folder of its own that also marks its processes.
func command(t *testing.T, script string, arguments ...string) ssh.Route {
	dir := t.TempDir()
	return ssh.Route{Dir: dir, Command: append([]string{"env", "TUNNEL=" + dir, "bash", "-c", script, "tunnel"}, arguments...)}
}

func processesOf(route ssh.Route) []int { return lab.ProcessesWith("TUNNEL=" + route.Dir) }

func TestCommandReachesAHostWithNoOtherPath(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1, Isolated: true})
	node := l.Nodes[0]
	link, err := l.Link(node)
	lab.Must(t, err)
	// The child heeds neither a closed pipe nor SIGTERM.
	script := `(trap '' TERM; exec sleep 600) & printf '%s\n' "${@:3}" >arguments; ` + relayScript + "; wait"
	route := command(t, script, link.Address, strconv.Itoa(l.Port), "-oProxyCommand=x", "a b", "$(touch x)", "%h")
	pool := newPool(t, l, ssh.Options{})
	ex := pool.Routed(target(l, node), route)
	surviveOutage(t, ex, node, func() {
		for _, pid := range processesOf(route) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	if got := read(t, filepath.Join(route.Dir, "arguments")); got != "-oProxyCommand=x\na b\n$(touch x)\n%h" {
		t.Errorf("the arguments became %q", got)
	}
	wantMachine(t, pool.Routed(target(l, l.Bastion), via(ex)), l.Bastion)

	if len(processesOf(route)) == 0 {
		t.Fatal("the tunnel's processes cannot be seen")
	}
	lab.Must(t, pool.Close())
	lab.Eventually(t, "the tunnel's processes to end", func() bool { return len(processesOf(route)) == 0 })
}

func TestTunnelThatIsNotUpYet(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: -1})
	script := `[ -e up ] || { touch tried; echo "An error occurred (TargetNotConnected)" >&2; exit 254; }; ` + relayScript
	route := command(t, script, l.Bastion.Address, strconv.Itoa(l.Port))
	ex := newPool(t, l, ssh.Options{Wait: time.Hour}).Routed(target(l, l.Bastion), route)
	err := ex.Waiting(0).Connect(t.Context())
	wantError(t, err, "bastion", "env exited with code 254: An error occurred (TargetNotConnected)")
	if !errors.Is(err, provision.ErrLinkLost) {
		t.Errorf("%v is not a lost link", err)
	}

	tried := filepath.Join(route.Dir, "tried")
	lab.Must(t, os.Remove(tried))
	verified := make(chan error, 1)
	go func() { verified <- ex.VerifyHostKey(t.Context()) }()
	lab.Eventually(t, "another try", func() bool {
		_, err := os.Stat(tried)
		return err == nil
	})
	write(t, filepath.Join(route.Dir, "up"), "")
	lab.Must(t, <-verified)
	lab.Eventually(t, "the tunnel to end without a login", func() bool { return len(processesOf(route)) == 0 })
}

func TestMissingProgramIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	pool := ssh.NewPool(ssh.Options{Home: t.TempDir(), Wait: time.Hour})
	defer pool.Close()
	for _, route := range []ssh.Route{
		{Command: []string{"no-such-tunnel"}},
		{Command: []string{"/opt/no-such-tunnel"}},
		{ProxyCommand: "no-such-tunnel %h"},
	} {
		wantError(t, pool.Routed(ssh.Target{Name: "db", Address: "127.0.0.1"}, route).Connect(t.Context()), "the route to db", "no-such-tunnel")
	}
}
