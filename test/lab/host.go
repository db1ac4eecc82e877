package lab

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// Host is one sshd, with sshd's default limits. Changes to its
// settings take effect at the next Start or Restart.
type Host struct {
	Name    string
	Address string
	// Home is HOME in its sessions. Home/bin comes first on their PATH.
	Home string
	// Env is the environment of its sessions. LAB_HOST is its name.
	Env map[string]string
	// Config is more lines for sshd_config, such as "AllowTcpForwarding no".
	Config []string
	NoSFTP bool
	// Mounts are shell commands, such as one that mounts a small tmpfs, run in a
	// mount namespace that only this sshd sees. They need root; see NeedRoot.
	Mounts string

	lab *Lab
	// namespace is a process that holds the host's network, in an isolated lab.
	namespace   *os.Process
	keysWritten int

	mu     sync.Mutex
	sshd   *os.Process
	exited chan struct{}
}

func (l *Lab) newHost(name string) (*Host, error) {
	address := l.nextAddress()
	home := filepath.Join(l.Dir, name, "home")
	h := &Host{Name: name, Address: address, Home: home, lab: l, Env: map[string]string{
		"HOME": home, "PATH": home + "/bin:/usr/local/bin:/usr/bin:/bin", "LC_ALL": "C.UTF-8",
		"LAB_HOST": name, "LAB_ADDRESS": address, labMark: l.Dir,
	}}
	maps.Copy(h.Env, l.ansibleEnv())
	if err := os.MkdirAll(filepath.Join(home, "bin"), 0o755); err != nil {
		return nil, err
	}
	l.onClose(h.Stop)
	return h, h.writeHostKey()
}

// writeHostKey gives the host its next key.
func (h *Host) writeHostKey() error {
	path := h.Path("../key")
	if h.lab.options.Fixed == 0 {
		_, err := WriteKey(path)
		return err
	}
	h.keysWritten++
	seed := sha256.Sum256(fmt.Appendf(nil, "%s %d", h.Address, h.keysWritten))
	return writeKeyPair(path, ed25519.NewKeyFromSeed(seed[:]))
}

// Path is a file under the host's home.
func (h *Host) Path(name string) string { return filepath.Join(h.Home, name) }

// Read is the content of a file under the host's home, or "" if there is none.
func (h *Host) Read(name string) string {
	content, _ := os.ReadFile(h.Path(name))
	return string(content)
}

// Endpoint is the address and port of its sshd.
func (h *Host) Endpoint() string { return net.JoinHostPort(h.Address, strconv.Itoa(h.lab.Port)) }

// PublicKey is its host key, as in a known_hosts line.
func (h *Host) PublicKey() string { return strings.TrimSpace(h.Read("../key.pub")) }

// Log is all that its sshd has said.
func (h *Host) Log() string { return h.Read("../log") }

// Logins counts the logins that it has accepted.
func (h *Host) Logins() int { return strings.Count(h.Log(), "Accepted publickey") }

// ProxyCommand is a command for ssh_config that connects to this host, whatever
// address is asked for. It lets a state keep addresses that must not be dialled.
func (h *Host) ProxyCommand() (string, error) {
	program, err := FindProgram("sshd")
	return fmt.Sprintf("%s -i -E %s -f %s", program, h.Path("../log"), h.Path("../sshd_config")), err
}

