package compare

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
)

const keyVariable = "ansible_ssh_private_key_file"

// settingsLogin gives the login of ansible.cfg and of the environment, by variable.
func (l *lister) settingsLogin(ctx context.Context) (map[string]string, error) {
	output, err := l.runBeside(ctx, "ansible-config", "dump", "--only-changed")
	if err != nil {
		return nil, fmt.Errorf("read Ansible's settings: %w", err)
	}
	variables := map[string]string{"DEFAULT_REMOTE_USER": "ansible_user", "DEFAULT_REMOTE_PORT": "ansible_port", "DEFAULT_PRIVATE_KEY_FILE": keyVariable}
	login := map[string]string{}
	// A line is SETTING(ORIGIN) = VALUE.
	for line := range strings.Lines(string(output)) {
		setting, _, _ := strings.Cut(line, "(")
		if _, value, found := strings.Cut(line, ") = "); found && variables[setting] != "" {
			login[variables[setting]] = strings.TrimSpace(value)
		}
	}
	return login, nil
}

// withoutSameLogin drops the hosts that have from the ssh block what they have from
// Ansible's settings today. muster's runs pass that block as settings too. A variable
// of the inventory's own is another matter, since it overrules a play's remote_user.
func (c *comparison) withoutSameLogin(o *outcome, found []Difference) (kept []Difference) {
	resolver := inventory.NewResolver(o.built.Inventory, inventory.VarFiles{})
	for _, d := range found {
		value, isLogin := o.built.Login[d.Name]
		if isLogin && d.Today == nil {
			d.Hosts = slices.DeleteFunc(d.Hosts, func(host string) bool {
				given := o.muster.vars[o.pairs.listed(host)][d.Name]
				// A host's key is written again in the longer spelling, so that it beats the block's.
				if own, isSet := o.today.variable(host, "ansible_private_key_file"); isSet && d.Name == keyVariable {
					return reflect.DeepEqual(given, own)
				}
				setting, _ := resolver.Setting(o.pairs.machines[host].Host, d.Name)
				return setting.Group == inventory.All && given == value && fmt.Sprint(value) == c.login[d.Name]
			})
		}
		if len(d.Hosts) > 0 {
			kept = append(kept, d)
		}
	}
	return kept
}
