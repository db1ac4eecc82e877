package ssh_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

func openPins(t *testing.T, path string) *ssh.Pins {
	t.Helper()
	pins, err := ssh.OpenPins(path)
	lab.Must(t, err)
	return pins
}

func entry(l *lab.Lab, key string) string {
	return fmt.Sprintf("[%s]:%d %s\n", l.Bastion.Address, l.Port, key)
}

func TestPinsFollowTheIncarnation(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: -1})
	host, path := l.Bastion, filepath.Join(t.TempDir(), "new", "pins.json")
	as := func(identity, incarnation string) error {
		to := target(l, host)
		to.Identity, to.Incarnation = identity, incarnation
		return connect(t, l, ssh.Options{Pins: openPins(t, path)}, to)
	}
	// The operator has logged in by hand, too.
	write(t, filepath.Join(l.Home, ".ssh", "known_hosts"), entry(l, host.PublicKey()))
	lab.Must(t, as("web[0]", "i-1"))

	lab.Must(t, host.Rekey())
	logins := host.Logins()
	for _, identity := range []string{"web[0]", "moved"} {
		wantError(t, as(identity, "i-1"), "host key", "bastion")
	}
	if host.Logins() != logins {
		t.Error("it logged in despite the wrong key")
	}
	lab.Must(t, as("web[0]", "i-2"))
	if got, want := string(openPins(t, path).KnownHosts()), entry(l, host.PublicKey()); got != want {
		t.Errorf("Ansible would get %q, want %q", got, want)
	}

	lab.Must(t, host.Rekey())
	var changed *ssh.KeyChangedError
	if err := as("moved", "i-2"); !errors.As(err, &changed) || !errors.Is(err, ssh.ErrHostKey) || !changed.HasIncarnation {
		t.Fatalf("got %v", err)
	}
	// What the error tells the operator to do.
	write(t, filepath.Join(l.Home, ".ssh", "known_hosts"), entry(l, host.PublicKey()))
	lab.Must(t, as("moved", "i-2"))
}

func TestAnApprovalCoversOneKey(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: -1})
	path, to := filepath.Join(t.TempDir(), "pins.json"), target(l, l.Bastion)
	daemon := ssh.Options{Pins: openPins(t, path)}
	lab.Must(t, connect(t, l, daemon, to))
	var changed *ssh.KeyChangedError
	for range 2 {
		lab.Must(t, l.Bastion.Rekey())
		if err := connect(t, l, daemon, to); !errors.As(err, &changed) || changed.HasIncarnation {
			t.Fatalf("got %v", err)
		}
		lab.Must(t, openPins(t, path).Accept(changed.Identity, changed.Fingerprint))
	}
	lab.Must(t, connect(t, l, daemon, to))
}

func TestPinsMoveToAnotherMachine(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: -1})
	to, first, second := target(l, l.Bastion), openPins(t, ""), openPins(t, "")
	to.KeyFile = "/not/needed"
	ex := newPool(t, l, ssh.Options{Pins: first}).Executor(to)
	before := first.Has(ex.Resolved())
	lab.Must(t, ex.VerifyHostKey(t.Context()))
	if before || !first.Has(ex.Resolved()) || l.Bastion.Logins() > 0 {
		t.Errorf("pinned before: %v, after: %v, with %d logins", before, first.Has(ex.Resolved()), l.Bastion.Logins())
	}
	lab.Must(t, second.Import(first.Export()))
	lab.Must(t, l.Bastion.Rekey())
	wantError(t, connect(t, l, ssh.Options{Pins: second}, to), "has changed")

	own := openPins(t, "")
	lab.Must(t, connect(t, l, ssh.Options{Pins: own}, target(l, l.Bastion)))
	lab.Must(t, own.Import(first.Export()))
	lab.Must(t, connect(t, l, ssh.Options{Pins: own}, target(l, l.Bastion)))

	_, err := ssh.OpenPins(write(t, filepath.Join(t.TempDir(), "pins.json"), `{"version": 2, "pins": {}}`))
	wantError(t, err, "newer muster")
}

func TestKnownHosts(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: -1})
	host, authority, second := l.Bastion, newKey(t), filepath.Join(t.TempDir(), "ecdsa")
	keygen(t, "-t", "ecdsa", "-N", "", "-f", second)
	keygen(t, "-s", authority, "-h", "-I", "test", "-n", host.Address, second+".pub")
	host.Config = []string{"HostKey " + second, "HostCertificate " + second + "-cert.pub"}
	lab.Must(t, host.Restart())
	right, wrong := entry(l, host.PublicKey()), entry(l, read(t, newKey(t)+".pub"))
	hashed := write(t, filepath.Join(t.TempDir(), "hashed"), right)
	keygen(t, "-H", "-f", hashed)

	for name, c := range map[string]struct {
		content string
		strict  bool
		failure string
	}{
		"listed":                 {content: right, strict: true},
		"hashed":                 {content: read(t, hashed), strict: true},
		"its second kind of key": {content: entry(l, read(t, second+".pub")), strict: true},
		"an authority":           {content: "@cert-authority " + entry(l, read(t, authority+".pub")), strict: true},
		"unlisted":               {},
		"unlisted, strict":       {strict: true, failure: `host_keys = "strict"`},
		"wrong":                  {content: "# one\n" + wrong, failure: "known_hosts:2"},
		"another authority":      {content: "@cert-authority " + wrong, failure: "certificate"},
		"revoked":                {content: "@revoked " + right, failure: "revokes"},
	} {
		t.Run(name, func(t *testing.T) {
			pins, file := openPins(t, ""), write(t, filepath.Join(t.TempDir(), "known_hosts"), c.content)
			err := connect(t, l, ssh.Options{Pins: pins, Strict: c.strict, KnownHosts: file}, target(l, host))
			if c.failure == "" {
				lab.Must(t, err)
			} else if wantError(t, err, c.failure); !errors.Is(err, ssh.ErrHostKey) {
				t.Errorf("%v is not ErrHostKey", err)
			}
			if pinned := strings.Contains(string(pins.KnownHosts()), host.Address); pinned != (err == nil) {
				t.Errorf("pinned: %v", pinned)
			}
		})
	}
}
