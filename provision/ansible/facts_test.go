package ansible_test

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/ansible"
	"github.com/muster/muster/test/lab"
)

// rememberWho caches the run's name as a fact of each host that has none. Then it
// prints that of every host, also outside the limit.
const rememberWho = `
- {hosts: localhost, gather_facts: false, tasks: [add_host: {name: alias, ansible_connection: local}]}
- hosts: n1:n2:alias:localhost
  gather_facts: false
  tasks:
    - {set_fact: {who: "{{ run }}", cacheable: true}, when: ansible_facts.who is undefined}
- hosts: localhost
  gather_facts: false
  tasks:
    - debug: {msg: "{% for name in ['n1', 'n2', 'alias', 'localhost'] %}{{ name }}={{ hostvars[name].ansible_facts.who | default('none') }};{% endfor %}"}
`

// oneFileCache is a project's own plugin. Like MongoDB's, it has no prefix.
const oneFileCache = `
import json, os
from ansible.plugins.cache import BaseCacheModule
FILE = os.path.expanduser("~/facts.json")
class CacheModule(BaseCacheModule):
    def __init__(self, *args, **kwargs): self.all = json.load(open(FILE)) if os.path.exists(FILE) else {}
    def get(self, key): return self.all[key]
    def set(self, key, value):
        self.all[key] = value
        with open(FILE, "w") as file: json.dump(self.all, file)
    def keys(self): return list(self.all)
    def contains(self, key): return key in self.all
    def delete(self, key): del self.all[key]
    def flush(self): self.all.clear()
    def copy(self): return dict(self.all)
`

func TestFactsBelongToOneMachine(t *testing.T) {
	setups := map[string]struct {
		config string
		env    map[string]string
	}{
		"in ansible.cfg": {config: "fact_caching = jsonfile\nfact_caching_connection = facts\nfact_caching_prefix = own_"},
		"in the environment": {config: "fact_caching = memory\nfact_caching_connection = facts",
			env: map[string]string{"ANSIBLE_CACHE_PLUGIN": "ansible.builtin.jsonfile"}},
		"a plugin of the project's": {config: "fact_caching = one_file", env: map[string]string{"ANSIBLE_CACHE_PLUGINS": "lib/caches"}},
	}
	runs := []struct {
		name, scope, n1 string
		limit           []string
		want            string
	}{
		{"first", "dev", "i-1", nil, "n1=first;n2=first;alias=first;localhost=first;"},
		{"other workspace", "pro", "i-1", []string{"n1"}, "n1=other workspace;n2=none;alias=none;localhost=other workspace;"},
		{"replaced outside the limit", "dev", "i-3", []string{"n2"}, "n1=none;n2=first;alias=none;localhost=first;"},
		{"remove pass", "dev", "i-1", nil, "n1=first;n2=first;alias=first;localhost=first;"},
	}
	for version, prefix := range versions(t) {
		for name, setup := range setups {
			t.Run(version+"/"+name, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, prefix, rememberWho)
				r.write(t, "ansible.cfg", "[defaults]\n"+setup.config+"\n")
				r.write(t, "lib/caches/one_file.py", oneFileCache)
				maps.Copy(r.Env, setup.env)
				for _, run := range runs {
					// Runs share nothing but the cache, as two runners would.
					r.WorkDir = filepath.Join(r.Home, run.name)
					r.FactOwners = ansible.FactOwners{Scope: run.scope, Machines: map[string]string{"n1": run.n1, "n2": "i-2"}}
					r.Limit = run.limit
					r.ExtraVars = inventory.Vars{"run": run.name}
					_, err := r.run(t)
					lab.Must(t, err)
					lab.Contains(t, r.output.String(), run.want)
					if strings.Contains(r.output.String(), "WARNING") {
						t.Error("Ansible complains of muster's plugin or settings")
					}
				}
			})
		}
	}
}
