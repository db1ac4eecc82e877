package compare

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/test/lab"
)

// ours is what ansible-inventory lists of the inventory that built gives.
const ours = `{
	"all": {"children": ["ungrouped", "app", "nodes"]},
	"app": {"children": ["web"]},
	"web": {"hosts": ["a", "b"]},
	"ungrouped": {"hosts": ["c"]},
	"_meta": {"hostvars": {
		"a": {"ansible_host": "10.0.0.1", "port": 80, "t": "{{ x }}", "deep": {"k": [1, "2"]}, "none": null},
		"b": {"ansible_host": "10.0.0.2"},
		"c": {"ansible_host": "c"}
	}}
}`

func built() *Built {
	result := &rules.Result{Inventory: &inventory.Inventory{}}
	for _, host := range []*inventory.Host{{Name: "a", Address: "10.0.0.1", PublicIP: "192.0.2.1"}, {Name: "b", Address: "10.0.0.2"}, {Name: "c", Address: "c"}} {
		result.Inventory.Hosts = append(result.Inventory.Hosts, host)
		result.Machines = append(result.Machines, &rules.Machine{Host: host})
	}
	return &Built{Result: result}
}

func weighEdited(t *testing.T, ignore Ignore, edits ...string) *outcome {
	t.Helper()
	if !strings.Contains(ours, edits[0]) {
		t.Fatalf("%q is not in the listing", edits[0])
	}
	today, err := parseListing([]byte(strings.NewReplacer(edits...).Replace(ours)))
	lab.Must(t, err)
	muster, err := parseListing([]byte(ours))
	lab.Must(t, err)
	c := &comparison{Input: Input{Ignore: ignore}, secrecy: newSecrecy(built())}
	return c.weigh(built(), today, muster)
}

func summary(differences []Difference) string {
	var parts []string
	for _, d := range differences {
		parts = append(parts, fmt.Sprint(d.Kind, " ", d.Name))
	}
	return strings.Join(slices.Compact(parts), ", ")
}

