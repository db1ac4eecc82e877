package api

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/test/lab"
)

func TestTheLinkLeadsToADaemonThatIsAlive(t *testing.T) {
	dir := t.TempDir()
	_, err := access.Store{Dir: dir}.Prepare()
	lab.Must(t, err)
	start := func(address string) (stop func()) {
		stop, err := publishURL(dir, address)
		lab.Must(t, err)
		return stop
	}
	expect := func(address string) {
		t.Helper()
		if link, err := SignInLink(dir); !strings.HasPrefix(link, address+"?token=") {
			t.Fatalf("got %q and %v, want a link to %s", link, err, address)
		}
	}
	stopFirst := start("http://first/")
	stopSecond := start("http://second/")
	expect("http://second/")
	stopSecond()
	expect("http://first/")
	if address, _ := readURL(filepath.Join(dir, urlFile)); address != "http://first/" {
		t.Errorf("%s has %q", urlFile, address)
	}

	// A daemon that is killed leaves its files, and no lock.
	lab.Must(t, os.WriteFile(filepath.Join(dir, listenersDir, "killed"), []byte("http://killed/\n"), 0o600))
	lab.Must(t, writeURL(dir, "http://killed/"))
	expect("http://first/")

	stopThird := start("http://third/")
	stopFirst()
	expect("http://third/")
	stopThird()
	if link, err := SignInLink(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with no daemon: %q, %v", link, err)
	}
	if left, _ := os.ReadDir(filepath.Join(dir, listenersDir)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
