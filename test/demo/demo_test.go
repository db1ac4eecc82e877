package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/lab"
)

// TestMain lets the test binary be the demo, which spares a second link.
func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_DEMO") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// startDemo gives the demo a temporary folder of its own, to see what it leaves.
func startDemo(t *testing.T, env ...string) (demo *exec.Cmd, output *lab.SharedBuffer, temp string) {
	lab.Program(t, "sshd")
	lab.Program(t, "ansible-playbook")
	binary, err := lab.BuildMuster()
	lab.Must(t, err)
	temp, err = os.MkdirTemp("", "")
	lab.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(temp) })

	demo = exec.Command(os.Args[0])
	output = &lab.SharedBuffer{}
	demo.Env = append(append(os.Environ(), "BE_THE_DEMO=1", "MUSTER_BINARY="+binary, "TMPDIR="+temp), env...)
	demo.Stdout = output
	demo.Stderr = output
	demo.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lab.Must(t, demo.Start())
	t.Cleanup(func() {
		_ = demo.Process.Signal(syscall.SIGTERM)
		if t.Failed() {
			t.Log(output)
		}
	})
	return demo, output, temp
}

func expectNothingLeft(t *testing.T, temp, labDir string) {
	if left, _ := filepath.Glob(temp + "/*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	lab.Eventually(t, "the lab's processes to end", func() bool {
		return len(lab.ProcessesWith("LAB_DIR="+labDir))+len(lab.ProcessesWith("TMPDIR="+labDir)) == 0
	})
}

func awaitLab(t *testing.T, temp string) (dir string) {
	lab.Eventually(t, "the lab", func() bool {
		found, _ := filepath.Glob(temp + "/lab*")
		dir = strings.Join(found, "")
		return dir != ""
	})
	return dir
}

func TestDemoShowsTheWholeHandOff(t *testing.T) {
	t.Parallel()
	lab.Program(t, "tofu")
	demo, output, temp := startDemo(t)
	labDir := awaitLab(t, temp)
	lab.Must(t, demo.Wait())
	before, after, _ := strings.Cut(output.String(), "nobody tells muster")
	lab.Contains(t, before, "$ tofu apply", "changed: [node1]", "changed: [node2]", "[nodes]")
	lab.Contains(t, after, "1 added", "changed: [node3]", "Done.")
	if strings.Contains(after, ": [node1]") {
		t.Error("a node was configured twice")
	}
	expectNothingLeft(t, temp, labDir)
}

func TestDemoWithoutTerraformCleansUpOnCtrlC(t *testing.T) {
	t.Parallel()
	// The same PATH, less the two programs.
	path := t.TempDir()
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		programs, _ := filepath.Glob(dir + "/*")
		for _, program := range programs {
			if name := filepath.Base(program); name != "tofu" && name != "terraform" {
				_ = os.Symlink(program, filepath.Join(path, name))
			}
		}
	}
	demo, output, temp := startDemo(t, "PATH="+path, "MUSTER_TOOLS="+t.TempDir())
	labDir := awaitLab(t, temp)
	lab.Eventually(t, "the playbook", func() bool {
		return strings.Contains(output.String(), "changed: [node1]") || strings.Contains(output.String(), "demo:")
	})
	lab.Must(t, syscall.Kill(-demo.Process.Pid, syscall.SIGINT))
	_ = demo.Wait()
	if demo.ProcessState.ExitCode() != 130 {
		t.Errorf("the demo ended with %v", demo.ProcessState)
	}
	lab.Contains(t, output.String(), "bundled state", "Interrupted")
	expectNothingLeft(t, temp, labDir)
}
