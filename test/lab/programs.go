// Package lab runs the real parts that muster is tested against: sshd, Ansible,
// OpenTofu, state backends and Kubernetes. Everything listens on
// loopback, or in a network namespace of the lab's own, and stops by itself.
package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// toolsDir is read before any test replaces HOME. test/setup.sh fills it.
var toolsDir = func() string {
	if dir := os.Getenv("MUSTER_TOOLS"); dir != "" {
		return dir
	}
	return filepath.Join(os.Getenv("HOME"), ".cache", "muster", "tools")
}()

// FindProgram looks on the PATH, then where Debian and test/setup.sh put
// programs. A name such as "ansible/bin/ansible-playbook" is looked for only in
// the tools folder, which is how to get conda-forge's build rather than Debian's.
func FindProgram(name string) (string, error) {
	patterns := []string{filepath.Join(toolsDir, name)}
	if filepath.Base(name) == name {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
		patterns = []string{
			"/usr/sbin/" + name,
			"/usr/lib/postgresql/*/bin/" + name,
			filepath.Join(toolsDir, "*", "bin", name),
		}
	}
	for _, pattern := range patterns {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return found[0], nil
		}
	}
	return "", fmt.Errorf("%s is not installed; test/setup.sh test installs it", name)
}

// Program is FindProgram for a test, which it ends when the program is missing.
func Program(t testing.TB, name string) string {
	t.Helper()
	Slow(t, "needs "+name)
	path, err := FindProgram(name)
	if err != nil {
		Unavailable(t, err.Error())
	}
	return path
}

// Slow skips a test under -short, which must be quick and need only Go.
func Slow(t testing.TB, reason string) {
	t.Helper()
	if testing.Short() {
		t.Skip("not with -short: this test " + reason)
	}
}

// Unavailable skips a test that this machine cannot run, or fails it in CI.
func Unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Root is the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Fixture is the path of a file under test/testdata.
func Fixture(path string) string { return filepath.Join(Root(), "test", "testdata", path) }

// Env is the whole environment for a program under test: nothing of the
// user's but the PATH, and no way to a metadata service or to an installed muster.
func Env(home string) []string {
	return []string{
		"HOME=" + home,
		"PATH=" + os.Getenv("PATH"),
		"LC_ALL=C.UTF-8",
		"CHECKPOINT_DISABLE=1",
		"AWS_EC2_METADATA_DISABLED=true",
		"GCE_METADATA_HOST=127.0.0.1:1",
		"MUSTER_SERVICE_DIR=" + filepath.Join(home, "no-service"),
	}
}
