package desired

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
)

// stateLogins leaves to Ansible's settings the parts of a login that they set. It
// reads the ansible.cfg that Ansible would, and the one beside the configuration.
func stateLogins(p *config.Pipeline, inv *inventory.Inventory) route.StateLogins {
	if !slices.ContainsFunc(inv.Hosts, func(host *inventory.Host) bool { return host.Login != nil }) {
		return route.StateLogins{}
	}
	wanted := route.StateLogins{User: os.Getenv("ANSIBLE_REMOTE_USER") == "", Port: os.Getenv("ANSIBLE_REMOTE_PORT") == ""}
	home, _ := os.UserHomeDir()
	named := os.Getenv("ANSIBLE_CONFIG")
	places := []string{named, filepath.Join(cmp.Or(named, "."), ansiblecfg.Name), ansiblecfg.Name, filepath.Join(home, "."+ansiblecfg.Name), "/etc/ansible/ansible.cfg"}
	for _, candidates := range [][]string{places, {filepath.Join(p.Dir, ansiblecfg.Name)}} {
		for _, path := range candidates {
			if info, err := os.Stat(path); err != nil || info.IsDir() {
				continue
			}
			if cfg, err := ansiblecfg.Read(path); err == nil {
				wanted.User = wanted.User && cfg.Get("defaults", "remote_user") == ""
				wanted.Port = wanted.Port && cfg.Get("defaults", "remote_port") == ""
			}
			break
		}
	}
	return wanted
}
