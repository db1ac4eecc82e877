package route_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

type (
	host  = inventory.Host
	place = inventory.Place
)

// bastion has a public address that ends in the last letter of its name.
func bastion(name string, h host) *host {
	h.Roles = []string{inventory.Bastions}
	h.PublicIP = "192.0.2." + name[len(name)-1:]
	h.Address = h.PublicIP
	return node(name, h)
}

func inner(name string, h host) *host {
	h.Roles = []string{inventory.Bastions}
	h.Address = "10.0.0.9"
	return node(name, h)
}

func node(name string, h host) *host {
	h.Name = name
	h.Key = name
	h.Incarnation = "i-" + name
	if h.Address == "" {
		h.Address = "10.0.1.1"
	}
	if h.PublicIP == "" {
		h.PrivateIP = h.Address
	}
	return &h
}

func tableOf(t *testing.T, input route.Input, hosts ...*host) *route.Table {
	t.Helper()
	input.Inventory = &inventory.Inventory{Hosts: hosts}
	input.UseBastions = true
	table, err := route.New(input)
	lab.Must(t, err)
	return table
}

func TestWhichBastionAHostIsBehind(t *testing.T) {
	network := func(network, subnet string) host { return host{Place: &place{Network: network, Subnet: subnet}} }
	stored := func(source, state string) host { return host{Source: source, Place: &place{State: state}} }
	for name, c := range map[string]struct {
		first, second, node host
		want, why           string
	}{
		"source before network": {
			host{Source: "a", Place: &place{Network: "n"}}, host{Source: "b"}, host{Source: "b", Place: &place{Network: "n"}}, "via b2", "source",
		},
		"network":                         {network("n1", "s1"), network("n2", "s2"), network("n2", "s3"), "via b2", "network"},
		"subnet":                          {network("", "s1"), network("", "s2"), network("", "s2"), "via b2", "network"},
		"equals, the host's subnet first": {network("n", "s1"), network("n", "s2"), network("n", "s2"), "via b2 or b1", "equal"},
		"module": {
			host{Resource: `module.site["a.1"].aws_instance.b`}, host{Resource: `module.site["a.2"].module.net.aws_instance.b`},
			host{Resource: `module.site["a.2"].aws_instance.n`}, "via b2", "module",
		},
		"folder": {host{Place: &place{Folder: "f1"}}, host{Place: &place{Folder: "f2"}}, host{Place: &place{Folder: "f2"}}, "via b2", "folder"},
		"the states' folders": {
			stored("x", "s3://b/one/net/tfstate"), stored("y", "s3://b/two/net/tfstate"), stored("z", "s3://b/two/app/tfstate"), "via b2", "folder",
		},
		"environment tag": {
			host{Tags: map[string]string{"env": "a"}}, host{Tags: map[string]string{"env": "B"}}, host{Tags: map[string]string{"Environment": "b"}}, "via b2", "tag",
		},
		"environment name": {
			host{Resource: "output.live_bastion_ip"}, host{Resource: "output.test_bastion_ip"}, host{Resource: "output.test_api_private_ip"}, "via b2", "name",
		},
		"region": {host{Place: &place{Region: "r1"}}, host{Place: &place{Region: "r2"}}, host{Place: &place{Region: "r2"}}, "via b2", "region"},

		"nothing tells": {host{}, host{}, host{}, "via b1", "a guess"},
		"words of both": {
			host{Resource: "output.live_bastion"}, host{Resource: "output.test_bastion"}, host{Resource: "output.test_copy_of_live"}, "via b1", "a guess",
		},
		"a word that says nothing": {host{Resource: "output.bastion"}, host{Resource: "output.bastion_ip"}, host{Resource: "output.api_ip"}, "via b1", "a guess"},
		"another kind of store":    {stored("x", "s3://b/net/tfstate"), stored("y", "/srv/net/tfstate"), stored("z", "/srv/app/tfstate"), "via b1", "a guess"},
	} {
		target := node("n", c.node)
		table := tableOf(t, route.Input{}, bastion("b1", c.first), bastion("b2", c.second), target)
		if got := table.Route(target); got.String() != c.want || !strings.Contains(got.Why, c.why) {
			t.Errorf("%s: the route is %q from %q, want %q from %q", name, got, got.Why, c.want, c.why)
		}
		if guessed := c.why == "a guess"; guessed != (len(table.Warnings) == 1) {
			t.Errorf("%s: the warnings are %q", name, table.Warnings)
		} else if guessed {
			lab.Contains(t, table.Warnings[0], "b1, b2", "leads to n,", `via = ["b1"]`)
		}
	}
}

