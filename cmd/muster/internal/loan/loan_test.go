package loan

import (
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/muster/muster/test/lab"
)

func lend(t *testing.T, dir string, loan Loan) *Lender {
	lender, err := Lend(dir, func() Loan { return loan })
	lab.Must(t, err)
	t.Cleanup(lender.Close)
	return lender
}

func TestServicesShareAFolderOfAnyLength(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long/", 40))
	first := lend(t, dir, Loan{Config: "one"})
	lend(t, dir, Loan{Config: "two", Env: [][]byte{[]byte("PASSWORD=caf\xe9")}})
	if loans, err := Find(dir); err != nil || len(loans) != 2 {
		t.Fatalf("found %d: %v", len(loans), err)
	}
	first.Close()
	loans, err := Find(dir)
	if err != nil || len(loans) != 1 || loans[0].Config != "two" {
		t.Fatalf("found %v: %v", loans, err)
	}
	if account := loans[0].Account; account.UID != os.Geteuid() || account.GID != os.Getegid() {
		t.Errorf("the account is %v", account)
	}
	if password := loans[0].Environment(nil, false)["PASSWORD"]; password != "caf\xe9" {
		t.Errorf("the password is %q", password)
	}
}

func TestADeadServicesSocketIsPassedOverAndRemoved(t *testing.T) {
	dir := t.TempDir()
	stale := filepath.Join(dir, socketPrefix+"dead"+socketSuffix)
	lab.Must(t, withAddress(stale, func(address *net.UnixAddr) error {
		listener, err := net.ListenUnix("unix", address)
		lab.Must(t, err)
		listener.SetUnlinkOnClose(false)
		return listener.Close()
	}))
	if loans, err := Find(dir); err != nil || len(loans) != 0 {
		t.Errorf("found %v: %v", loans, err)
	}
	lender := lend(t, dir, Loan{})
	if sockets := socketsIn(dir); len(sockets) != 1 || sockets[0] != lender.Path {
		t.Errorf("the folder has %v", sockets)
	}
}

func TestACommandTakesOnlyWhatItLacks(t *testing.T) {
	loan := &Loan{}
	for _, pair := range strings.Fields("HOME=/service PATH=/opt:/bin TOKEN=theirs MORE=x INVOCATION_ID=1 TERM=linux AWS_SESSION_TOKEN=t") {
		loan.Env = append(loan.Env, []byte(pair))
	}
	own := strings.Fields("HOME=/me PATH=/mine:/bin TOKEN= XDG_CACHE_HOME=/me/cache AWS_PROFILE=me")
	for asService, want := range map[bool]string{
		false: "HOME=/me PATH=/mine:/bin:/opt TOKEN= MORE=x XDG_CACHE_HOME=/me/cache AWS_PROFILE=me",
		true:  "HOME=/service PATH=/opt:/bin TOKEN= MORE=x AWS_PROFILE=me",
	} {
		if got := loan.Environment(own, asService); !maps.Equal(got, variables(strings.Fields(want))) {
			t.Errorf("as the service %v: got %v, want %s", asService, got, want)
		}
	}
}

func TestTheStandInIsNeverTheService(t *testing.T) {
	for line, want := range map[string]string{
		"/usr/bin/muster|serve|$MUSTER_OPTIONS": "/usr/bin/muster|lend|$MUSTER_OPTIONS",
		"/bin/op|run|--|muster|serve":           "/bin/op|run|--|muster|lend",
		"/bin/sh|-c|muster serve":               "",
		"/opt/start|serve":                      "",
	} {
		args := strings.Split(line, "|")
		start, err := lendingCommand(dbus.MakeVariant([][]any{{args[0], args, false}}))
		if got := strings.Join(start.Args, "|"); got != want || (err == nil) != (want != "") {
			t.Errorf("%s gives %q: %v", line, got, err)
		}
	}
}
