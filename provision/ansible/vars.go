package ansible

import (
	"fmt"
	"path"
	"strings"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// BecomePasswordVars are the extra variables that make a password win over a
// host's own. Each become plugin has a variable that it prefers to the common ones,
// wherever that was set.
func BecomePasswordVars(password string) inventory.Vars {
	vars := inventory.Vars{"ansible_become_password": password}
	for _, method := range strings.Fields("become sudo su runas doas dzdo ksu machinectl pbrun pfexec pmrun sesu enable") {
		vars["ansible_"+method+"_pass"] = password
	}
	return vars
}

// droppedVarsScript warns of group_vars and host_vars that lie beside the project's
// own inventory, unless muster's has some. Ansible reads only those beside the
// inventory in use and the playbook, so a play would pass with its roles' defaults.
func (p *Playbook) droppedVarsScript() string {
	if len(p.ownInventories) == 0 || ansiblecfg.NamesInventory(p.Args) {
		return ""
	}
	var sources []string
	for _, source := range p.ownInventories {
		sources = append(sources, provision.Quote(homedir.ExpandIn(p.Home, strings.ReplaceAll(source, "{{CWD}}", p.Dir))))
	}
	return fmt.Sprintf(`has_vars() { [ -d "$1/group_vars" ] || [ -d "$1/host_vars" ]; }
has_vars %s || for folder in %s; do
  [ -d "$folder" ] || folder=${folder%%/*}
  if has_vars "$folder" && ! [ "$folder" -ef %s ]; then
    printf 'muster: warning: the group_vars and host_vars in %%s are not read, since muster replaces the inventory that ansible.cfg names; set vars_dir in the inventory block\n' "$folder" >&2
  fi
done
`, provision.Quote(path.Dir(p.Inventory)), strings.Join(sources, " "), provision.Quote(path.Dir(resolve(p.Dir, p.Path))))
}
