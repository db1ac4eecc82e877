package rules_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/templates"
	"github.com/muster/muster/test/lab"
)

const ownHosts = "[app]\nb ansible_host=10.0.3.2 size=2\na ansible_host=10.0.3.1 ansible_user=admin\n"

func dataSource(kind, name string, attributes object) object {
	source := resource(kind, name, attributes)
	source["mode"] = "data"
	return source
}

func holding(others ...object) [][]byte { return states(stateOf(fleet()[1:], nil, others...)) }

func TestAnInventoryInAResourceIsMentionedAndUsedWhenNamed(t *testing.T) {
	for address, c := range map[string]struct {
		holder    object
		sensitive bool
	}{
		"local_file.hosts":           {holder: resource("local_file", "hosts", object{"content": ownHosts, "filename": "hosts.ini"})},
		"local_file.encoded":         {holder: resource("local_file", "encoded", object{"content_base64": base64.StdEncoding.EncodeToString([]byte(ownHosts))})},
		"local_file.old":             {holder: resource("local_file", "old", object{"content": nil, "sensitive_content": ownHosts}), sensitive: true},
		"local_sensitive_file.hosts": {holder: resource("local_sensitive_file", "hosts", object{"content": ownHosts}), sensitive: true},
		"data.template_file.hosts":   {holder: dataSource("template_file", "hosts", object{"rendered": ownHosts})},
		"aws_s3_object.hosts":        {holder: resource("aws_s3_object", "hosts", object{"content": ownHosts})},
	} {
		t.Run(address, func(t *testing.T) {
			document := holding(c.holder, resource("local_file", "cfg", object{"content": "[defaults]\nforks = 5\n"}))
			plain, _ := rules.Decode(nil, t.TempDir(), templates.Env())
			snapshot, err := state.Read(bytes.NewReader(document[0]), plain.Keep().Merge(discover.KeepOffers()))
			lab.Must(t, err)
			unnamed, err := plain.Build(rules.Input{Sources: []rules.Source{{Snapshot: snapshot}}, Strict: true})
			lab.Must(t, err)
			if len(unnamed.Offers) != 1 || unnamed.Inventory.Group("app") != nil {
				t.Fatalf("want one offer that is not taken; got %v", unnamed.Offers)
			}
			lab.Contains(t, strings.Join(unnamed.Notes, "\n"), "--output "+address)

			offer := unnamed.Offers[0]
			named := []setup{{overrides: rules.Overrides{Output: offer.Name}}, {block: `output = "` + address + `"`}}
			// The test's state has no sensitive_attributes, which is all that an expression goes by.
			if !c.sensitive {
				named = append(named, setup{block: offer.Setting + " = " + offer.Expression}, setup{block: "output = " + offer.Expression})
			}
			for _, s := range named {
				s.states = document
				inv := s.build(t).Inventory
				wantGroups(t, inv, map[string]string{"all": "b a", "app": "b a"})
				equal(t, "a's machine", inv.Host("a").Incarnation, "i-10.0.3.1")
				equal(t, "a's user", inv.Host("a").Vars["ansible_user"], "admin")
				equal(t, "secrecy", inv.Host("b").Vars.HasSecrets(), c.sensitive)
			}
		})
	}
}

func TestFromTakesAnyTextOfTheState(t *testing.T) {
	outputs := object{"head": "[app]", "ips": []any{"10.0.3.1", "10.0.3.2"}, "secret": ownHosts, "none": "[app]\n"}
	for from, want := range map[string]string{
		`join("\n", concat([output.head], output.ips))`:             "10.0.3.1 10.0.3.2",
		`{ app = { hosts = { for ip in output.ips : ip => {} } } }`: "10.0.3.1 10.0.3.2",
		`output.secret`: "b a",
		`output.none`:   "",
	} {
		inv := setup{block: "from = " + from, states: states(stateOf(fleet()[1:], outputs))}.build(t).Inventory
		wantGroups(t, inv, map[string]string{"app": want})
		equal(t, from+" has secrets", inv.HasSecrets(), from == "output.secret")
	}
	const block = `from = resource["local_file.hosts"].content`
	file := resource("local_file", "hosts", object{"content": ownHosts})
	second := setup{block: block, states: states(stateOf(fleet()[1:3], nil), stateOf(fleet()[5:], nil, file))}.build(t).Inventory
	equal(t, "with two sources, the hosts", names(second.Hosts), "b a")
	equal(t, "a's machine", second.Host("a").Incarnation, "i-10.0.3.1")
	equal(t, "once all is destroyed, the hosts", names(setup{block: block, states: states(stateOf(nil, nil))}.build(t).Inventory.Hosts), "")
}

