package config_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/test/lab"
)

func TestMistakesInRouteBlocks(t *testing.T) {
	for body, want := range map[string]string{
		`where = true`:                     "needs via, command or tunnel",
		"via = []\ntunnel = \"aws-ssm\"":   "not both",
		`tunnel = "aws-smm"`:               `Did you mean "aws-ssm"?`,
		`via = ["-oProxyCommand=x"]`:       "neither an IP address nor a host name",
		`via = ["gate:ssh"]`:               "is not a port",
		`via = null`:                       "the value is null",
		`via = [step.s.result]`:            "cannot use a step's result",
		`command = "nc ${host.id} 22"`:     "list of arguments",
		`command = split(" ", host.id)`:    "list of arguments",
		`command = []`:                     "must name a program",
		`command = [host.tags.Door, "22"]`: "its program from the state",
		"hosts = \"db\"\nvia = []":         "with where",
	} {
		_, err := config.Load(write(t, t.TempDir(), "site.hcl", "route {\n"+body+"\n}\n"))
		t.Run(body, func(t *testing.T) { refused(t, err, "site.hcl:", want) })
	}
}

// routeTo gives the route of the host n1, which has that id.
func routeTo(t *testing.T, blocks, id string) (string, error) {
	t.Helper()
	p := load(t, blocks)
	state := fleet()
	state.Machines[2].ID = id
	built := build(t, p, state.JSON())
	input, err := p.Routing(built)
	lab.Must(t, err)
	table, err := route.New(input)
	if err != nil {
		return "", err
	}
	return strings.ReplaceAll(table.Route(built.Inventory.Host("n1")).String(), p.Dir, "DIR"), nil
}

func TestTextFromTheStateInACommand(t *testing.T) {
	const option, shell = "would become an option", "would reach a shell"
	for _, c := range []struct{ command, id, want string }{
		{`"./door", host.id`, "a b", "command DIR/door a b"},
		{`"door", "--to=${host.id}"`, "-x", "command door --to=-x"},
		{`"door", host.id`, "-x", option},
		{`"door", "${host.id}.test"`, "-x", option},
		{`"door", "-${host.id}"`, "x", option},
		{`"door", lower(host.id)`, "-X", option},
		{`"sh", "-c", "nc ${host.id} 22"`, "i-1", "command sh -c nc i-1 22"},
		{`"sh", "-c", "nc ${host.id} 22"`, "$(x)", shell},
		{`"sh", "-c", "nc ${host.id} 22"`, "-x", shell},
		{`"env", "A=1", "/bin/bash", "-ec", "--", "nc ${host.id}"`, "a b", shell},
		{`"sh", "-c", "nc \"$1\" 22", "sh", host.id`, "$(x)", `command sh -c nc "$1" 22 sh $(x)`},
		{`"ssh", "gate", "nc", host.id, "22"`, "a;b", shell},
		{`"door", host.id`, "a\nb", "control character"},
		{`"door", host.public_ip`, "i-1", "is null"},
		{`"door", output.password`, "i-1", "command (sensitive)"},
	} {
		got, err := routeTo(t, "route {\nwhere = host.name == \"n1\"\ncommand = ["+c.command+"]\n}", c.id)
		lab.Must(t, err)
		if isRefusal := !strings.HasPrefix(c.want, "command"); !strings.Contains(got, c.want) || isRefusal != strings.HasPrefix(got, "none") {
			t.Errorf("[%s] with the id %q gives %q, want %q", c.command, c.id, got, c.want)
		}
	}
}

func TestTheFirstRouteBlockThatHoldsWins(t *testing.T) {
	got, err := routeTo(t, `
route "masters" {
  where = contains(host.roles, "masters")
  via   = []
}
route { via = [group.bastions[0].name, "me@${output.domain}:2200"] }
route { tunnel = "aws-ssm" }`, "i-1")
	lab.Must(t, err)
	equal(t, "the route", got, "via gate, then example.test")

	_, err = routeTo(t, "route {\nwhere = host.tags.Site == \"us\"\nvia = []\n}", "i-1")
	refused(t, err, "site.hcl:2", "gate")
}

func TestARouteByAttributesIsNotGuessedWithoutTheState(t *testing.T) {
	p := load(t, "route {\nwhere = host.attributes.availability_zone == \"lab-1a\"\nvia = [\"door.test\"]\n}")
	recalled, err := p.Rules.Recall(build(t, p, fleet().JSON()).Inventory, rules.Input{})
	lab.Must(t, err)
	input, err := p.Routing(recalled)
	lab.Must(t, err)
	if table, err := route.New(input); err == nil {
		t.Errorf("the route is %q", table.Route(recalled.Inventory.Hosts[2]))
	}
}
