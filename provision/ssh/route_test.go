package ssh_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

func via(equals ...*ssh.Executor) ssh.Route { return ssh.Route{Via: equals} }

// wantMachine goes by what the machine itself answers.
func wantMachine(t *testing.T, ex *ssh.Executor, host *lab.Host) {
	t.Helper()
	said, err := ex.Output(t.Context(), `printf %s "$HOME"`)
	if string(said) != host.Home {
		t.Fatalf("got %q, %v; want %s", said, err, host.Home)
	}
}

// site is a bastion and a node, which only that bastion has at sharedAddress.
type site struct {
	*lab.Lab
	name string
}

const sharedAddress = "127.0.0.1"

func twoSites(t *testing.T) []site {
	var sites []site
	for _, name := range []string{"a", "b"} {
		l := lab.New(t, lab.Options{Nodes: 1, Isolated: true})
		link, err := l.Link(l.Nodes[0])
		lab.Must(t, err)
		_, err = l.Bastion.Forward(sharedAddress+":22", fmt.Sprintf("%s:%d", link.Address, l.Port))
		lab.Must(t, err)
		sites = append(sites, site{Lab: l, name: name})
	}
	return sites
}

// node has the same incarnation in both sites, as the small ids of Proxmox can be.
func (s site) node() ssh.Target {
	return ssh.Target{Address: sharedAddress, User: s.User, KeyFile: s.KeyFile, Identity: s.name + ".node", Incarnation: "100"}
}

func (s site) route(pool *ssh.Pool) ssh.Route {
	bastion := target(s.Lab, s.Bastion)
	bastion.Identity = s.name + ".bastion"
	return via(pool.Routed(bastion, ssh.Route{}))
}

func TestOneAddressInTwoSites(t *testing.T) {
	t.Parallel()
	sites := twoSites(t)
	a, b := sites[0], sites[1]
	keyOf := func(s site) string { return s.Nodes[0].PublicKey() }
	reachBoth := func(t *testing.T, options ssh.Options, adjust func(site, *ssh.Target)) {
		t.Helper()
		pool := newPool(t, a.Lab, options)
		for _, s := range []site{b, a} {
			node := s.node()
			if adjust != nil {
				adjust(s, &node)
			}
			wantMachine(t, pool.Routed(node, s.route(pool)), s.Nodes[0])
		}
	}
	withAlias := func(s site, node *ssh.Target) { node.HostKeyAlias = "node-" + s.name }

	for name, adjust := range map[string]func(site, *ssh.Target){
		"with identities": nil,
		"without":         func(_ site, node *ssh.Target) { node.Identity = "" },
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "pins.json")
			for range 2 {
				reachBoth(t, ssh.Options{Pins: openPins(t, path)}, adjust)
			}
			lab.Contains(t, read(t, path), keyOf(a), keyOf(b))
		})
	}

	t.Run("the wrong route is refused", func(t *testing.T) {
		options := ssh.Options{Pins: openPins(t, ""), KnownHosts: write(t, filepath.Join(t.TempDir(), "known"), sharedAddress+" "+keyOf(a))}
		reachBoth(t, options, withAlias)
		lab.Contains(t, string(options.Pins.KnownHosts()), "node-a "+keyOf(a), "node-b "+keyOf(b))
		if got := options.Pins.Key(b.node()); got != keyOf(b) {
			t.Errorf("the pin is %q", got)
		}
		pool := newPool(t, a.Lab, options)
		node := b.node()
		withAlias(b, &node)
		if err := pool.Routed(node, a.route(pool)).Connect(t.Context()); !errors.Is(err, ssh.ErrHostKey) {
			t.Errorf("got %v", err)
		}
	})

	t.Run("strict", func(t *testing.T) {
		known := read(t, a.KnownHosts) + "\n" + read(t, b.KnownHosts) + "\nnode-a " + keyOf(a) + "\nnode-b " + keyOf(b)
		reachBoth(t, ssh.Options{Strict: true, KnownHosts: write(t, filepath.Join(t.TempDir(), "known"), known)}, withAlias)
	})

	// The first release reached both through the first bastion, and so wrote pins like these.
	t.Run("after one machine was pinned for both", func(t *testing.T) {
		path := write(t, filepath.Join(t.TempDir(), "pins.json"), fmt.Sprintf(`{"version": 1, "pins": [
			{"identity": "a.node", "incarnation": "100", "endpoint": "127.0.0.1:22", "key": %[1]q},
			{"identity": "b.node", "incarnation": "101", "endpoint": "127.0.0.1:22", "key": %[1]q}]}`, keyOf(a)))
		pins := openPins(t, path)
		reachBoth(t, ssh.Options{Pins: pins}, func(s site, node *ssh.Target) {
			if s == b {
				node.Incarnation = "101"
			}
		})
		pool := newPool(t, a.Lab, ssh.Options{Pins: pins})
		wantError(t, pool.Routed(a.node(), b.route(pool)).Connect(t.Context()), "has changed")
	})
}