func TestAWrongFromIsNeverAnInventory(t *testing.T) {
	document := holding(
		resource("local_file", "hosts", object{"content": nil, "filename": "hosts.ini"}),
		resource("local_file", "many", object{"content": ownHosts}, object{"content": ownHosts}),
		resource("local_sensitive_file", "bad", object{"content": "[app]\na hunter2\n"}),
	)
	for block, want := range map[string]string{
		`from = "hosts.ini"`:                           "For a file, use base",
		`from = resource["local_file.hosts"].filename`: "one line that is no inventory",
		`from = resource["local_file.hosts"].content`:  "is null",
		`from = resource["local_file.gone"].content`:   `no resource "local_file.gone"`,
		`from = group.nodes[0].name`:                   "can use only",
		"from = output.a\noutput = \"b\"":              "Keep one",
		"from = output.a\nonly_declared = true":        "Keep one",
		`output = "local_file.hosts"`:                  "has no text",
		`output = "local_file.many"`:                   "'local_file.many[0]'",
		`output = "local_sensitive_file.bad"`:          "it is sensitive",
	} {
		if message := (setup{block: block, states: document}).fails(t, want); strings.Contains(message, "hunter2") {
			t.Errorf("the error shows the secret: %s", message)
		}
	}
}

func TestJinjaInTheStateIsTextUnlessTrusted(t *testing.T) {
	const first = "{{ groups.app[0] }}"
	yaml := "app:\n  hosts:\n    a: {first: '" + first + "', kept: !unsafe '{{ x }}'}\n"
	for name, document := range map[string][]byte{
		"an output":       stateOf(nil, object{"inventory": yaml}),
		"an ansible_host": stateOf(nil, nil, resource("ansible_host", "a", object{"name": "a", "variables": object{"first": first}})),
	} {
		for block, want := range map[string]any{"": first, "trust_jinja = false": first, "trust_jinja = true": inventory.Jinja(first)} {
			result := setup{block: block, states: states(document)}.build(t)
			vars := result.Inventory.Host("a").Vars
			equal(t, name+" with "+block, vars["first"], want)
			if kept, has := vars["kept"]; has {
				equal(t, "what is marked unsafe", kept, "{{ x }}")
			}
			equal(t, name+" warns with "+block, strings.Contains(strings.Join(result.Warnings, "\n"), "in first; set trust_jinja"), block == "")
		}
	}
	address := states(stateOf(nil, object{"inventory": "[app]\na ansible_host='{{ ip }}' ip=10.0.0.1\n"}))
	setup{states: address}.fails(t, "set trust_jinja = true")
	equal(t, "the address", setup{block: "trust_jinja = true", states: address}.build(t).Inventory.Host("a").Vars["ansible_host"], inventory.Jinja("{{ ip }}"))
}

func TestOnlyDeclaredListsNothingElse(t *testing.T) {
	source := dataSource("ansible_inventory", "i", object{
		"json": `{"app": {"vars": {"token": "t0ken", "size": "2"}, "children": {"web-servers": {"children": {},
			"hosts": {"w1": {"ansible_host": "10.0.3.1", "ansible_port": 2222, "ansible_password": "pw"}, "x": {}, "y": {}}}}}}`,
		"group": []any{object{"name": "app", "vars": object{"token": "t0ken", "size": "2"}}},
	})
	step := func(kind string, value any) object { return object{"type": kind, "value": value} }
	source["instances"].([]any)[0].(object)["sensitive_attributes"] = []any{
		[]any{step("get_attr", "json")},
		[]any{step("get_attr", "group"), step("index", step("number", 0)), step("get_attr", "vars"), step("index", step("string", "token"))},
	}
	document := states(stateOf(fleet(), object{"ips": []any{"10.9.9.9"}}, source, resource("ansible_host", "m", object{"name": "m1", "groups": []any{"db"}})))

	equal(t, "by default, the group app", setup{states: document}.build(t).Inventory.Group("app"), (*inventory.Group)(nil))
	inv := setup{block: "only_declared = true", states: document}.build(t).Inventory
	wantGroups(t, inv, map[string]string{"all": "m1 w1 x y", "app": "w1 x y", "web-servers": "w1 x y", "db": "m1"})
	equal(t, "the number of groups", len(inv.Groups), 3)
	equal(t, "w1's machine", inv.Host("w1").Incarnation, "i-10.0.3.1")
	equal(t, "w1's variables", inv.Host("w1").Vars, inventory.Vars{"ansible_port": json.Number("2222"), "ansible_password": inventory.Secret{Value: "pw"}})
	equal(t, "app's variables", inv.Group("app").Vars, inventory.Vars{"token": inventory.Secret{Value: "t0ken"}, "size": "2"})
	if inv.Host("x").Identity() == inv.Host("y").Identity() {
		t.Error("two hosts of one data source have one identity")
	}
	gated := setup{block: "only_declared = true", states: document, input: rules.Input{Bastion: true}}.build(t).Inventory
	wantGroups(t, gated, map[string]string{"bastions": "gate"})
}