func (h *Host) config() string {
	// For most keywords the first line wins, so Config goes first.
	lines := append([]string{}, h.Config...)
	lines = append(lines,
		"ListenAddress "+h.Endpoint(), "HostKey "+h.Path("../key"), "AuthorizedKeysFile "+h.lab.KeyFile+".pub",
		"PidFile none", "StrictModes no", "UsePAM no", "UseDNS no", "PermitUserRC no", "PrintMotd no", "PrintLastLog no",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no")
	if !h.NoSFTP {
		lines = append(lines, "Subsystem sftp internal-sftp -d "+h.Home)
	}
	env := "SetEnv"
	for name, value := range h.Env {
		env += " " + strconv.Quote(name+"="+value)
	}
	return strings.Join(append(lines, env), "\n") + "\n"
}

// Start starts its sshd, unless that is running, and waits until it listens.
func (h *Host) Start() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sshd != nil {
		return nil
	}
	program, err := FindProgram("sshd")
	if err != nil {
		return err
	}
	config := h.Path("../sshd_config")
	if err := os.WriteFile(config, []byte(h.config()), 0o600); err != nil {
		return err
	}
	log, err := os.OpenFile(h.Path("../log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	earlier := len(h.Log())
	sshd := h.Command(program, "-D", "-e", "-f", config)
	if h.Mounts != "" {
		sshd = h.Command("unshare", "--mount", "--propagation=private", "sh", "-ec", h.Mounts+"\nexec \"$@\"", "sh", program, "-D", "-e", "-f", config)
	}
	sshd.Stderr = log
	if err := sshd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = sshd.Wait()
		close(exited)
	}()
	for !strings.Contains(h.Log()[earlier:], "Server listening") {
		select {
		case <-exited:
			return fmt.Errorf("the sshd of %s did not start: %s", h.Name, h.Log()[earlier:])
		case <-time.After(3 * time.Millisecond):
		}
	}
	h.sshd = sshd.Process
	h.exited = exited
	return nil
}

// Stop ends its sshd and every connection to it. Detached jobs go on.
func (h *Host) Stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sshd == nil {
		return
	}
	// Stopped first, so that it accepts no connection that the walk would miss.
	_ = h.sshd.Signal(syscall.SIGSTOP)
	killSSHD(h.sshd.Pid)
	_ = h.sshd.Kill()
	<-h.exited
	h.sshd = nil
}

// Restart is Stop, then Start.
func (h *Host) Restart() error {
	h.Stop()
	return h.Start()
}

// Rekey restarts the host with a new host key, as a replaced machine has.
func (h *Host) Rekey() error {
	h.Stop()
	if err := h.writeHostKey(); err != nil {
		return err
	}
	if err := h.lab.writeKnownHosts(); err != nil {
		return err
	}
	return h.Start()
}

// PowerOff is Stop, and kills the host's jobs too.
func (h *Host) PowerOff() {
	h.Stop()
	for range 3 {
		for _, pid := range h.Processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// AwaitDials returns once a host that is down has been dialled that many times,
// which shows that the client keeps trying. Each connection is closed at once.
func (h *Host) AwaitDials(t testing.TB, count int) {
	t.Helper()
	listener, err := h.Listen(h.Endpoint())
	Must(t, err)
	defer listener.Close()
	var dials atomic.Int64
	go serveEach(listener, func(net.Conn) { dials.Add(1) })
	Eventually(t, fmt.Sprintf("%s to be dialled %d times", h.Name, count), func() bool { return dials.Load() >= int64(count) })
}

// Processes are the live processes that the host's sessions have started.
func (h *Host) Processes() []int {
	return ProcessesWith("LAB_ADDRESS="+h.Address, labMark+"="+h.lab.Dir)
}

// Command prepares a program to run in the host's network. It dies with this process.
func (h *Host) Command(program string, args ...string) *exec.Cmd {
	if h.namespace != nil {
		args = append([]string{"--net=" + h.namespacePath(), program}, args...)
		program = "nsenter"
	}
	cmd := exec.Command(program, args...)
	cmd.Env = Env(h.Home)
	cmd.SysProcAttr = tiedToParent()
	return cmd
}

// Listen opens a TCP port in the host's network until the lab closes. Outside
// an isolated lab all hosts share 127.0.0.1, so use the host's Address.
func (h *Host) Listen(address string) (listener net.Listener, err error) {
	err = h.inNetwork(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	})
	if err == nil {
		h.lab.onClose(func() { listener.Close() })
	}
	return listener, err
}

// Forward listens in the host's network and relays to an address in this
// process's own. It returns the address on which it listens.
func (h *Host) Forward(address, to string) (string, error) {
	listener, err := h.Listen(address)
	if err != nil {
		return "", err
	}
	go serveEach(listener, func(client net.Conn) {
		if server, err := net.Dial("tcp", to); err == nil {
			relay(client, server, func() {})
		}
	})
	return listener.Addr().String(), nil
}

func (h *Host) dialSSHD() (conn net.Conn, err error) {
	err = h.inNetwork(func() (err error) {
		conn, err = net.Dial("tcp", h.Endpoint())
		return err
	})
	return conn, err
}