func rules(byHost map[string]*route.Rule) func(*host, bool) (*route.Rule, error) {
	return func(h *host, _ bool) (*route.Rule, error) {
		if rule, named := byHost[h.Name]; named {
			return rule, nil
		}
		return byHost["*"], nil
	}
}

func via(hops ...string) *route.Rule { return &route.Rule{Why: "a block", Via: hops} }

func TestTheOrderOfPrecedence(t *testing.T) {
	own := func(arguments any) host { return host{Vars: inventory.Vars{"ansible_ssh_common_args": arguments}} }
	named := &route.Gate{Address: "door.test"}
	for name, c := range map[string]struct {
		input route.Input
		node  host
		want  map[string]string
	}{
		"the state's bastion":            {want: map[string]string{"n": "via b1", "b1": "direct"}},
		"the bastion block's address":    {input: route.Input{Gate: named}, want: map[string]string{"n": "via door.test", "b1": "via door.test"}},
		"a variable before the address":  {input: route.Input{Gate: named}, node: own("-J a,b"), want: map[string]string{"n": "via a, then b"}},
		"a variable that names no proxy": {node: own("-o ProxyCommand=none"), want: map[string]string{"n": "direct"}},
		"a variable's command":           {node: own(`-C -o "proxycommand nc %h %p"`), want: map[string]string{"n": "command nc %h %p"}},
		"a command that jumps through the bastion": {
			input: route.Input{Gate: named}, node: own(`-o ProxyCommand="ssh -q -i key -W %h:%p ops@door.test"`), want: map[string]string{"n": "via door.test"},
		},
		"a command that jumps through another": {
			input: route.Input{Gate: named}, node: own(`-o ProxyCommand="ssh -W %h:%p x"`), want: map[string]string{"n": "command ssh -W %h:%p x"},
		},
		"a secret one":              {node: own(inventory.Secret{Value: "-oProxyCommand='x token'"}), want: map[string]string{"n": "command (sensitive)"}},
		"a block before a variable": {input: route.Input{Rule: rules(map[string]*route.Rule{"n": via()})}, node: own("-J a"), want: map[string]string{"n": "direct"}},
		"no jump host through itself": {
			input: route.Input{Rule: rules(map[string]*route.Rule{"*": via("b1", "other")})},
			want:  map[string]string{"n": "via b1, then other", "other": "via b1", "b1": "direct"},
		},
		"a jump host by the list that names it": {
			input: route.Input{Rule: rules(map[string]*route.Rule{"n": via("other", "b1")})},
			want:  map[string]string{"n": "via other, then b1", "other": "direct", "b1": "via other"},
		},
		"the outermost by its own block": {
			input: route.Input{Rule: rules(map[string]*route.Rule{"b1": {Command: []string{"door"}}})},
			want:  map[string]string{"n": "command door, then b1"},
		},
		"a circle": {
			input: route.Input{Rule: rules(map[string]*route.Rule{"b1": via("other"), "other": via("b1")})},
			want:  map[string]string{"n": "none: ", "other": "none: the routes go round in a circle"},
		},
	} {
		hosts := []*host{bastion("b1", host{}), node("other", host{Address: "10.0.1.2"}), node("n", c.node)}
		table := tableOf(t, c.input, hosts...)
		for _, h := range hosts {
			got := table.Route(h).String()
			if want, checked := c.want[h.Name]; checked && got != want && (!strings.HasPrefix(want, "none") || !strings.HasPrefix(got, want)) {
				t.Errorf("%s: the route to %s is %q, want %q", name, h.Name, got, want)
			}
		}
	}
}