func TestATemplateOfTerraformsKeepsJinjaAndSecretsApart(t *testing.T) {
	outputs := object{"lines": "a ansible_host=10.0.3.1 note='{{ 1 }}'\nb", "password": "p{{w", "secret": "hush", "master_hosts": "own"}
	const text = "[app]\n${lines}\n${master_hosts}\n[app:vars]\nfirst={{ groups.app[0] }}\npassword=${password}\nenv=${workspace}\n"
	result := template(text, outputs).build(t)
	inv := result.Inventory
	wantGroups(t, inv, map[string]string{"app": "a b own"})
	equal(t, "a's machine", inv.Host("a").Incarnation, "i-10.0.3.1")
	equal(t, "a's note", inv.Host("a").Vars["note"], "{{ 1 }}")
	equal(t, "the variables", inv.Group("app").Vars, inventory.Vars{"first": inventory.Jinja("{{ groups.app[0] }}"), "password": "p{{w", "env": "default"})
	lab.Contains(t, strings.Join(result.Warnings, "\n"), "in note, password; set trust_jinja")

	trusting := template(text, outputs)
	trusting.block += "\ntrust_jinja = true"
	equal(t, "a trusted note", trusting.build(t).Inventory.Host("a").Vars["note"], inventory.Jinja("{{ 1 }}"))

	secret := template("a ansible_user=me p=${secret}", outputs).build(t).Inventory.Host("a").Vars
	equal(t, "with a secret, the variables", secret, inventory.Vars{"ansible_user": "me", "p": inventory.Secret{Value: "hush"}})
	if message := template("a ${secret}", outputs).fails(t, "it is sensitive"); strings.Contains(message, "hush") {
		t.Errorf("the error shows the secret: %s", message)
	}
	// Beside muster's variables, its own are data like any other.
	template("[app]\n${lines}\n${group.nodes[0].name}", outputs).fails(t, "A value cannot add lines")
	setup{block: "template_vars = {}"}.fails(t, "none is named")
}

func TestABaseMayBeAFolderOrText(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"10-hosts.ini":       "[old]\nlegacy ansible_host=10.9.0.1 size=1\nn1\n",
		"20/more.yml":        "new:\n  hosts:\n    legacy: {size: 2}\n",
		"30-parents":         "[both:children]\nold\nnew\n",
		"README.md":          "Not an inventory: a b c",
		".hidden":            "a b c",
		"hosts.ini~":         "a b c",
		"group_vars/old.yml": "a: b",
	} {
		lab.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		lab.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	block := `base = "` + dir + `"`
	inv := setup{block: block}.build(t).Inventory
	wantGroups(t, inv, map[string]string{"both": "legacy n1", "new": "legacy"})
	equal(t, "the later file's variable", inv.Host("legacy").Vars["size"], json.Number("2"))
	decoded, _ := rules.Decode(body(t, block), dir, templates.Env())
	equal(t, "vars_dir", decoded.VarsDir, dir)
	lab.Contains(t, strings.Join(setup{block: block + "\nvars_dir = \".\""}.build(t).Warnings, "\n"), "are not read, since vars_dir is")

	lab.Must(t, os.WriteFile(filepath.Join(dir, "script"), []byte("#!/bin/sh\nlist\n"), 0o700))
	setup{block: block}.fails(t, "script is a program")

	text := setup{block: "base = <<-END\n  [old]\n  legacy ansible_host=10.9.0.1\nEND\n"}.build(t).Inventory
	wantGroups(t, text, map[string]string{"old": "legacy"})
	setup{block: `base = "a p=${env("HOME")}\n"`}.fails(t, "sensitive")
}

func TestOrderPutsHostsFirstButAfterThoseApplied(t *testing.T) {
	const block = `group "masters" { order = ["gone", "m3", "m2"] }`
	wantGroups(t, setup{block: block}.build(t).Inventory, map[string]string{"masters": "m3 m2 m1"})
	applied := setup{states: states(stateOf(fleet()[:4], nil))}.build(t).Inventory
	wantGroups(t, setup{block: block, input: rules.Input{Applied: applied}}.build(t).Inventory, map[string]string{"masters": "m1 m2 m3"})
}

func TestAnOutputGivesAnAddressWithItsPort(t *testing.T) {
	outputs := object{
		"worker_ssh": []any{"203.0.113.1:2202", "[2001:db8::1]:2203"}, "db_address": "10.0.0.9:5432",
		"vms": object{"a": object{"address": "203.0.113.1:2204"}},
	}
	sockets := func(s setup) (found []string) {
		inv := s.build(t).Inventory
		for _, host := range inv.Hosts {
			found = append(found, inventory.NewResolver(inv, inventory.VarFiles{}).Connection(host).Endpoint(0)+" "+host.Incarnation)
		}
		return found
	}
	alone := states(stateOf(nil, outputs))
	equal(t, "unnamed", sockets(setup{states: alone}), []string{"203.0.113.1:2202 ", "[2001:db8::1]:2203 "})
	equal(t, "in the first edition", sockets(setup{states: alone, input: rules.Input{Edition: inventory.FirstEdition}}), []string(nil))
	// The machine that has the address only forwards the port.
	equal(t, "named", sockets(setup{block: `output = "vms"`, states: states(stateOf(fleet(), outputs))}), []string{"203.0.113.1:2204 ", "203.0.113.1:22 i-10.0.0.1"})
}