func TestPinsOfTheFirstReleaseHoldOnAnyRoute(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	node := l.Nodes[0]
	write(t, filepath.Join(l.Home, ".ssh", "config"), fmt.Sprintf("Host %s\n ProxyJump %s\n HostKeyAlias compute.1\nHost *\n Port %d\n IdentityFile %s",
		node.Address, l.Bastion.Address, l.Port, l.KeyFile))
	stale := read(t, newKey(t)+".pub")
	for name, c := range map[string]struct {
		identity, known string
		strict          bool
	}{
		"by identity":            {identity: "web[0]"},
		"by address":             {},
		"a stale alias":          {identity: "web[0]", known: "compute.1 " + stale},
		"strict, under no alias": {identity: "web[0]", known: read(t, l.KnownHosts), strict: true},
	} {
		t.Run(name, func(t *testing.T) {
			options := ssh.Options{Strict: c.strict, KnownHosts: write(t, filepath.Join(t.TempDir(), "known"), c.known)}
			connectWithPin := func(key string) error {
				identity := c.identity
				if identity == "" {
					identity = node.Endpoint()
				}
				options.Pins = openPins(t, write(t, filepath.Join(t.TempDir(), "pins.json"),
					fmt.Sprintf(`{"version": 1, "pins": [{"identity": %q, "endpoint": %q, "key": %q}]}`, identity, node.Endpoint(), key)))
				return connect(t, l, options, ssh.Target{Address: node.Address, Identity: c.identity})
			}
			lab.Must(t, connectWithPin(node.PublicKey()))
			lab.Contains(t, string(options.Pins.KnownHosts()), "compute.1 "+node.PublicKey(), fmt.Sprintf("[%s]:%d %s", node.Address, l.Port, node.PublicKey()))
			if err := connectWithPin(read(t, newKey(t)+".pub")); !errors.Is(err, ssh.ErrHostKey) {
				t.Errorf("with another key pinned: %v", err)
			}
		})
	}
}

func TestAChainSharesItsConnections(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 3, Isolated: true})
	l.Bastion.Config = []string{"PermitOpen " + l.Nodes[0].Endpoint()}
	lab.Must(t, l.Bastion.Restart())
	pool := newPool(t, l, ssh.Options{})
	for _, node := range l.Nodes[1:] {
		edge := pool.Routed(target(l, l.Bastion), ssh.Route{})
		gate := pool.Routed(target(l, l.Nodes[0]), via(edge.Waiting(time.Minute)))
		wantMachine(t, pool.Routed(target(l, node), via(gate)), node)
	}
	for _, host := range l.Hosts() {
		if host.Logins() != 1 {
			t.Errorf("%s had %d logins", host.Name, host.Logins())
		}
	}
	both := pool.Routed(target(l, l.Bastion), ssh.Route{Direct: true, Command: []string{"true"}})
	wantError(t, both.Err(), "more than one")
}

