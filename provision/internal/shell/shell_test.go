package shell

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/provision"
)

// sending is a Session of which only the part of the input that cut gives arrives.
func sending(cut func(whole []byte) []byte) Session {
	return func(_ context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		whole, err := io.ReadAll(stdin)
		if err != nil {
			return 0, err
		}
		sh := exec.Command("sh")
		sh.Stdin, sh.Stdout, sh.Stderr = bytes.NewReader(cut(whole)), stdout, stderr
		sh.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		_ = sh.Run()
		return sh.ProcessState.ExitCode(), nil
	}
}

func TestAHalfSentStartDoesNothing(t *testing.T) {
	home := t.TempDir()
	job := provision.Job{Script: "echo ran", Env: map[string]string{"V": "'\n}\ntouch escaped\n"}}
	// The text is whole once its closing brace has arrived.
	missing := len("} </dev/null\n")
	for more := true; more; missing += 1 + missing/8 {
		m := Machine{Base: home, JobsDir: "jobs", Session: sending(func(whole []byte) []byte {
			more = missing < len(whole)
			return whole[:max(0, len(whole)-missing)]
		})}
		if err := m.Start(t.Context(), "id", job); err == nil {
			t.Fatalf("started without the last %d bytes", missing)
		}
		if left, _ := os.ReadDir(home); len(left) > 0 {
			t.Fatalf("without the last %d bytes it made %v", missing, left)
		}
	}
}

func TestEveryIDHasAFolderOfItsOwn(t *testing.T) {
	long := strings.Repeat("x", 300)
	seen := map[string]string{}
	for _, id := range []string{"", "a", "A", "a/b", "a_b", "a b", "..", "../x", "é", "$(x)", long, long + "y"} {
		name := folderName(id)
		if other, taken := seen[strings.ToLower(name)]; taken {
			t.Errorf("%q and %q share %s", id, other, name)
		}
		seen[strings.ToLower(name)] = id
		if name != filepath.Base(name) || len(name) > 255 || strings.ContainsAny(name, " $()") {
			t.Errorf("%q has the folder %q", id, name)
		}
	}
}
