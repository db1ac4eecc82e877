package lab

import (
	"errors"
	"fmt"
	"strings"
)

var errNoNamespaces = errors.New("an isolated lab needs root on Linux, and iproute2")

// isolate gives each host a network namespace, joined by a bridge in the
// bastion's. The addresses stay in 127/8, so a client that wrongly dials a node
// directly is refused by its own loopback and no packet leaves the machine.
func (l *Lab) isolate() error {
	ip, err := FindProgram("ip")
	if err != nil {
		return errNoNamespaces
	}
	for _, host := range l.Hosts() {
		if err := l.giveNamespace(host); err != nil {
			return err
		}
	}
	bridge := []string{"link add eth0 type bridge"}
	for _, node := range l.Nodes {
		bridge = append(bridge,
			fmt.Sprintf("link add %s type veth peer name eth0 netns %d", node.Name, node.namespace.Pid),
			fmt.Sprintf("link set %s master eth0 up", node.Name))
	}
	for _, host := range l.Hosts() {
		commands := []string{
			"link set lo up", "address del 127.0.0.1/8 dev lo", "address add 127.0.0.1/32 dev lo",
			"address add " + host.Address + "/16 dev eth0 scope global", "link set eth0 up",
		}
		if host == l.Bastion {
			commands = append(bridge, commands...)
		}
		setup := host.Command("sh", "-c", `echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet && "$0" -batch -`, ip)
		setup.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
		if output, err := setup.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: the network of %s: %s", errNoNamespaces, host.Name, output)
		}
	}
	// The one way in.
	_, err = l.newLink(l.Bastion.Address, l.Bastion)
	return err
}

func (h *Host) namespacePath() string { return fmt.Sprintf("/proc/%d/ns/net", h.namespace.Pid) }
