package ssh

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kevinburke/ssh_config"

	"github.com/muster/muster/inventory"
)

const (
	maxJumps    = 4
	maxIncludes = 8
)

// userConfig is ~/.ssh/config.
type userConfig struct {
	home   string
	parsed *ssh_config.Config
}

// login is a target with everything filled in.
type login struct {
	Target
	identityFiles, certificateFiles, knownHostsFiles []string
	identitiesOnly                                   bool
	// agentSocket is IdentityAgent: a path, "none" or empty.
	agentSocket  string
	jumps        []Target
	proxyCommand string
}

func (l login) endpoint() string { return net.JoinHostPort(l.Address, strconv.Itoa(l.Port)) }

// String names the machine in messages.
func (l login) String() string {
	if l.Name == "" || l.Name == l.Address {
		return inventory.Printable(l.endpoint())
	}
	return inventory.Printable(l.Name + " (" + l.endpoint() + ")")
}

// readUserConfig returns a usable, empty configuration with any error.
func readUserConfig(home string) (*userConfig, error) {
	config := &userConfig{home: home, parsed: &ssh_config.Config{}}
	path := filepath.Join(home, ".ssh", "config")
	parsed, err := ssh_config.DecodeBytes([]byte(config.flatten(path, "Host *\n", 0)))
	if err != nil {
		return config, fmt.Errorf("reading %s: %w", path, err)
	}
	config.parsed = parsed
	return config, nil
}

// flatten inlines Include, and turns each Match that the parser would refuse
// into a block that matches nothing, so that the rest of the file still counts.
func (c *userConfig) flatten(path, block string, depth int) string {
	content, _ := os.ReadFile(path)
	var flat strings.Builder
	for line := range strings.Lines(string(content) + "\n") {
		words := strings.Fields(strings.Replace(line, "=", " ", 1))
		if len(words) < 2 {
			continue
		}
		switch strings.ToLower(words[0]) {
		case "match":
			if criterion := strings.ToLower(words[1]); criterion == "all" {
				line = "Host *\n"
			} else if criterion == "host" && len(words) == 3 {
				line = "Host " + strings.ReplaceAll(words[2], ",", " ") + "\n"
			} else {
				line = "Host !*\n"
			}
			block = line
		case "host":
			block = line
		case "include":
			line = ""
			for _, pattern := range words[1:] {
				if pattern = c.expandHome(strings.Trim(pattern, `"`)); !filepath.IsAbs(pattern) {
					pattern = filepath.Join(c.home, ".ssh", pattern)
				}
				files, _ := filepath.Glob(pattern)
				for _, file := range files {
					if depth < maxIncludes {
						line += c.flatten(file, block, depth+1) + block
					}
				}
			}
		}
		flat.WriteString(line)
	}
	return flat.String()
}

func (c *userConfig) expandHome(path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		return filepath.Join(c.home, rest)
	}
	return path
}

// resolve looks the target up by its address, as Ansible's ssh does.
func (c *userConfig) resolve(target Target) (l login, err error) {
	all := func(key string) []string {
		values, _ := c.parsed.GetAll(target.Address, key)
		return values
	}
	first := func(key string) string { return cmp.Or(all(key)...) }

	l.Target = target
	l.Address = strings.ReplaceAll(cmp.Or(first("HostName"), "%h"), "%h", target.Address)
	if l.Port == 0 {
		if l.Port, err = strconv.Atoi(cmp.Or(first("Port"), "22")); err != nil {
			return l, fmt.Errorf("the Port for %s in ~/.ssh/config is not a number", inventory.Printable(target.Address))
		}
	}
	localUser := os.Getenv("USER")
	if me, err := user.Current(); err == nil {
		localUser = me.Username
	}
	l.User = cmp.Or(l.User, first("User"), localUser)
	l.Identity = cmp.Or(l.Identity, l.endpoint())
	if target.Address == "" {
		return l, fmt.Errorf("%s has no address", inventory.Printable(target.Name))
	}

	tokens := strings.NewReplacer("%%", "%", "%d", c.home, "%h", l.Address, "%n", target.Address,
		"%p", strconv.Itoa(l.Port), "%r", l.User, "%u", localUser)
	paths := func(values ...string) (expanded []string) {
		for _, value := range values {
			expanded = append(expanded, tokens.Replace(c.expandHome(os.ExpandEnv(strings.Trim(value, `"`)))))
		}
		return expanded
	}
	l.KeyFile, l.CertificateFile = c.expandHome(l.KeyFile), c.expandHome(l.CertificateFile)
	if l.identityFiles = paths(all("IdentityFile")...); l.identityFiles == nil {
		l.identityFiles = paths("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
	}
	l.certificateFiles = paths(all("CertificateFile")...)
	l.identitiesOnly = strings.EqualFold(first("IdentitiesOnly"), "yes")
	if socket := first("IdentityAgent"); socket != "SSH_AUTH_SOCK" {
		l.agentSocket = paths(socket)[0]
	}
	l.knownHostsFiles = paths(strings.Fields(cmp.Or(first("UserKnownHostsFile"), "~/.ssh/known_hosts") + " " +
		cmp.Or(first("GlobalKnownHostsFile"), "/etc/ssh/ssh_known_hosts"))...)

	if jumps := first("ProxyJump"); jumps != "" && jumps != "none" {
		l.jumps, err = parseJumps(jumps, target.Address)
	} else if command := first("ProxyCommand"); command != "" && command != "none" {
		// These come from a state, and the command goes to a shell.
		if word := target.Address + l.User; strings.Trim(word, plainCharacters) != "" || target.Address[0] == '-' || strings.HasPrefix(l.User, "-") {
			return l, fmt.Errorf("the address or user of %s is not safe to put in a ProxyCommand", l)
		}
		l.proxyCommand = tokens.Replace(command)
	}
	return l, err
}

const plainCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:@"

// parseJumps stops before the host itself, for `Host *` also matches the jump host.
func parseJumps(list, self string) ([]Target, error) {
	var hops []Target
	for hop := range strings.SplitSeq(list, ",") {
		parsed, err := url.Parse("ssh://" + strings.TrimPrefix(strings.TrimSpace(hop), "ssh://"))
		if err != nil {
			return nil, fmt.Errorf("ProxyJump %s in ~/.ssh/config is not [user@]host[:port]", hop)
		}
		port, _ := strconv.Atoi(parsed.Port())
		hops = append(hops, Target{Name: parsed.Hostname(), Address: parsed.Hostname(), Port: port, User: parsed.User.Username()})
	}
	if i := slices.IndexFunc(hops, func(hop Target) bool { return hop.Address == self }); i >= 0 {
		hops = hops[:i]
	}
	return hops, nil
}
