package ssh

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"

	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/inventory"
)

const (
	systemConfig     = "/etc/ssh/ssh_config"
	systemKnownHosts = "/etc/ssh/ssh_known_hosts"
)

// userConfig is ~/.ssh/config and the system's ssh_config. OpenSSH is asked
// what they mean, so that muster and Ansible's ssh cannot read them differently.
type userConfig struct {
	local   account
	files   []string
	outline outline

	mu sync.Mutex
	// answers has the first answer for each group of hosts that the files treat alike.
	answers map[question]func() (settings, error)
}

// account is the user who runs muster.
type account struct {
	name string
	// home is Options.Home. ssh itself takes passwdHome for ~.
	home, passwdHome string
}

// question stands for all the targets to which ssh would give one answer.
type question struct {
	defaultUser string
	defaultPort int
	group, user string
	port        int
}

func readUserConfig(home string) *userConfig {
	c := &userConfig{
		local:   account{name: os.Getenv("USER"), home: home},
		files:   []string{systemConfig},
		answers: map[question]func() (settings, error){},
	}
	if me, err := user.Current(); err == nil {
		c.local.name = me.Username
		c.local.passwdHome = me.HomeDir
	}
	if home != "" {
		c.files = []string{filepath.Join(home, ".ssh", "config"), systemConfig}
	}
	for _, file := range c.files {
		c.outline.read(file, home, 0)
	}
	return c
}

// resolve looks the target up by its address, as Ansible's ssh does. With an
// error, the login still has the defaults.
func (c *userConfig) resolve(ctx context.Context, target Target) (login, error) {
	found, err := c.lookUp(ctx, target)
	l := login{Target: target, givenAddress: target.Address, settings: found}
	l.Address = cmp.Or(found.hostName, target.Address)
	l.Port = cmp.Or(target.Port, found.port, target.DefaultPort, 22)
	l.User = cmp.Or(target.User, found.user, target.DefaultUser, c.local.name)
	l.HostKeyAlias = strings.ToLower(cmp.Or(target.HostKeyAlias, found.hostKeyAlias))
	l.KeyFile = homedir.ExpandIn(c.local.home, l.KeyFile)
	l.CertificateFile = homedir.ExpandIn(c.local.home, l.CertificateFile)

	if found.identityFiles == nil {
		found.identityFiles = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}
	}
	l.settings.identityFiles = l.expandPaths(found.identityFiles, c.local)
	l.settings.certificateFiles = l.expandPaths(found.certificateFiles, c.local)
	if found.knownHostsFiles == nil {
		l.settings.knownHostsFiles = []string{c.ownKnownHosts(), systemKnownHosts}
	}
	return l, err
}

func (c *userConfig) ownKnownHosts() string {
	return filepath.Join(c.local.home, ".ssh", "known_hosts")
}

// lookUp starts ssh once for each group of hosts that the files treat alike,
// and not at all if they set nothing that muster uses.
func (c *userConfig) lookUp(ctx context.Context, target Target) (settings, error) {
	switch {
	case target.Address == "":
		return settings{}, fmt.Errorf("%s has no address", inventory.Printable(target.Name))
	case !c.outline.matters:
		return settings{}, nil
	case !isPlain(target.Address) || strings.Contains(target.Address, "@"):
		// A `Match exec` would hand it to a shell.
		return settings{}, fmt.Errorf("the address %q of %s is not safe to look up in ~/.ssh/config", target.Address, inventory.Printable(target.Name))
	}
	if !isPlain(target.User) {
		target.User = ""
	}
	group, alike := c.outline.group(target.Address)
	if !alike {
		return c.askSSH(ctx, target)
	}
	asked := question{group: group, user: target.User, port: target.Port, defaultUser: target.DefaultUser, defaultPort: target.DefaultPort}
	c.mu.Lock()
	answer, known := c.answers[asked]
	if !known {
		answer = sync.OnceValues(func() (settings, error) { return c.askSSH(ctx, target) })
		c.answers[asked] = answer
	}
	c.mu.Unlock()
	found, err := answer()
	if known && err == nil && (found.hostName != "" || found.isOwnJump) {
		// That answer is about the other host in particular.
		return c.askSSH(ctx, target)
	}
	return found, err
}