func TestEveryChangeThatAPlayCouldSeeIsADifference(t *testing.T) {
	for name, c := range map[string]struct {
		edits []string
		want  string
	}{
		"one more host":            {[]string{`["c"]`, `["c", "d"]`}, "host d"},
		"one host fewer":           {[]string{`["c"]`, `[]`, ",\n\t\t" + `"c": {"ansible_host": "c"}`, ""}, "host c"},
		"another name":             {[]string{`"b"`, `"z"`}, "host z"},
		"swapped machines":         {[]string{"10.0.0.1", "10.0.0.2", "10.0.0.2", "10.0.0.1"}, "host a, host b, order app, order web, variable deep, variable none, variable port, variable t"},
		"the other address":        {[]string{"10.0.0.1", "192.0.2.1"}, "variable ansible_host"},
		"an unknown address":       {[]string{"10.0.0.2", "10.9.9.9"}, "variable ansible_host"},
		"no address":               {[]string{`"ansible_host": "10.0.0.2"`, ``}, "variable ansible_host"},
		"the older spelling":       {[]string{`"ansible_host": "c"`, `"ansible_host": "c", "ansible_ssh_host": "d"`}, "variable ansible_ssh_host"},
		"one more member":          {[]string{`["a", "b"]`, `["a", "b", "c"]`}, "members app, members web"},
		"another order":            {[]string{`["a", "b"]`, `["b", "a"]`}, "order app, order web"},
		"no parent":                {[]string{`"app": {"children": ["web"]},`, ``}, "members app"},
		"a renamed group":          {[]string{`"web"`, `"www"`}, "group www, group web"},
		"an empty group":           {[]string{`"nodes"`, `"nodes", "spare"`}, "group spare"},
		"a number as text":         {[]string{`80`, `"80"`}, "variable port"},
		"a fraction":               {[]string{`80`, `80.0`}, "variable port"},
		"a template as text":       {[]string{`"{{ x }}"`, `{"__ansible_unsafe": "{{ x }}"}`}, "variable t"},
		"deep in a value":          {[]string{`[1, "2"]`, `["2", 1]`}, "variable deep"},
		"unset for null":           {[]string{`, "none": null`, ``}, "variable none"},
		"an encrypted value":       {[]string{`80`, `{"__ansible_vault": "80"}`}, "variable port"},
		"only muster's empty":      {[]string{`, "nodes"`, ``}, ""},
		"the name for an address":  {[]string{`"ansible_host": "c"`, ``}, ""},
		"unsafe without templates": {[]string{`"2"`, `{"__ansible_unsafe": "2"}`}, ""},
	} {
		if got := summary(weighEdited(t, Ignore{}, c.edits...).differences); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatIsIgnoredIsStillReported(t *testing.T) {
	o := weighEdited(t, Ignore{Variables: []string{"p*"}, Groups: []string{"spa?e"}, Order: true},
		`80`, `81`, `["a", "b"]`, `["b", "a"]`, `"nodes"`, `"spare"`, `null`, `1`)
	if got := summary(o.differences); got != "variable none" {
		t.Errorf("the differences are %q", got)
	}
	if got := summary(o.ignored); got != "order app, group spare, order web, variable port" {
		t.Errorf("the ignored ones are %q", got)
	}
}

func TestSecretsAreHidden(t *testing.T) {
	s := newSecrecy(built())
	s.add("greeting", map[string]any{"inner": "from-a-vault"})
	type object = map[string]any
	for want, variables := range map[bool]object{
		true: {
			"ansible_ssh_pass": "x", "dbPassword": json.Number("1234"), "api_token": "x", "license_key": "x", "vault_x": "x", "client_token": "x",
			"rootpass": "x", "PGPASSWORD": "x", "greeting": "hi", "copy": "a from-a-vault b", "url": "https://me:pw@example.test/",
			"users": []any{object{"name": "a", "password": "x"}}, "options": "-v --password=x", "pem": "-----BEGIN PRIVATE KEY-----",
			"ansible_ssh_common_args": `-o ProxyCommand="sshpass -p x ssh gate"`, "flags": "--db-password x", "conn": "root:x@tcp(db:3306)/shop",
			"tailscale_authkey": "x", "wg_privkey": "x", "header": "Authorization: Bearer x",
			"inline": vaulted("x"), "db_pass": inventory.Jinja("{{ 'x' | password_hash }}"),
		},
		false: {
			"ansible_ssh_private_key_file": "~/.ssh/id", "key_name": "ops", "ssh_public_key": "ssh-ed25519 AAAA", "use_password": true,
			"db_password": inventory.Jinja("{{ vault_db_password }}"), "metadata": object{"http_tokens": "optional"}, "bypass_cache": "yes",
			"ansible_ssh_common_args": "-o PasswordAuthentication=no -o ProxyJump=me@gate:22", "site": "https://example.test/a",
			"ansible_ssh_extra_args": "-J me@gate:22,me@inner:22", "flags": "--password-file x --token-ttl 1", "remote": "git@example.test:a/b.git",
		},
	} {
		for name, value := range variables {
			if s.hides(name, value, nil) != want {
				t.Errorf("%s = %v: hidden is not %t", name, value, want)
			}
		}
	}
}

func TestAKnownSecretIsHiddenHoweverItIsQuoted(t *testing.T) {
	s := newSecrecy(built())
	s.addText(`it's p@ss\word`)
	s.addText("[web]\n10.0.0.12\n")
	for value, want := range map[string]bool{
		`it's p@ss\word`:            true,
		`'it\'s p@ss\\word'`:        true,
		`db/it%27s%20p%40ss%5Cword`: true,
		"# hosts\n[web]\n10.0.0.12": true,
		"10.0.0.12":                 false,
	} {
		if s.hides("note", value, nil) != want {
			t.Errorf("%s: hidden is not %t", value, want)
		}
	}
}

func TestALoginInTheOpenIsNoSecretOfTheState(t *testing.T) {
	s := newSecrecy(built())
	s.addText("admin")
	s.addText("sesame")
	s.learnLogins(&listing{vars: map[string]inventory.Vars{"a": {"ansible_user": "admin"}}})
	for _, c := range []struct {
		name, value string
		want        bool
	}{
		{"ansible_user", "admin", false},
		{"ansible_ssh_common_args", "-o ProxyJump=admin@gate", false},
		{"ansible_ssh_common_args", "-o ProxyJump=admin@gate -o SetEnv=A=sesame", true},
		// The password may be the same word.
		{"ansible_password", "admin", true},
		{"first_login", "admin", true},
	} {
		if s.hides(c.name, c.value, nil) != c.want {
			t.Errorf("%s = %s: hidden is not %t", c.name, c.value, c.want)
		}
	}
	s.add("ansible_user", "admin")
	if !s.hides("ansible_user", "admin", nil) {
		t.Error("a login from a vault is shown")
	}
}

func TestALineThatAnsibleQuotesShowsNoSecret(t *testing.T) {
	for _, message := range []string{
		"[WARNING]:  * Failed to parse hosts with ini plugin:\nhosts:2: Expected key=value host variable assignment,\ngot: horse\nERROR! Completely failed",
		"[WARNING]:  * Failed to parse hosts with ini plugin:\nhosts:2: Error parsing host definition 'a ansible_password=\"correct\nhorse': No closing quotation\nERROR! Completely failed",
	} {
		got := newSecrecy(built()).hideInMessages(message)
		lab.Contains(t, got, "hosts:2:", "\nERROR! Completely failed")
		if strings.Contains(got, "horse") {
			t.Errorf("the password is in %q", got)
		}
	}
}