func TestATemplatedProxyIsLeftToAnsibleAndSaidToBe(t *testing.T) {
	arguments := inventory.Jinja(`-o ProxyCommand="ssh -W %h:%p {{ gate }}"`)
	hosts := []*host{bastion("b1", host{}), node("n", host{Vars: inventory.Vars{"ansible_ssh_common_args": arguments}})}
	table := tableOf(t, route.Input{}, hosts...)
	lab.Contains(t, strings.Join(table.Caveats, ""), "of n, since it is a template", `"via b1"`)
	table.Write(&inventory.Inventory{Hosts: hosts}, route.Export{Routes: true})
	if got := hosts[1].Vars["ansible_ssh_common_args"]; got != arguments {
		t.Errorf("the variable became %v", got)
	}
}

func TestASiteWhoseBastionIsAwayIsNotEnteredThroughAnothers(t *testing.T) {
	target := node("n", host{Source: "b"})
	unaddressed := &host{Name: "b2", Key: "b2", Source: "b", Roles: []string{inventory.Bastions}}
	table := tableOf(t, route.Input{Unlisted: []*host{unaddressed}}, bastion("b1", host{Source: "a"}), target)
	if _, err := table.Login(target); err == nil || !strings.Contains(err.Error(), "b2: it has no address") {
		t.Errorf("with a bastion that has no address: %v", err)
	}

	stopped := inner("b2", host{Source: "b"})
	table = tableOf(t, route.Input{Stopped: map[*host]bool{stopped: true}}, bastion("b1", host{Source: "a"}), stopped, target)
	if got := table.Route(target).String(); got != "via b2" {
		t.Errorf("with a bastion that is stopped, the route is %q", got)
	}
}

func TestHostsThatHaveLeftTheState(t *testing.T) {
	live := node("live", host{Source: "a"})
	current := &inventory.Inventory{Hosts: []*host{bastion("b1", host{Source: "a"}), live}}
	gone := node("gone", host{Source: "b"})
	table := tableOf(t, route.Input{Current: current}, append(slices.Clone(current.Hosts), bastion("b2", host{Source: "b"}), gone)...)
	if table.Route(gone).String() != "via b2" || table.Route(live).String() != "via b1" || table.Way(gone) == table.Way(live) {
		t.Errorf("the routes are %q and %q", table.Route(gone), table.Route(live))
	}

	// A command that names the host leads to its replacement.
	replaced := node("live", host{Source: "a", Address: "10.0.1.7"})
	replaced.Incarnation = "i-old"
	table = tableOf(t, route.Input{Current: current, Rule: rules(map[string]*route.Rule{"live": {Command: []string{"door", "live"}}})}, replaced)
	if _, err := table.Login(replaced); err == nil {
		t.Error("a replaced machine may be dialled by its replacement's command")
	}
}

func TestMachinesThatOneWayLeadsTo(t *testing.T) {
	alias := node("alias", host{})
	alias.Incarnation = "i-n"
	stopped := node("stopped", host{})
	for name, c := range map[string]struct {
		other     *host
		input     route.Input
		ambiguous bool
	}{
		"another machine":              {other: node("other", host{}), ambiguous: true},
		"another name for the machine": {other: alias},
		"a stopped machine":            {other: stopped, input: route.Input{Stopped: map[*host]bool{stopped: true}}},
		"another port":                 {other: node("other", host{Vars: inventory.Vars{"ansible_port": "2222"}})},
		"the usual port, written out":  {other: node("other", host{Vars: inventory.Vars{"ansible_port": "22"}}), ambiguous: true},
		"the bastion by its address":   {other: node("other", host{}), input: route.Input{Rule: rules(map[string]*route.Rule{"other": via("192.0.2.1")})}, ambiguous: true},
		"another route":                {other: node("other", host{}), input: route.Input{Rule: rules(map[string]*route.Rule{"other": via("192.0.2.9")})}},
		"a command that names no host": {
			other: node("other", host{Address: "10.0.1.2"}), ambiguous: true,
			input: route.Input{Rule: rules(map[string]*route.Rule{"*": {Command: []string{"door"}}, "b1": via()})},
		},
	} {
		target := node("n", host{})
		table := tableOf(t, c.input, bastion("b1", host{}), target, c.other)
		_, err := table.Login(target)
		problem, _ := errors.AsType[*route.Error](err)
		if (problem != nil && problem.Ambiguous) != c.ambiguous || (len(table.Warnings) == 1) != (c.ambiguous || c.other == stopped) {
			t.Errorf("%s: got %v, and the warnings %q", name, err, table.Warnings)
		}
	}
}

