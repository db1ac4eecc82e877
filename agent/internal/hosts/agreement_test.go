package hosts

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

// randomEstate is a configuration and its states. Every site uses the same private addresses.
type randomEstate struct {
	files map[string]string
	// doors has, for each node that goes through bastions, the addresses of its own site's.
	doors map[string][]string
	// own names the nodes whose variables have a proxy, to which ssh passes no key.
	own map[string]bool
}

func newRandomEstate(random *rand.Rand) *randomEstate {
	e := &randomEstate{files: map[string]string{}, doors: map[string][]string{}, own: map[string]bool{}}
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	blocks := "ssh {\nuser = \"ops\"\n" + pick("", "port = 2222\n") + pick("", "key_file = \"/keys/id\"\n", "key_file = \"/keys/it's 100%\"\n") + "}\n" +
		"bastion {\nmode = \"jump\"\n" + pick("", "user = \"door\"\n") + pick("", "", "key_file = \"/keys/door\"\n") + "}\n" +
		"inventory { vars_dir = \".\" }\n"
	toldApartBy := pick("source", "subnet", "name", "tag")
	states := map[string]*lab.State{}
	for number, session := range []string{"live", "test", "edge"}[:1+random.IntN(3)] {
		source := "all"
		if toldApartBy == "source" {
			source = session + "s"
		}
		states[source] = cmp.Or(states[source], &lab.State{})
		style := pick("one", "equals", "inner", "chain", "command", "tunnel", "variable")
		if toldApartBy != "subnet" && (style == "equals" || style == "inner") {
			style = "one"
		}
		add := func(role string, index int, private, public string) string {
			machine := lab.Machine{Name: fmt.Sprintf("%s%d%d", role[:1], number, index), Role: role, Address: private, PublicAddress: public}
			machine.Tags = map[string]string{"Where": session}
			switch toldApartBy {
			case "subnet":
				machine.Attributes = map[string]any{"subnet_id": fmt.Sprint("subnet-", number)}
			case "name":
				machine.Name = session + "-" + machine.Name
			case "tag":
				machine.Tags["Environment"] = session
			}
			if style == "command" {
				machine.ID = machine.Name + pick("", " b", "$(x)", "%h", `"\`, "'{{ x }}#")
			}
			states[source].Machines = append(states[source].Machines, machine)
			return machine.Name
		}
		public := fmt.Sprint("192.0.2.", number+1)
		doors := []string{public}
		bastion := add("bastion", 0, "10.0.0.10", public)
		where := fmt.Sprintf("route {\nwhere = host.tags.Where == %q && contains(host.roles, \"nodes\")\n", session)
		switch style {
		case "equals":
			doors = append(doors, fmt.Sprint("198.51.100.", number+1))
			add("bastion", 1, "10.0.0.11", doors[1])
		case "inner":
			add("bastion", 1, "10.0.0.12", "")
		case "chain":
			blocks += where + fmt.Sprintf("via = [%q, %q]\n}\n", bastion, pick("10.0.0.99", "jumper@10.0.0.99:2200", "[fd00::99]:22"))
		case "command":
			blocks += where + "command = [\"door\", \"--to=${host.id}\"]\n}\n"
			doors = nil
		case "tunnel":
			blocks += where + fmt.Sprintf("tunnel = %q\n}\n", pick("aws-ssm", "aws-eice"))
			doors = nil
		}
		for index := range 1 + random.IntN(3) {
			name := add("node", index, fmt.Sprintf(pick("10.0.1.%d", "10.0.1.%d", "fd00::%d"), index+1), "")
			e.doors[name] = doors
			variables := pick("", "", "ansible_port: 2022\n", "ansible_user: own\n", "ansible_ssh_common_args: -C\n")
			if style == "variable" {
				e.own[name] = true
				variables = "ansible_ssh_common_args: " + pick("-J x@"+public+":2022", "-o ProxyJump=x@"+public+":22,y@10.0.0.98") + "\n"
			}
			e.files["host_vars/"+name+".yml"] = variables
		}
	}
	for source, state := range states {
		e.files[source+".json"] = string(state.JSON())
	}
	for _, source := range []string{"all", "lives", "tests", "edges"} {
		if states[source] != nil {
			blocks += fmt.Sprintf("source %q { from = \"%[1]s.json\" }\n", source)
		}
	}
	e.files["muster.hcl"] = blocks
	return e
}

// way is a login and its route, as one party understands them.
type way struct {
	user, address, port, key, alias string
	command                         []string
	via                             []way
}

// describe spells a way so that equal ways are spelt alike. A proxy that the
// operator wrote gives its jump hosts neither keys nor aliases.
func (w way) describe(own bool) string {
	text := fmt.Sprintf("%s@%s:%s %q", w.user, w.address, cmp.Or(w.port, "22"), w.command)
	for _, jump := range w.via {
		if !own {
			text += fmt.Sprintf(" key %q, alias %q", jump.key, jump.alias)
		}
		text += " via (" + jump.describe(own) + ")"
	}
	return text
}

func (w way) outermost() (addresses []string) {
	for _, jump := range w.via {
		addresses = append(addresses, jump.outermost()...)
	}
	if addresses == nil {
		return []string{w.address}
	}
	return addresses
}

func diallersWay(machine *ssh.Executor) way {
	target := machine.Resolved()
	w := way{user: target.User, address: target.Address, port: fmt.Sprint(target.Port), key: target.KeyFile, alias: target.HostKeyAlias, command: machine.Route().Command}
	for _, jump := range machine.Route().Via {
		w.via = append(w.via, diallersWay(jump))
	}
	return w
}

// sshReader follows options as ssh does, without the code that wrote them.
type sshReader struct {
	t *testing.T
	// blocks are those of an ssh_config, as options.
	blocks map[string][]string
}

func (r sshReader) words(text string) []string {
	words, err := shellquote.Split(text)
	lab.Must(r.t, err)
	return words
}

func (r sshReader) read(destination string, arguments []string) way {
	options := map[string]string{}
	set := func(name, value string) {
		if name == "ProxyJump" && options["ProxyCommand"] != "" || name == "ProxyCommand" && options["ProxyJump"] != "" {
			return
		}
		options[name] = cmp.Or(options[name], value)
	}
	if user, address, found := strings.Cut(destination, "@"); found {
		set("User", user)
		destination = address
	}
	for i := 0; i < len(arguments); i++ {
		if name := map[string]string{"-i": "IdentityFile", "-p": "Port", "-J": "ProxyJump"}[arguments[i]]; name != "" {
			set(name, strings.ReplaceAll(arguments[i+1], "%", "%%"))
		} else if arguments[i] == "-o" {
			name, value, _ := strings.Cut(arguments[i+1], "=")
			set(name, value)
		}
	}
	for _, line := range r.blocks[destination] {
		name, value, _ := strings.Cut(line, " ")
		set(name, value)
	}
	w := way{user: options["User"], address: cmp.Or(options["HostName"], destination), port: options["Port"], alias: options["HostKeyAlias"]}
	w.key = strings.ReplaceAll(strings.Trim(options["IdentityFile"], `"`), "%%", "%")

	if jumps := options["ProxyJump"]; jumps != "" {
		var before []string
		if last := strings.LastIndexByte(jumps, ','); last >= 0 {
			before = []string{"-J", jumps[:last]}
			jumps = jumps[last+1:]
		}
		if colon := strings.LastIndexByte(jumps, ':'); colon > strings.LastIndexByte(jumps, ']') {
			before = append(before, "-p", jumps[colon+1:])
			jumps = jumps[:colon]
		}
		w.via = []way{r.read(strings.NewReplacer("[", "", "]", "").Replace(jumps), before)}
	}
	if command := options["ProxyCommand"]; command != "" {
		r.follow(&w, r.words(strings.NewReplacer("%%", "%", "%h", w.address, "%p", cmp.Or(w.port, "22")).Replace(command)))
	}
	return w
}

func (r sshReader) follow(w *way, words []string) {
	switch or := slices.Index(words, "||"); {
	case words[0] == "sh":
		r.follow(w, r.words(words[2]))
	case or >= 0:
		r.follow(w, words[:or])
		r.follow(w, words[or+1:])
	case words[0] == "ssh":
		forward := words[slices.Index(words, "-W")+1]
		if want := w.address + ":" + cmp.Or(w.port, "22"); strings.NewReplacer("[", "", "]", "").Replace(forward) != want {
			r.t.Errorf("%q forwards to %s, not to %s", words, forward, want)
		}
		// That ssh is not given the file.
		w.via = append(w.via, sshReader{t: r.t}.read(words[len(words)-1], words[1:]))
	default:
		w.command = words
	}
}

func TestTheDiallerTheInventoryAndTheSSHConfigAgreeOnEveryRoute(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(150) {
		estate := newRandomEstate(rand.New(rand.NewPCG(seed, 15)))
		t.Run(fmt.Sprint(seed), func(t *testing.T) { wantAgreement(t, estate, seen) })
	}
	for _, kind := range []string{"alias", "equals", "chain", "command", "own"} {
		if seen[kind] < 20 {
			t.Errorf("only %d routes had the kind %q", seen[kind], kind)
		}
	}
}

func wantAgreement(t *testing.T, estate *randomEstate, seen map[string]int) {
	dir := t.TempDir()
	lab.Must(t, os.Mkdir(filepath.Join(dir, "host_vars"), 0o700))
	for name, text := range estate.files {
		lab.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	pipelines, err := config.Load(filepath.Join(dir, "muster.hcl"))
	lab.Must(t, err)
	pipeline := pipelines[0]
	reader, err := desired.Open(pipeline, desired.Options{})
	lab.Must(t, err)
	state, err := reader.Read(t.Context())
	lab.Must(t, err)
	render := func(name string) string {
		document, err := state.Render(desired.RenderOptions{Format: name, Strict: true})
		lab.Must(t, err)
		text, err := document.Encode()
		lab.Must(t, err)
		return string(text)
	}

	built, err := state.Build(desired.BuildOptions{})
	lab.Must(t, err)
	access, err := pipeline.Access(config.NewScope(built, built.Inventory, nil))
	lab.Must(t, err)
	routing, err := pipeline.Routing(built)
	lab.Must(t, err)
	session, err := Open(Options{Pipeline: pipeline, StateDir: dir, Access: access, Routing: &routing, Inventory: built.Inventory})
	lab.Must(t, err)
	defer session.Close()

	rendered, err := format.Parse("hosts.ini", []byte(render("ini")))
	lab.Must(t, err)
	variables := inventory.NewResolver(rendered, routing.Files)
	sshConfig := sshReader{t: t, blocks: map[string][]string{}}
	for block := range strings.SplitSeq("\n"+render("ssh-config"), "\nHost ") {
		lines := strings.Split(strings.TrimSpace(block), "\n  ")
		sshConfig.blocks[lines[0]] = lines[1:]
	}

	places := map[string]string{}
	for _, host := range built.Inventory.Hosts {
		machine, err := session.executor(session.routedInventory.Load(), host)
		lab.Must(t, err)
		dialled := diallersWay(machine)
		login := variables.Connection(rendered.Host(host.Name))
		arguments := []string{"-o", "User=" + login.User, "-o", "Port=" + login.Port, "-i", login.KeyFile}
		for _, name := range []string{"ansible_ssh_args", "ansible_ssh_common_args"} {
			if setting, isSet := variables.Setting(rendered.Host(host.Name), name); isSet {
				arguments = append(arguments, sshConfig.words(setting.Value.(string))...)
			}
		}
		own := estate.own[host.Name]
		for party, w := range map[string]way{"the inventory": sshReader{t: t}.read(login.Address, arguments), "ssh-config": sshConfig.read(host.Name, nil)} {
			if w.describe(own) != dialled.describe(own) || w.alias != dialled.alias || w.key != dialled.key {
				t.Errorf("for %s, %s has\n%+v\nand the dialler\n%+v\nwith\n%s", host.Name, party, w, dialled, estate.files["muster.hcl"])
			}
		}

		for _, door := range dialled.outermost() {
			if doors := estate.doors[host.Name]; doors != nil && !slices.Contains(doors, door) {
				t.Errorf("%s is reached through %s, and its site's bastions are %v", host.Name, door, doors)
			}
		}
		location := keyName(machine.Resolved())
		if other := places[location]; other != "" {
			t.Errorf("%s and %s are both %s in known_hosts", host.Name, other, location)
		}
		places[location] = host.Name
		for kind, is := range map[string]bool{
			"alias": dialled.alias != "", "equals": len(dialled.via) > 1, "command": dialled.command != nil, "own": own,
			"chain": len(dialled.via) > 0 && len(dialled.via[0].via) > 0,
		} {
			if is {
				seen[kind]++
			}
		}
	}
}
