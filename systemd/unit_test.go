// Package systemd_test checks the unit, as a text and under a real systemd.
package systemd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	lab.Must(t, err)
	return string(text)
}

func program(t *testing.T, name string) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("systemd is Linux's")
	}
	return lab.Program(t, name)
}

// analyze runs systemd-analyze on a copy of the unit whose program exists.
func analyze(t *testing.T, unit string, args ...string) (string, error) {
	t.Helper()
	self, err := os.Executable()
	lab.Must(t, err)
	path := filepath.Join(t.TempDir(), "muster.service")
	lab.Must(t, os.WriteFile(path, []byte(strings.ReplaceAll(unit, "/usr/bin/muster", self)), 0o644))
	output, err := exec.Command(program(t, "systemd-analyze"), append(args, path)...).CombinedOutput()
	return string(output), err
}

func TestTheUnitVerifies(t *testing.T) {
	unit := read(t, "muster.service")
	// Without the flag, a misspelt key exits 0.
	verify := []string{"verify", "--recursive-errors=no"}
	if output, err := analyze(t, unit, verify...); err != nil || strings.Contains(output, "muster.service") {
		t.Errorf("verify: %v\n%s", err, output)
	}
	if _, err := analyze(t, strings.Replace(unit, "ProtectSystem=", "ProtectSistem=", 1), verify...); err == nil {
		t.Error("verify passed a misspelt key, so it proves nothing")
	}
}

func TestTheExposureIsLow(t *testing.T) {
	output, err := analyze(t, read(t, "muster.service"), "security", "--offline=true", "--threshold=25")
	if err != nil {
		t.Errorf("the exposure is above 2.5: %v\n%s", err, output)
	}
	lab.Contains(t, output, "Overall exposure level")
}

func TestTheUnitLetsAPlaybookRunAndOutliveARestart(t *testing.T) {
	unit := read(t, "muster.service")
	lab.Contains(t, unit, "\nKillMode=process\n", "\nType=notify\n", "\nWatchdogSec=", "\nStateDirectory=muster\n", "\nReadWritePaths=/tmp")
	for _, key := range []string{"PrivateTmp", "RuntimeDirectory", "RemoveIPC", "DynamicUser", "PrivateNetwork", "ProcSubset", "MemoryDenyWriteExecute"} {
		if strings.Contains(unit, "\n"+key+"=") {
			t.Errorf("%s would break Ansible, at once or at a restart", key)
		}
	}
}

func TestTheUserLivesInTheStateDirectory(t *testing.T) {
	root := t.TempDir()
	lab.Must(t, os.Mkdir(filepath.Join(root, "etc"), 0o755))
	sysusers := exec.Command(program(t, "systemd-sysusers"), "--root", root, "-")
	sysusers.Stdin = strings.NewReader(read(t, "muster.sysusers"))
	if output, err := sysusers.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	lab.Contains(t, read(t, filepath.Join(root, "etc", "passwd")), "muster:x:", ":/var/lib/muster:/bin/sh")
}
