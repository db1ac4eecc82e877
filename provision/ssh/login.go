package ssh

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/inventory"
)

// login is a target with everything filled in.
type login struct {
	Target
	// givenAddress is the address before the HostName of ~/.ssh/config.
	givenAddress string
	// settings have their paths expanded.
	settings settings
	// network is Route.network.
	network string
	// pinnedByAddress means that a pin with no network may be this machine's,
	// since the first release took the same route and recorded none.
	pinnedByAddress bool
}

func (l login) endpoint() string { return net.JoinHostPort(l.Address, strconv.Itoa(l.Port)) }

// String names the machine in messages.
func (l login) String() string {
	if l.Name == "" || l.Name == l.Address {
		return inventory.Printable(l.endpoint())
	}
	return inventory.Printable(l.Name + " (" + l.endpoint() + ")")
}

const plainCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:@"

// isPlain reports whether a word from a state means nothing to a shell, and is no option.
func isPlain(word string) bool {
	return strings.Trim(word, plainCharacters+"%") == "" && !strings.HasPrefix(word, "-")
}

// proxyTokens are the pairs of token and value that a ProxyCommand or ProxyJump may use.
func (l login) proxyTokens() []string {
	return []string{"%h", l.Address, "%k", cmp.Or(l.HostKeyAlias, l.givenAddress), "%n", l.givenAddress, "%p", strconv.Itoa(l.Port), "%r", l.User}
}

// expandProxy leaves %% as it is, so that the result is still a ProxyCommand.
func (l login) expandProxy(command string) (string, error) {
	tokens := l.proxyTokens()
	for i := 1; i < len(tokens); i += 2 {
		if !isPlain(tokens[i]) {
			return "", fmt.Errorf("the address or user of %s is not safe to put in a ProxyCommand", l)
		}
		tokens[i] = strings.ReplaceAll(tokens[i], "%", "%%")
	}
	return strings.NewReplacer(append(tokens, "%%", "%%")...).Replace(command), nil
}

// jumps are the hops of the ProxyJump, outermost first. They stop before the
// machine itself, for `Host *` also matches the jump host.
func (l login) jumps() ([]Target, error) {
	if l.settings.proxyJump == "" {
		return nil, nil
	}
	tokens := strings.NewReplacer(append(l.proxyTokens(), "%%", "%")...)
	var hops []Target
	for text := range strings.SplitSeq(l.settings.proxyJump, ",") {
		hop, err := parseHop(tokens.Replace(text))
		if err != nil {
			return nil, err
		}
		if hop.Address == l.givenAddress && cmp.Or(hop.Port, l.Port) == l.Port {
			break
		}
		hops = append(hops, hop)
	}
	return hops, nil
}

func parseHop(text string) (Target, error) {
	var hop Target
	host := strings.TrimPrefix(text, "ssh://")
	if at := strings.LastIndexByte(host, '@'); at >= 0 {
		hop.User = host[:at]
		host = host[at+1:]
	}
	if name, port, err := net.SplitHostPort(host); err == nil {
		host = name
		hop.Port, err = net.LookupPort("tcp", port)
		if err != nil {
			return hop, fmt.Errorf("ProxyJump %s in ~/.ssh/config is not [user@]host[:port]", inventory.Printable(text))
		}
	}
	hop.Address = strings.Trim(host, "[]")
	hop.Name = hop.Address
	return hop, nil
}

// expandPaths expands what ssh -G leaves for later: ~, variables and tokens.
func (l login) expandPaths(paths []string, local account) []string {
	tokens := append(l.proxyTokens(), "%%", "%", "%d", local.home, "%i", strconv.Itoa(os.Getuid()), "%u", local.name)
	if all := strings.Join(paths, " "); strings.Contains(all, "%") {
		var jump Target
		if hops, _ := l.jumps(); len(hops) > 0 {
			jump = hops[len(hops)-1]
		}
		hostname, _ := os.Hostname()
		short, _, _ := strings.Cut(hostname, ".")
		hash := sha1.Sum([]byte(hostname + l.Address + strconv.Itoa(l.Port) + l.User + jump.Address))
		tokens = append(tokens, "%C", fmt.Sprintf("%x", hash), "%j", jump.Address, "%L", short, "%l", hostname)
	}
	replacer := strings.NewReplacer(tokens...)
	var expanded []string
	for _, path := range paths {
		expanded = append(expanded, replacer.Replace(homedir.ExpandIn(local.home, os.ExpandEnv(path))))
	}
	return expanded
}