func TestTunnels(t *testing.T) {
	google := "google_compute_instance"
	for _, c := range []struct {
		rule route.Rule
		host host
		want string
	}{
		{route.Rule{Tunnel: "aws-ssm"}, host{Type: "aws_instance", ID: "i-1", Zone: "us-west-2-lax-1a"},
			"command aws ssm start-session --target i-1 --document-name AWS-StartSSHSession --parameters portNumber=22 --region us-west-2"},
		{route.Rule{Tunnel: "aws-eice"}, host{Resource: "output.nodes", ID: "i-1", Vars: inventory.Vars{"ansible_port": "2222"}},
			"command aws ec2-instance-connect open-tunnel --instance-id i-1 --remote-port 2222"},
		{route.Rule{Tunnel: "gcp-iap"}, host{Type: google, ID: "projects/p/zones/europe-west1-b/instances/vm"},
			"command gcloud compute start-iap-tunnel vm 22 --listen-on-stdin --project=p --zone=europe-west1-b --verbosity=warning"},
		{route.Rule{Tunnel: "gcp-iap", Project: "p"}, host{Type: google, ID: "vm", MachineName: "vm", Zone: "z1"},
			"command gcloud compute start-iap-tunnel vm 22 --listen-on-stdin --project=p --zone=z1 --verbosity=warning"},
		{route.Rule{Tunnel: "gcp-iap"}, host{Type: google, ID: "vm", MachineName: "vm", Zone: "z1"}, "none: the tunnel gcp-iap needs the project"},
		{route.Rule{Tunnel: "gcp-iap"}, host{Type: google, ID: "projects/p/zones/z/instances/--help"}, "none: the tunnel gcp-iap needs"},
		{route.Rule{Tunnel: "aws-ssm"}, host{Type: "aws_instance", ID: "file:///etc/hostname"}, "none: the tunnel aws-ssm needs the id"},
		{route.Rule{Tunnel: "aws-ssm"}, host{Type: "hcloud_server", ID: "7"}, "none: the tunnel aws-ssm needs the id"},
	} {
		target := node("n", c.host)
		got := tableOf(t, route.Input{Rule: rules(map[string]*route.Rule{"n": &c.rule})}, target).Route(target).String()
		if got != c.want && (!strings.HasPrefix(c.want, "none") || !strings.HasPrefix(got, c.want)) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestRoutesAreWrittenBesideTheOperatorsArguments(t *testing.T) {
	const common, first, jump = "ansible_ssh_common_args", "ansible_ssh_args", "-o ProxyJump=192.0.2.1"
	const usual = "-C -o ControlMaster=auto -o ControlPersist=60s "
	inGroup := func(value any) inventory.VarFiles {
		return inventory.VarFiles{Groups: map[string]inventory.Vars{"all": {common: value}}}
	}
	inHost := func(value any) inventory.VarFiles {
		return inventory.VarFiles{Hosts: map[string]inventory.Vars{"n": {common: value}}}
	}
	for name, c := range map[string]struct {
		files         inventory.VarFiles
		rule          *route.Rule
		common, first any
	}{
		"options in group_vars":     {files: inGroup("-C"), common: "-C " + jump},
		"a proxy in group_vars":     {files: inGroup("-J door")},
		"a vaulted value":           {files: inGroup(nil), first: usual + jump},
		"options in host_vars":      {files: inHost("-C"), first: usual + jump},
		"the automatic jump is off": {rule: via()},
		"a block over group_vars":   {files: inGroup("-C -J 192.0.2.1"), rule: via("b1"), common: "-C " + jump},
		"direct over group_vars":    {files: inGroup("-J door"), rule: via(), common: ""},
		"direct over host_vars":     {files: inHost("-o ProxyJump=door"), rule: via(), common: "", first: usual + "-o ProxyJump=none"},
		"a command beside a template": {
			files: inGroup(inventory.Jinja("{{ more }}")), rule: &route.Rule{Command: []string{"door", "{{x}}"}},
			common: inventory.Jinja(`{{ more }} -o ProxyCommand='door "{{ '{' }}{{ '{' }}x}}"'`),
		},
	} {
		hosts := []*host{bastion("b1", host{}), node("n", host{})}
		table := tableOf(t, route.Input{Files: c.files, Rule: rules(map[string]*route.Rule{"n": c.rule})}, hosts...)
		table.Write(&inventory.Inventory{Hosts: hosts}, route.Export{Routes: true})
		if vars := hosts[1].Vars; vars[common] != c.common || vars[first] != c.first {
			t.Errorf("%s: the host has %q", name, vars)
		}
	}
}

func TestARouteThatIsMadeFromASecretIsWrittenAsOne(t *testing.T) {
	hosts := []*host{bastion("b1", host{}), node("n", host{})}
	table := tableOf(t, route.Input{Rule: rules(map[string]*route.Rule{"b1": {Command: []string{"door", "CANARY"}, Sensitive: true}})}, hosts...)
	table.Write(&inventory.Inventory{Hosts: hosts}, route.Export{Routes: true})
	for _, h := range hosts {
		if !h.Vars.HasSecrets() || strings.Contains(h.Route.String(), "CANARY") {
			t.Errorf("%s has the route %q, and %v", h.Name, h.Route, h.Vars)
		}
	}
}

func TestHostVarsThatLeaveNoPlaceForARouteAreWarnedOf(t *testing.T) {
	files := inventory.VarFiles{Hosts: map[string]inventory.Vars{"n": {"ansible_ssh_args": "-C", "ansible_ssh_common_args": "-4"}}}
	table := tableOf(t, route.Input{Files: files}, bastion("b1", host{}), node("n", host{}))
	lab.Contains(t, strings.Join(table.Warnings, ""), "host_vars of n set both")
}

func TestBastionsOfDifferentSitesAreNoEqualsForSharingANetwork(t *testing.T) {
	in := func(source, module, network string) host {
		return host{Source: source, Resource: "module." + module + ".vm.x", Place: &place{Network: network}}
	}
	for name, c := range map[string]struct {
		first, second, node host
		want                string
	}{
		"one id in two sources":   {in("a", "m", "network-13"), in("b", "m", "network-13"), in("b", "m", "network-13"), "via b2"},
		"one outer network":       {in("", "a", "dmz"), in("", "b", "dmz"), in("", "b", "inside-b"), "via b2"},
		"the host's own network":  {in("", "a", "n"), in("", "b", "n"), in("", "b", "n"), "via b1 or b2"},
		"a hub, and nothing else": {in("", "hub", "hub"), in("", "hub", "hub"), in("", "app", "spoke"), "via b1 or b2"},
	} {
		target := node("n", c.node)
		table := tableOf(t, route.Input{}, bastion("b1", c.first), bastion("b2", c.second), target)
		if got := table.Route(target).String(); got != c.want {
			t.Errorf("%s: the route is %q, want %q", name, got, c.want)
		}
	}
}

func TestHostsWithNoIDAreToldApartByTheirSites(t *testing.T) {
	for name, c := range map[string]struct {
		second    *host
		public    string
		ambiguous bool
	}{
		"a bastion in each source":   {second: bastion("b2", host{Source: "b"}), ambiguous: true},
		"both name the same bastion": {second: bastion("again1", host{Source: "b"})},
		"only one has a bastion":     {second: bastion("b2", host{Source: "a"})},
		"a public address":           {second: bastion("b2", host{Source: "b"}), public: "192.0.2.77"},
	} {
		first := bastion("b1", host{Source: "a"})
		hosts := []*host{node("n", host{Source: "a", Address: c.public, PublicIP: c.public}), node("m", host{Source: "b", Address: c.public, PublicIP: c.public}), first, c.second}
		for _, h := range hosts {
			h.Incarnation = ""
		}
		table := tableOf(t, route.Input{Gate: &route.Gate{Address: first.Address, Host: first}}, hosts...)
		if _, err := table.Login(hosts[1]); (err != nil) != c.ambiguous {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAStoppedMachineIsNotDialledWhereAnotherWouldAnswer(t *testing.T) {
	stopped := node("old", host{})
	running := node("new", host{})
	table := tableOf(t, route.Input{Stopped: map[*host]bool{stopped: true}}, bastion("b1", host{}), stopped, running)
	if _, err := table.Login(stopped); err == nil || !strings.Contains(err.Error(), "new would answer") {
		t.Errorf("for the stopped machine, got %v", err)
	}
	_, err := table.Login(running)
	lab.Must(t, err)
}

// Ansible gives a host no socket of its own if any argument has that word.
func TestARouteThroughAJumpHostWithAnAliasDoesNotSayControlPath(t *testing.T) {
	var hosts []*host
	for _, site := range []string{"1", "2"} {
		hosts = append(hosts, bastion("b"+site, host{Source: site}), node("gate"+site, host{Source: site, Address: "10.0.0.9"}), node("n"+site, host{Source: site}))
	}
	blocks := rules(map[string]*route.Rule{"n1": via("b1", "gate1"), "n2": via("b2", "gate2")})
	tableOf(t, route.Input{Rule: blocks}, hosts...).Write(&inventory.Inventory{Hosts: hosts}, route.Export{Routes: true})
	arguments, _ := hosts[2].Vars["ansible_ssh_common_args"].(string)
	lab.Contains(t, arguments, "ssh -S none -o HostKeyAlias=gate1")
	if strings.Contains(strings.ToLower(arguments), "controlpath") || hosts[2].Vars["ansible_control_path"] == nil {
		t.Errorf("the host has %q", hosts[2].Vars)
	}
}

func TestAHostIsNotSentWhereAnExcludedMachineHasItsAddress(t *testing.T) {
	in := func(network string) host { return host{Place: &place{Network: network}} }
	for name, c := range map[string]struct {
		bastion, excluded, node host
		rule                    *route.Rule
		refused                 bool
	}{
		"the bastion's source":     {host{Source: "a"}, host{Source: "a"}, host{Source: "b"}, nil, true},
		"the bastion's network":    {in("n1"), in("n1"), in("n2"), nil, true},
		"the host's own source":    {host{Source: "b"}, host{Source: "a"}, host{Source: "b"}, nil, false},
		"the host's own network":   {in("n2"), in("n1"), in("n2"), nil, false},
		"nothing tells":            {host{}, host{}, host{}, nil, false},
		"another address":          {host{Source: "a"}, host{Source: "a", Address: "10.0.1.2"}, host{Source: "b"}, nil, false},
		"a route block that holds": {host{Source: "a"}, host{Source: "a"}, host{Source: "b"}, via("b1"), false},
	} {
		t.Run(name, func(t *testing.T) {
			meant := node("meant", c.node)
			input := route.Input{Unlisted: []*host{node("other", c.excluded)}, Rule: rules(map[string]*route.Rule{"meant": c.rule})}
			_, err := tableOf(t, input, bastion("b1", c.bastion), meant).Login(meant)
			if refused := err != nil && strings.Contains(err.Error(), "the excluded machine other"); refused != c.refused || !refused && err != nil {
				t.Errorf("got %v, and want a refusal: %v", err, c.refused)
			}
		})
	}
}
