package lab

import (
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"testing"
)

// Apart starts one more host, alone in a network namespace. Nothing reaches it
// until Admit, so several can have one address, which must be in 127/8. It needs root.
func (l *Lab) Apart(t testing.TB, name, address string) *Host {
	t.Helper()
	ip := Program(t, "ip")
	host, err := l.newHost(name)
	Must(t, err)
	host.Address = address
	host.Env["SSH_AUTH_SOCK"] = l.AgentSocket
	if err := l.giveNamespace(host); err != nil {
		Unavailable(t, err.Error())
	}
	if output, err := host.Command(ip, "link", "set", "lo", "up").CombinedOutput(); err != nil {
		t.Fatalf("the network of %s: %v: %s", name, err, output)
	}
	Must(t, host.Start())
	return host
}

func (l *Lab) giveNamespace(host *Host) error {
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = inNewNetwork()
	if holder.SysProcAttr == nil || holder.Start() != nil {
		return errNoNamespaces
	}
	host.namespace = holder.Process
	l.onClose(func() {
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})
	return nil
}

// FreeAddress is one that no other lab has on this machine's own loopback.
func (l *Lab) FreeAddress() string { return l.nextAddress() }

// Admit lets a host reach this one's sshd at an address. With a nil host it is
// the test's own network that may, at a FreeAddress.
func (h *Host) Admit(t testing.TB, from *Host, address string) {
	t.Helper()
	h.AdmitPort(t, from, address, h.lab.Port)
}

// AdmitPort is Admit for any port that this host listens on at its own address.
func (h *Host) AdmitPort(t testing.TB, from *Host, address string, port int) {
	t.Helper()
	if from == nil {
		from = &Host{lab: h.lab}
	}
	_, err := h.admit(from, net.JoinHostPort(address, strconv.Itoa(port)), port)
	Must(t, err)
}

// admit listens at an endpoint in the other host's network, relays to a port of
// this one, and returns the endpoint.
func (h *Host) admit(from *Host, endpoint string, port int) (string, error) {
	listener, err := from.Listen(endpoint)
	if err != nil {
		return "", err
	}
	go serveEach(listener, func(client net.Conn) {
		var server net.Conn
		err := h.inNetwork(func() (err error) {
			server, err = net.Dial("tcp", net.JoinHostPort(h.Address, strconv.Itoa(port)))
			return err
		})
		if err == nil {
			relay(client, server, func() {})
		}
	})
	return listener.Addr().String(), nil
}

// relayScript joins its standard input and output to a TCP port.
const relayScript = `import os,select,socket,sys
s=socket.create_connection((sys.argv[1],int(sys.argv[2])))
while True:
 for r in select.select([0,s],[],[])[0]:
  d=os.read(0,65536) if r==0 else s.recv(65536)
  if not d: sys.exit()
  s.sendall(d) if r==0 else sys.stdout.buffer.write(d) and sys.stdout.flush()`

// Tunnel is shell text that becomes a process whose standard input and output
// lead to the sshd of a host that is Apart. It stands in for a vendor's command.
func (h *Host) Tunnel() string {
	return fmt.Sprintf("exec nsenter --net=%s /usr/bin/python3 -IS -c '%s' %s %d", h.namespacePath(), relayScript, h.Address, h.lab.Port)
}
