package config_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/test/lab"
)

func stepWith(value string) string {
	return `step "s" {
  type    = "bash"
  hosts   = "all"
  content = "true"
  options {
    environment_variables = { A = ` + value + ` }
  }
}
`
}

// identity is all that the engine judges a step by.
func identity(t *testing.T, p *config.Pipeline) string {
	t.Helper()
	scope, inv := scopeOf(t, p, nil)
	step := p.Step("s")
	shared, err := step.Definition(scope, nil)
	lab.Must(t, err)
	onHost, err := step.Definition(scope, inv.Host("n1"))
	lab.Must(t, err)
	outline, err := step.Outline()
	lab.Must(t, err)
	keep := p.Rules.Keep(p.Expressions()...)
	return fmt.Sprintf("%s\n%s\n%s\n%t %t %t %t\n%v", shared, onHost, outline, step.PerHost, step.UsesResults, step.UsesRunGroups, p.ReadsFiles(), keep.Addresses)
}

func TestMovingAPartIntoALocalChangesNothing(t *testing.T) {
	part := regexp.MustCompile(`«(.*?)»`)
	for _, marked := range []string{
		`«"x"»`, `«host.name»`, `«step.s».result`, `«step»[«"s"»].result`, `«host.tags»[«host.name»]`, `«group.nodes»[«0»].address`,
		`«upper(host.name)»`, `upper(«step.s.result»)`, `«split(",", step.s.result)»[0]`, `«jsondecode(step.s.result).a».b`,
		`«step.s.result == ""» ? «host.name» : «output.domain»`, `«1» + -«step.s.result»`, `(«step.s.result + 1») * 2`, `!«host.tainted»`,
		`"a${«host.name»}b"`, `"${«host.name»}"`, `"%{ if «host.tainted» }${«host.zone»}%{ endif }"`,
		`"%{ for h in «group.muster_added» }${h.name}${«output.domain»}%{ endfor }"`,
		`join(«","», [for h in «group.muster_added» : "${h.name}${«host.zone»}" if «host.tainted»])`,
		`jsonencode({ for h in group.nodes : «host.name» => «step.s.result»... })`,
		`join("", «group.muster_added»[*].name)`, `(«group.muster_added[*].name»)[0]`, `join("", group.muster_added[*].tags[«host.name»])`,
		`jsonencode([«host.name», { («host.zone») = «1», "k${«host.name»}" = 2 }])`,
		`try(resource[«"aws_lb.api"»].dns_name, "")`, `try(«file("nowhere")», host.name)`, `«output.password»`,
	} {
		var locals string
		count := 0
		moved := part.ReplaceAllStringFunc(marked, func(match string) string {
			count++
			locals += fmt.Sprintf("v%d = %s\n", count, strings.Trim(match, "«»"))
			return fmt.Sprintf("local.v%d", count)
		})
		written := identity(t, load(t, stepWith(part.ReplaceAllString(marked, "$1"))))
		equal(t, marked, identity(t, load(t, stepWith(moved)+"locals {\n"+locals+"}\n")), written)
	}
}

func TestALocalIsAsIfWrittenOut(t *testing.T) {
	const locals = `locals {
  url    = "https://${host.name}.${local.domain}"
  domain = "example.com"
  port   = 8443
  none   = ""
  all = {
    name  = host.name
    ports = [80, step.s.result]
    twice = 1
    twice = 2
  }
}
`
	for moved, written := range map[string]string{
		`"${local.url}:${local.port}/x"`:             `"https://${host.name}.example.com:8443/x"`,
		`"${local.url}"`:                             `"https://${host.name}.example.com"`,
		`"a${local.none}b${host.name}${local.none}"`: `"ab${host.name}"`,
		`local.all.ports[0]`:                         `80`,
		`local["all"]["name"]`:                       `host.name`,
		`local.all.twice`:                            `2`,
		`jsonencode({ local = local.port })`:         `jsonencode({ local = 8443 })`,
	} {
		equal(t, moved, identity(t, load(t, locals+stepWith(moved))), identity(t, load(t, stepWith(written))))
	}
}

func TestALoopsVariableMayBeNamedLocal(t *testing.T) {
	p := load(t, `locals { name = "x" }`+"\n"+stepWith(`join("", [for local in group.nodes : local.name])`))
	scope, inv := scopeOf(t, p, config.Results{})
	step, err := p.Step("s").Step(scope, inv.Host("n1"))
	lab.Must(t, err)
	equal(t, "value", step.Env["A"], "n1")
}

