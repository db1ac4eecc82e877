package ssh

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/inventory"
)

// askTimeout is generous, because a `Match exec` may log in somewhere.
const askTimeout = time.Minute

// noIdentity is listed after the operator's keys, which keeps ssh from listing its default ones.
const noIdentity = "/dev/null/none"

// settings are what muster uses of ssh's configuration for one host.
type settings struct {
	// hostName is empty if it is the address that was asked about.
	hostName, user, hostKeyAlias string
	port                         int

	identityFiles, certificateFiles, knownHostsFiles []string
	identitiesOnly                                   bool
	// agentSocket is IdentityAgent: a path, "none" or empty.
	agentSocket string

	proxyJump, proxyCommand string
	passesDescriptor        bool
	// isOwnJump means that the ProxyJump was dropped, because it named the host itself.
	isOwnJump bool
}

// askSSH runs ssh -G, which connects to nothing.
func (c *userConfig) askSSH(ctx context.Context, target Target) (settings, error) {
	output, err := c.runSSH(ctx, target)
	// ssh refuses to make a host its own jump host, which `Host *` easily does.
	isOwnJump := err != nil && strings.Contains(err.Error(), "jumphost loop")
	if isOwnJump {
		output, err = c.runSSH(ctx, target, "-o", "ProxyJump=none")
	}
	if err != nil {
		return settings{}, fmt.Errorf("asking ssh -G what ~/.ssh/config means: %w", err)
	}
	found := c.parseSettings(output)
	found.isOwnJump = isOwnJump
	if isSameHost(found.hostName, target.Address) {
		found.hostName = ""
	}
	return found, nil
}

func (c *userConfig) runSSH(ctx context.Context, target Target, options ...string) (string, error) {
	file, err := c.writeRootConfig(target)
	if err != nil {
		return "", err
	}
	defer os.Remove(file)
	options = append(options, "-G", "-T", "-F", file)
	if target.User != "" {
		options = append(options, "-l", target.User)
	}
	if target.Port != 0 {
		options = append(options, "-p", strconv.Itoa(target.Port))
	}
	ctx, stop := context.WithTimeout(ctx, askTimeout)
	defer stop()
	ssh := exec.CommandContext(ctx, "ssh", append(options, "--", target.Address)...)
	ssh.Env = append(os.Environ(), "HOME="+c.local.home)
	ssh.WaitDelay = time.Second
	output, err := ssh.Output()
	var refusal *exec.ExitError
	switch {
	case errors.Is(err, exec.ErrWaitDelay):
		// A `Match exec` has left something running, and the answer is whole.
		return string(output), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("ssh is not on the PATH: install OpenSSH's client")
	case errors.As(err, &refusal) && len(refusal.Stderr) > 0:
		return "", errors.New(inventory.Printable(strings.Join(strings.Fields(string(refusal.Stderr)), " ")))
	}
	return string(output), err
}

// writeRootConfig makes a file that includes the real ones, since ssh would not
// look for them in Options.Home.
func (c *userConfig) writeRootConfig(target Target) (string, error) {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	var text strings.Builder
	for _, name := range c.files {
		fmt.Fprintf(&text, "Include \"%s\"\n", quote(name))
	}
	fmt.Fprintf(&text, "IdentityFile %s\n", noIdentity)
	// ssh keeps the first value, so these yield to the user's files.
	if inventory.ValidUser(target.DefaultUser) {
		fmt.Fprintf(&text, "User %s\n", target.DefaultUser)
	}
	if target.DefaultPort != 0 {
		fmt.Fprintf(&text, "Port %d\n", target.DefaultPort)
	}
	file, err := os.CreateTemp("", "muster-ssh-config-")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text.String())
	if err := errors.Join(err, file.Close()); err != nil {
		os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}

// parseSettings reads the output of ssh -G. A keyword that is added here must
// be added to usedKeywords too.
func (c *userConfig) parseSettings(output string) settings {
	var s settings
	var userFiles, globalFiles []string
	for line := range strings.Lines(output) {
		keyword, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch keyword {
		case "hostname":
			s.hostName = value
		case "user":
			s.user = value
		case "port":
			s.port, _ = strconv.Atoi(value)
		case "hostkeyalias":
			s.hostKeyAlias = value
		case "identityfile":
			if value != noIdentity {
				s.identityFiles = append(s.identityFiles, value)
			}
		case "certificatefile":
			s.certificateFiles = append(s.certificateFiles, value)
		case "identitiesonly":
			s.identitiesOnly = value == "yes"
		case "identityagent":
			if value != "SSH_AUTH_SOCK" {
				s.agentSocket = c.inOwnHome(os.ExpandEnv(value))
			}
		case "userknownhostsfile":
			userFiles = c.splitPaths(value)
		case "globalknownhostsfile":
			globalFiles = c.splitPaths(value)
		case "proxyjump":
			s.proxyJump = value
		case "proxycommand":
			s.proxyCommand = value
		case "proxyusefdpass":
			s.passesDescriptor = value == "yes"
		}
	}
	s.knownHostsFiles = append(withoutSecond(userFiles, c.ownKnownHosts()), withoutSecond(globalFiles, systemKnownHosts)...)
	return s
}

// withoutSecond drops the obsolete known_hosts2 from ssh's default, which
// makes that the same as when ssh is not asked.
func withoutSecond(files []string, usual string) []string {
	if len(files) == 2 && files[0] == usual && files[1] == usual+"2" {
		return files[:1]
	}
	return files
}

// splitPaths reads a list that ssh joins with spaces, though a path may have some too.
func (c *userConfig) splitPaths(list string) []string {
	var paths []string
	for word := range strings.SplitSeq(list, " ") {
		if len(paths) == 0 || strings.HasPrefix(word, "/") || homedir.Starts(word) {
			paths = append(paths, word)
		} else {
			paths[len(paths)-1] += " " + word
		}
	}
	for i, path := range paths {
		paths[i] = c.inOwnHome(path)
	}
	return paths
}

// inOwnHome moves a path in ~/.ssh from the home that ssh has expanded to Options.Home.
func (c *userConfig) inOwnHome(path string) string {
	if rest, found := strings.CutPrefix(path, strings.TrimSuffix(c.local.passwdHome, "/")+"/.ssh/"); found {
		return filepath.Join(c.local.home, ".ssh", rest)
	}
	return homedir.ExpandIn(c.local.home, path)
}

// isSameHost allows for ssh's own spelling of names and addresses, which would change the keys of pins.
func isSameHost(a, b string) bool {
	first, errFirst := netip.ParseAddr(a)
	second, errSecond := netip.ParseAddr(b)
	return strings.EqualFold(a, b) || errFirst == nil && errSecond == nil && first == second
}
