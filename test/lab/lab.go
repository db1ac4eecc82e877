package lab

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// Options shape a lab. The zero value is a bastion and five nodes.
type Options struct {
	// Nodes is the number of nodes; 0 means five and a negative number none.
	Nodes int
	// Isolated puts each host in a network namespace, so that only the bastion
	// reaches the nodes and each has its own 127.0.0.1. It needs root.
	Isolated bool
	// BastionWithoutKey leaves the bastion no key of its own for the nodes.
	BastionWithoutKey bool
	// Fixed, unless it is 0, gives the lab the same addresses (127.255.FIXED.10
	// and up), port (FixedPort) and host keys on every run, so that stored files
	// can name them. A second lab with that number waits for the first to close.
	Fixed uint8
}

// FixedPort is below the range from which the system hands out ports.
const FixedPort = 22022

// Lab is a bastion and its nodes, each a real sshd with an address in 127/8
// and a home of its own. They share this machine's files and users.
type Lab struct {
	Dir string
	// User, Port and KeyFile log in to every host.
	User    string
	Port    int
	KeyFile string
	// AgentSocket is an SSH agent that holds the key.
	AgentSocket string
	// KnownHosts has every host's present key.
	KnownHosts string
	// Home is an empty HOME for the programs that play the operator.
	Home    string
	Bastion *Host
	Nodes   []*Host

	options Options
	subnet  [2]int
	// cgroup, if there is one, is the folder of a control group that goes with the lab.
	cgroup string

	mu        sync.Mutex
	addresses int
	links     []*Link
	closers   []func()
}

// New starts a lab that ends with the test.
func New(t testing.TB, options Options) *Lab {
	t.Helper()
	Program(t, "sshd")
	l, err := Start(options)
	if errors.Is(err, errNoNamespaces) {
		Unavailable(t, err.Error())
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

// Start starts a lab in a temporary folder. If the process dies without
// calling Close, the lab's processes and files go with it.
func Start(options Options) (_ *Lab, err error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	// Not t.TempDir, whose long names overflow the path of a socket.
	dir, err := os.MkdirTemp("", "lab")
	if err != nil {
		return nil, err
	}
	l := &Lab{
		Dir: dir, User: me.Username, options: options,
		KeyFile: filepath.Join(dir, "id"), AgentSocket: filepath.Join(dir, "agent"),
		KnownHosts: filepath.Join(dir, "known_hosts"), Home: filepath.Join(dir, "operator"),
		subnet: [2]int{1 + rand.IntN(254), rand.IntN(200)},
	}
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	for _, prepare := range []func() error{l.startReaper, l.claimPort, l.makeClientKey, l.startHosts} {
		if err := prepare(); err != nil {
			return nil, fmt.Errorf("starting the lab: %w", err)
		}
	}
	return l, os.Mkdir(l.Home, 0o700)
}

// claimPort holds a port on the subnet's first address, which keeps other labs off it.
func (l *Lab) claimPort() error {
	port := 0
	if l.options.Fixed != 0 {
		l.subnet = [2]int{255, int(l.options.Fixed)}
		port = FixedPort
	}
	address := fmt.Sprintf("127.%d.%d.1:%d", l.subnet[0], l.subnet[1], port)
	deadline := time.Now().Add(5 * time.Minute)
	claim, err := net.Listen("tcp", address)
	for errors.Is(err, syscall.EADDRINUSE) && time.Now().Before(deadline) {
		time.Sleep(100 * time.Millisecond)
		claim, err = net.Listen("tcp", address)
	}
	if err != nil {
		return err
	}
	l.onClose(func() { claim.Close() })
	l.Port = claim.Addr().(*net.TCPAddr).Port
	return nil
}

func (l *Lab) nextAddress() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := l.addresses
	l.addresses++
	return fmt.Sprintf("127.%d.%d.%d", l.subnet[0], l.subnet[1]+n/240, 10+n%240)
}

func (l *Lab) startHosts() (err error) {
	if os.Geteuid() == 0 {
		// A root sshd refuses to start without its empty privilege separation folder.
		if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
			return err
		}
	}
	l.Bastion, err = l.newHost("bastion")
	if err != nil {
		return err
	}
	if !l.options.BastionWithoutKey {
		l.Bastion.Env["SSH_AUTH_SOCK"] = l.AgentSocket
	}
	count := l.options.Nodes
	if count == 0 {
		count = 5
	}
	for i := range count {
		node, err := l.newHost(fmt.Sprintf("node%d", i+1))
		if err != nil {
			return err
		}
		l.Nodes = append(l.Nodes, node)
	}
	if l.options.Isolated {
		if err := l.isolate(); err != nil {
			return err
		}
	}
	var starts errgroup.Group
	starts.SetLimit(8)
	for _, host := range l.Hosts() {
		starts.Go(host.Start)
	}
	return errors.Join(starts.Wait(), l.writeKnownHosts())
}

// Hosts is the bastion, then the nodes.
func (l *Lab) Hosts() []*Host { return append([]*Host{l.Bastion}, l.Nodes...) }

// Env is the environment for a program that plays the operator.
func (l *Lab) Env() []string {
	env := Env(l.Home)
	for name, value := range l.ansibleEnv() {
		env = append(env, name+"="+value)
	}
	return env
}

// ansibleEnv keeps Ansible out of the real home, which it would find by the
// user's name, and spares it the search for Python.
func (l *Lab) ansibleEnv() map[string]string {
	return map[string]string{
		"ANSIBLE_REMOTE_TMP":         filepath.Join(l.Dir, "ansible-tmp"),
		"ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3",
	}
}

// SSHBlock is the `ssh` block of a muster file that logs in to the lab.
func (l *Lab) SSHBlock() string {
	return fmt.Sprintf("ssh {\n  user     = %q\n  port     = %d\n  key_file = %q\n}\n", l.User, l.Port, l.KeyFile)
}

func (l *Lab) writeKnownHosts() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var text strings.Builder
	for _, host := range l.Hosts() {
		fmt.Fprintf(&text, "[%s]:%d %s\n", host.Address, l.Port, host.PublicKey())
	}
	for _, link := range l.links {
		fmt.Fprintf(&text, "[%s]:%d %s\n", link.Address, l.Port, link.host.PublicKey())
	}
	return os.WriteFile(l.KnownHosts, []byte(text.String()), 0o600)
}

func (l *Lab) onClose(end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closers = append(l.closers, end)
}

// Close stops the hosts and whatever runs on them, and removes the lab's files.
func (l *Lab) Close() {
	l.mu.Lock()
	closers := l.closers
	l.closers = nil
	l.mu.Unlock()
	for _, end := range slices.Backward(closers) {
		end()
	}
}
