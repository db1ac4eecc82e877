package ansible

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"path"
	"strings"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/provision"
)

//go:embed muster_facts.py
var factsPlugin string

// The files of muster's cache plugin, which knows the names of the other two.
const (
	factsPluginFile = "cache_plugins/muster_facts.py"
	factsStoreFile  = "cache_plugins/plugin.json"
	factsOwnersFile = "cache_plugins/owners.json"
)

// FactOwners says whose facts a playbook gathers. A host finds in the project's
// fact cache only what was stored under the same scope and for the same machine.
// So nothing has to be dropped when a machine is replaced, and it does not matter
// which run or which runner saw that happen.
type FactOwners struct {
	// Scope sets apart inventories that may use the same names.
	Scope string `json:"scope"`
	// Machines has, for each host's name, a text that changes with its machine.
	Machines map[string]string `json:"machines"`
}

// UpdateFactOwners replaces the FactOwners that Install wrote.
func (p *Playbook) UpdateFactOwners(ctx context.Context, ex provision.Executor) error {
	owners, err := json.Marshal(p.FactOwners)
	if err != nil {
		return err
	}
	return p.put(ctx, ex, factsOwnersFile, owners)
}

// factCache names the project's cache plugin. It is empty if facts do not outlive
// the process.
func (project *Project) factCache() string {
	cfg, err := ansiblecfg.Parse(project.configPath, project.config)
	if err != nil {
		// Playbook.config reports this.
		return ""
	}
	plugin := cmp.Or(project.variables["ANSIBLE_CACHE_PLUGIN"], cfg.Get("defaults", "fact_caching"))
	if strings.TrimPrefix(plugin, "ansible.builtin.") == "memory" {
		return ""
	}
	return plugin
}

// separateFacts puts muster's cache plugin in the place of the project's.
func (p *Playbook) separateFacts(cfg ansiblecfg.File, project *Project) {
	plugin := project.factCache()
	if plugin == "" {
		return
	}
	if folder := cfg.Get("defaults", "fact_caching_connection"); folder != "" && cachesInFiles(plugin) {
		cfg.Set("defaults", "fact_caching_connection", resolve(path.Dir(project.configPath), folder))
	}
	// Inventory plugins fall back on fact_caching, and what they keep is no facts.
	cfg.SetDefault("inventory", "cache_plugin", plugin)
	cfg.Set("defaults", "fact_caching", "muster_facts")
	others := p.searchPath(cfg, project, "cache_plugins")
	cfg.Set("defaults", "cache_plugins", path.Dir(p.file(factsPluginFile))+":"+others)
}

// addFactFiles adds what separateFacts refers to.
func (p *Playbook) addFactFiles(files map[string][]byte, project *Project) (err error) {
	plugin := project.factCache()
	if plugin == "" {
		return nil
	}
	files[factsPluginFile] = []byte(factsPlugin)
	files[factsStoreFile], err = json.Marshal(plugin)
	if err != nil {
		return err
	}
	files[factsOwnersFile], err = json.Marshal(p.FactOwners)
	return err
}

func cachesInFiles(plugin string) bool {
	name := plugin[strings.LastIndexByte(plugin, '.')+1:]
	return name == "jsonfile" || name == "yaml" || name == "pickle"
}