func TestEditingALocalChangesOnlyTheStepsThatUseIt(t *testing.T) {
	with := func(used, other string) string {
		return identity(t, load(t, stepWith(`"${local.all.used}${step.s.result}"`)+fmt.Sprintf("locals {\n all = { used = %s, other = %s }\n}\n", used, other)))
	}
	equal(t, "after an edit of another item", with(`"a"`, `host.name`), with(`"a"`, `1`))
	if with(`"a"`, `1`) == with(`"b"`, `1`) {
		t.Error("an edit of the item that the step uses left it as it was")
	}
}

func TestALocalStaysSensitive(t *testing.T) {
	p := load(t, stepWith(`local.login`)+`locals {
  password = output.password
  login    = "admin:${local.password}"
}
step "play" {
  type     = "ansible"
  playbook = "site.yml"
  args     = ["-e", local.login]
}`)
	scope, inv := scopeOf(t, p, config.Results{})
	step, err := p.Step("s").Step(scope, inv.Host("n1"))
	lab.Must(t, err)
	equal(t, "value", step.Env["A"], "admin:"+secret)
	equal(t, "secrets", step.Secrets, []string{"admin:" + secret, secret})
	_, err = p.Step("play").Step(scope, nil)
	refused(t, err, "would show a sensitive value")
}

func TestMistakesWithLocals(t *testing.T) {
	doubling := func(first, next string) string {
		text := "locals {\nv0 = " + first + "\n"
		for i := range 60 {
			text += fmt.Sprintf("v%d = %s\n", i+1, strings.ReplaceAll(next, "@", fmt.Sprintf("local.v%d", i)))
		}
		return text + "}"
	}
	const state = "locals {\n a = local.b\n b = output.domain\n}\n"
	for text, parts := range map[string][]string{
		state + "step \"s\" {\n type = \"bash\"\n content = \"echo ${local.a}\"\n}": {"site.hcl:7: State in a script", "from the local on line 3"},
		state + "guard { max_removed = local.a }":                                   {"site.hcl:5: Value not known yet"},
		state + "inventory { vars_dir = local.a }":                                  {"site.hcl:5:", "before the state is read"},
		state + "source { from = local.a }":                                         {"site.hcl:3:", `"output"`},
		state + "route { command = [local.a, \"22\"] }":                             {"cannot take its program from the state"},
		"locals { a = host.name }\nssh { user = local.a }":                          {"site.hcl:2: No host here"},
		"locals { a = step.s.result }\nssh { user = local.a }":                      {"site.hcl:2:", "before any step runs"},
		"locals {\n a = local.b\n b = [local.a]\n}":                                 {"site.hcl:3: Cycle of locals", "a -> b -> a"},
		"locals { a = 1 }\nlocals { a = 2 }":                                        {"site.hcl:2: Duplicate local", "site.hcl:1"},
		"locals { domain = 1 }\nssh { user = local.domian }":                        {"site.hcl:2: Unknown local", `"domain"`},
		"ssh { user = local.a }":                                                    {"Define it with locals"},
		"locals { a = 1 }\nssh { user = local[workspace] }":                         {"Write the name out"},
		"locals { a = 1 }\nnotify { headers = { local.a = 1 } }":                    {"(local.a) = "},
		"locals { unused = uper(outptu.a) }":                                        {"Unknown function", "Unknown variable"},
		"locals \"a\" {}":                                                           {"has no name"},
		"locals {\n a {}\n}":                                                        {"write a = {"},
		"locals { a = host.name }\n" + stepWith("[for host in [1] : local.a][0]"):   {"Hidden variable", "local.a uses host"},
		doubling("1", "[@, @]"):                                                     {"Over a limit", "more words and signs"},
		doubling(`"x"`, `"${@}${@}"`):                                               {"Over a limit", "more words and signs"},
		doubling("1", strings.Repeat("[", 50)+"@"+strings.Repeat("]", 50)):          {"Over a limit", "nested deeper"},
	} {
		_, err := config.Load(write(t, t.TempDir(), "site.hcl", text))
		refused(t, err, parts...)
	}
}
