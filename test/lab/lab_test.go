package lab

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// openSSH runs a command on a host with the real client, through the bastion if asked.
func openSSH(t *testing.T, l *Lab, host *Host, jump bool, command string) (string, error) {
	t.Helper()
	config := l.Dir + "/ssh_config"
	Must(t, os.WriteFile(config, fmt.Appendf(nil,
		"Port %d\nIdentityFile %s\nUserKnownHostsFile %s\nStrictHostKeyChecking yes\nBatchMode yes\nKexAlgorithms curve25519-sha256\n",
		l.Port, l.KeyFile, l.KnownHosts), 0o600))
	args := []string{"-F", config, host.Address, command}
	if jump {
		args = append([]string{"-J", l.Bastion.Address}, args...)
	}
	client := exec.Command(Program(t, "ssh"), args...)
	client.Env = l.Env()
	output, err := client.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func TestCloseLeavesNothing(t *testing.T) {
	t.Parallel()
	l := New(t, Options{Nodes: 1})
	node := l.Nodes[0]
	got, err := openSSH(t, l, node, false, `sleep 600 >/dev/null 2>&1 & echo $LAB_HOST $HOME`)
	if want := "node1 " + node.Home; err != nil || got != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
	if len(node.Processes()) == 0 {
		t.Fatal("the background process is not seen")
	}
	l.Close()
	Eventually(t, "the processes to end", func() bool { return len(node.Processes()) == 0 })
	if _, err := os.Stat(l.Dir); err == nil {
		t.Error("the folder is left")
	}
	if conn, err := net.Dial("tcp", node.Endpoint()); err == nil {
		conn.Close()
		t.Error("sshd still listens")
	}
}

func TestALabDiesWithItsProcess(t *testing.T) {
	const role = "LAB_TEST_CHILD"
	if os.Getenv(role) != "" {
		l := New(t, Options{Nodes: -1})
		_, err := openSSH(t, l, l.Bastion, false, "sleep 600 >/dev/null 2>&1 &")
		Must(t, err)
		fmt.Println(l.Dir, l.Bastion.Endpoint())
		Must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	t.Parallel()
	Program(t, "sshd")
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), role+"=yes")
	output, _ := child.Output()
	dir, endpoint, _ := strings.Cut(strings.TrimSpace(string(output)), " ")
	if !strings.HasPrefix(endpoint, "127.") {
		t.Fatalf("the child said %q", output)
	}
	Eventually(t, "its files, its job and its sshd to go", func() bool {
		conn, refused := net.Dial("tcp", endpoint)
		if refused == nil {
			conn.Close()
		}
		_, missing := os.Stat(dir)
		return refused != nil && missing != nil && len(ProcessesWith(labMark+"="+dir)) == 0
	})
}

func TestAClusterDiesWithItsProcess(t *testing.T) {
	const role = "LAB_TEST_CHILD"
	if os.Getenv(role) != "" {
		c := NewCluster(t)
		c.Kubectl(t, "run", "sleeper", "--image", ShellImage, "--env", "LAB_POD="+os.Getenv(role))
		Eventually(t, "the pod to run", func() bool { return len(ProcessesWith("LAB_POD="+os.Getenv(role))) > 0 })
		fmt.Println(c.daemons.machine.Home, c.daemons.machine.lab.cgroup)
		Must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	t.Parallel()
	NeedCluster(t)
	mark := t.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), role+"="+mark)
	output, _ := child.Output()
	dir, cgroup, _ := strings.Cut(strings.TrimSpace(string(output)), " ")
	if !strings.HasPrefix(cgroup, "/sys/") {
		t.Fatalf("the child said %q", output)
	}
	Eventually(t, "its files, its control group, its servers and its pod to go", func() bool {
		_, noDir := os.Stat(dir)
		_, noCgroup := os.Stat(cgroup)
		return noDir != nil && noCgroup != nil && len(ProcessesWith(labMark+"="+dir))+len(ProcessesWith("LAB_POD="+mark)) == 0
	})
}

func TestOnlyTheBastionReachesIsolatedNodes(t *testing.T) {
	t.Parallel()
	l := New(t, Options{Nodes: 2, Isolated: true})
	if got, err := openSSH(t, l, l.Nodes[1], false, "true"); err == nil || !strings.Contains(got, "refused") {
		t.Errorf("directly: %q, %v", got, err)
	}
	if got, err := openSSH(t, l, l.Nodes[1], true, "echo $LAB_HOST"); got != "node2" {
		t.Errorf("through the bastion: %q, %v", got, err)
	}
	for _, host := range l.Hosts() {
		if _, err := host.Listen("127.0.0.1:80"); err != nil {
			t.Errorf("%s has no loopback of its own: %v", host.Name, err)
		}
	}
}

func TestProjectWritesARealState(t *testing.T) {
	t.Parallel()
	Program(t, "tofu")
	project, err := NewProject(t.TempDir())
	Must(t, err)
	_, err = project.Apply([]Machine{{Name: "web", Role: "node", Address: "127.0.0.9"}})
	Must(t, err)
	output, err := project.Run("output", "-json", "hosts")
	Must(t, err)
	Contains(t, output, `"ip":"127.0.0.9"`, `"name":"web"`)
}