func TestEqualJumpHosts(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	node := l.Nodes[1]
	link, err := l.Link(l.Bastion)
	lab.Must(t, err)
	equals := func(t *testing.T) (first, second, behind *ssh.Executor) {
		pool := newPool(t, l, ssh.Options{})
		linked := target(l, l.Bastion)
		linked.Address = link.Address
		first = pool.Routed(linked, ssh.Route{})
		second = pool.Routed(target(l, l.Nodes[0]), ssh.Route{})
		return first, second, pool.Routed(target(l, node), via(first, second))
	}

	for name, fail := range map[string]func(){"refuses": link.Cut, "is silent": link.Stall} {
		t.Run("the first "+name, func(t *testing.T) {
			fail()
			defer link.Restore()
			first, second, behind := equals(t)
			chosen, err := ssh.FirstToAnswer(t.Context(), first, second)
			wantMachine(t, behind, node)
			if chosen != second || behind.Answered() != second {
				t.Errorf("the second did not answer: %v", err)
			}
		})
	}

	t.Run("the first goes down under a job", func(t *testing.T) {
		defer link.Restore()
		first, second, behind := equals(t)
		lab.Must(t, first.Connect(t.Context()))
		surviveOutage(t, behind, node, func() {
			if behind.Answered() != first {
				t.Error("the first was passed over")
			}
			link.Cut()
		})
		if behind.Answered() != second {
			t.Error("the second did not take over")
		}
	})

	t.Run("the first does not forward", func(t *testing.T) {
		l.Bastion.Config = []string{"AllowTcpForwarding no"}
		lab.Must(t, l.Bastion.Restart())
		_, _, behind := equals(t)
		wantMachine(t, behind, node)
	})

	t.Run("both are down", func(t *testing.T) {
		link.Cut()
		l.Nodes[0].Stop()
		_, _, behind := equals(t)
		err := behind.Connect(t.Context())
		wantError(t, err, "bastion", "; node1", "connection refused")
		if !errors.Is(err, provision.ErrLinkLost) {
			t.Errorf("%v is not worth waiting for", err)
		}
	})
}

// surviveOutage causes the outage in the middle of a job, which must run once and to its end.
func surviveOutage(t *testing.T, ex *ssh.Executor, host *lab.Host, outage func()) {
	t.Helper()
	step := provision.Step{StoreResult: true, Job: provision.Job{
		Script: "echo once >>starts; until [ -e finish ]; do sleep 0.05; done; cat starts", Timeout: time.Minute,
	}}
	launched := make(chan struct{})
	tracker := provision.Tracker{Save: func(progress provision.Progress) error {
		if progress.Launched {
			close(launched)
		}
		return nil
	}}
	var result provision.Result
	ended := make(chan error, 1)
	go func() {
		var err error
		result, err = provision.Run(t.Context(), ex, "outage", step, tracker)
		ended <- err
	}()
	select {
	case <-launched:
	case err := <-ended:
		t.Fatalf("the job ended early: %v", err)
	}
	logins := host.Logins()
	outage()
	lab.Eventually(t, "a new connection", func() bool { return len(ended) > 0 || host.Logins() > logins })
	write(t, host.Path("finish"), "")
	if err := <-ended; err != nil || result.Stdout != "once" {
		t.Errorf("got %q, %v", result.Stdout, err)
	}
}

func TestWaitingReplacesThePoolsWait(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: -1})
	l.Bastion.Stop()
	ex := newPool(t, l, ssh.Options{Wait: time.Hour}).Executor(target(l, l.Bastion))
	_, err := ex.Waiting(10*time.Millisecond).Output(ssh.WithWait(t.Context(), time.Hour), "true")
	wantError(t, err, "waited 10ms")
	lab.Must(t, l.Bastion.Start())
	wantMachine(t, ex.Waiting(0), l.Bastion)
	wantMachine(t, ex, l.Bastion)
	if l.Bastion.Logins() != 1 {
		t.Errorf("there were %d logins", l.Bastion.Logins())
	}
}
