package inventory

import (
	"slices"
	"strings"
)

// VarFiles are the variables of group_vars and host_vars folders, by group and
// by host name. A value that only Ansible can read, such as a vaulted one, is nil.
type VarFiles struct{ Groups, Hosts map[string]Vars }

// Setting is the value of a variable that wins for a host, and where it is set.
type Setting struct {
	Value any
	// Group is empty for a variable of the host's own.
	Group string
	// InFile is set for a variable from VarFiles.
	InFile bool
}

// Resolver gives hosts' variables as Ansible sees them. From the weakest, they
// come from the inventory's groups, group_vars, the host itself and host_vars.
//
// It is cheap to make and safe for concurrent use. Make another when groups or
// their variables change.
type Resolver struct {
	inv   *Inventory
	files VarFiles
	// layers are the groups that have variables, the weakest first.
	layers []layer
	// inherited indexes the groups' ansible_* variables, which are asked of every host.
	inherited map[string]*inheritance
}

// layer is the variables that one group has in the inventory, or in its files.
type layer struct {
	group  *Group
	vars   Vars
	inFile bool
}

// inheritance is what the groups say of one variable.
type inheritance struct {
	byHost map[string]*Setting
	// otherwise is from All, and may be nil.
	otherwise *Setting
}

// NewResolver makes the resolver of an inventory, which may have no files.
func NewResolver(inv *Inventory, files VarFiles) *Resolver {
	r := &Resolver{inv: inv, files: files, inherited: map[string]*inheritance{}}
	ranked := inv.RankedGroups()
	for _, group := range ranked {
		r.addLayer(layer{group: group.Group, vars: group.Vars})
	}
	for _, group := range ranked {
		r.addLayer(layer{group: group.Group, vars: files.Groups[group.Name], inFile: true})
	}
	return r
}

func (r *Resolver) addLayer(l layer) {
	if len(l.vars) == 0 {
		return
	}
	r.layers = append(r.layers, l)
	for name, value := range l.vars {
		if !strings.HasPrefix(name, "ansible_") {
			continue
		}
		setting := &Setting{Value: value, Group: l.group.Name, InFile: l.inFile}
		if l.group.Name == All {
			// Every layer so far is weaker.
			r.inherited[name] = &inheritance{byHost: map[string]*Setting{}, otherwise: setting}
			continue
		}
		if r.inherited[name] == nil {
			r.inherited[name] = &inheritance{byHost: map[string]*Setting{}}
		}
		for _, host := range r.inv.memberNames(l.group) {
			r.inherited[name].byHost[host] = setting
		}
	}
}

// Setting returns one variable of a host. It is quick for the ansible_* ones.
func (r *Resolver) Setting(host *Host, name string) (setting Setting, isSet bool) {
	if value, isSet := r.files.Hosts[host.Name][name]; isSet {
		return Setting{Value: value, InFile: true}, true
	}
	if value, isSet := host.Vars[name]; isSet {
		return Setting{Value: value}, true
	}
	if name == "ansible_host" && host.Address != "" {
		return Setting{Value: host.Address}, true
	}
	if !strings.HasPrefix(name, "ansible_") {
		setting, isSet = r.Settings(host)[name]
		return setting, isSet
	}
	inherited := r.inherited[name]
	if inherited == nil {
		return Setting{}, false
	}
	if own := inherited.byHost[host.Name]; own != nil {
		return *own, true
	}
	if inherited.otherwise != nil {
		return *inherited.otherwise, true
	}
	return Setting{}, false
}

// Settings returns all the variables of a host, except the ansible_host that
// Host.Address stands for. It scans the groups, so it is for one host at a time.
func (r *Resolver) Settings(host *Host) map[string]Setting {
	settings := map[string]Setting{}
	lay := func(vars Vars, group string, inFile bool) {
		for name, value := range vars {
			settings[name] = Setting{Value: value, Group: group, InFile: inFile}
		}
	}
	for _, l := range r.layers {
		if l.group.Name == All || slices.Contains(r.inv.memberNames(l.group), host.Name) {
			lay(l.vars, l.group.Name, l.inFile)
		}
	}
	if host.Address != "" {
		delete(settings, "ansible_host")
	}
	lay(host.Vars, "", false)
	lay(r.files.Hosts[host.Name], "", true)
	return settings
}
