package config_test

import (
	"fmt"
	"testing"

	"github.com/muster/muster/agent/config"
)

type mistake struct {
	text   string
	line   int
	advice string
}

func mistakes() []mistake {
	// Each of these puts its argument on line 2.
	script := func(line string) string {
		return "step \"s\" {\n" + line + "\ntype = \"bash\"\ncontent = \"true\"\n}\n"
	}
	option := func(line string) string { return script("options { " + line + " }") }
	content := func(text string) string {
		return "step \"s\" {\ncontent = " + text + "\ntype = \"bash\"\nhosts = \"all\"\n}\n"
	}
	playbook := func(line string) string {
		return "step \"s\" {\n" + line + "\ntype = \"ansible\"\nplaybook = \"p.yml\"\n}\n"
	}
	check := func(line string) string { return "check \"c\" {\n" + line + "\n}\n" }
	return []mistake{
		{`stpe "s" {}`, 1, `Did you mean "step"?`},
		{`preset = "k3s"`, 1, "not expected at the top"},
		{"ssh {\nuesr = \"a\"\n}", 2, `Did you mean "user"?`},
		{"inventory {\nprest = \"k3s\"\n}", 2, `"preset"`},
		{"source \"a\" {\nform = \".\"\n}", 2, `"from"`},
		{"ssh {}\nssh {}", 2, "already a ssh block on line 1"},
		{"source \"a\" {}\nsource \"a\" {}", 2, "a name of its own"},
		{"source \"a\" { workspaces = [\"x\"] }\nsource \"b\" { workspaces = [\"y\"] }", 2, "different workspaces"},
		{script("") + script(""), 6, "a name of its own"},
		{`step {}`, 1, "needs a name"},
		{`step "../x" {}`, 1, "Invalid name"},
		{`ssh "x" {}`, 1, "has no name"},
		{"ssh {\nuser = \"a\n}", 2, "string"},
		{"ssh {\n\u00a0user = \"a\"\n}", 2, "no-break space"},
		{`{"version": 4}`, 1, "JSON"},

		{`ssh { host_keys = "off" }`, 1, "pin or strict"},
		{`ssh { insecure = true }`, 1, "always verified"},
		{`ssh { port = 70000 }`, 1, "1 to 65535"},
		{`ssh { user = "-oProxyCommand=x" }`, 1, "must be a name"},
		{`ssh { user = host.name }`, 1, "not for each host"},
		{`ssh { key = "` + secret + `" }`, 1, "key_file"},
		{"ssh {\nkey = output.k\nkey_file = \"k\"\n}", 3, "not both"},
		{`ansible { vault_pasword = "` + secret + `" }`, 1, `"vault_password"`},
		{`ansible { vault_password = ["` + secret + `"] }`, 1, "must be a string"},
		{`bastion { mode = "jmup" }`, 1, `"jump"`},
		{`bastion { mode = env("SECRET") }`, 1, "bastion or jump"},
		{`bastion { credentials = "forward" }`, 1, "own or copy"},
		{`bastion { address = "me@gate:22" }`, 1, "user and port"},
		{`guard { max_removed = "150%" }`, 1, "percentage"},
		{`guard { max_removed = -1 }`, 1, "percentage"},
		{`guard { max_removed = tonumber(env("SECRET")) }`, 1, "sensitive"},
		{`guard { approve = "maybe" }`, 1, "true or false"},
		{`guard { approve = workspce == "pro" }`, 1, "workspace"},
		{`notify {}`, 1, "needs url"},
		{`notify { url = "hooks.example.test/` + secret + `" }`, 1, "https://"},

		{`step "s" { content = "true" }`, 1, "needs type"},
		{`step "s" { type = "shell" }`, 1, "ansible, bash, python or reboot"},
		{`step "s" { type = bash }`, 1, "quotes"},
		{`step "s" { type = "bash" }`, 1, "needs content"},
		{`step "s" { type = "ansible" }`, 1, "needs playbook"},
		{`step "s" { type = "reboot" }`, 1, "needs hosts"},
		{script(`playbook = "p.yml"`), 2, "type ansible"},
		{script(`on = ["added"]`), 2, `"add"`},
		{script(`on = []`), 2, "at least one"},
		{script(`timeout = "1m"`), 2, "inside options"},
		{script(`options = { attempts = 1 }`), 2, "no equals sign"},
		{script(`index = 1`), 2, "file order"},
		{script(`batch = 0`), 2, "more than zero"},
		{script(`batch = length(group.nodes)`), 2, "before the state is read"},
		{script(`tolerate = "some"`), 2, "percentage"},
		{script(`hosts = []`), 2, "is empty"},
		{script(`gate = ["apj"]`) + `check "api" {` + "\nport_health { port = 1 }\n}", 2, `"api"`},
		{script(`when = step.t.result == ""`), 2, `No step is named "t"`},
		{script(`when = step.s.reslut == ""`), 2, `"result"`},
		{script(`when = step.s.hosts["a"].stdout == ""`), 2, "result or structured_result"},
		{script("when = step.s.result == \"\"\noptions { store_result = false }"), 2, "keeps no result"},
		{script(`when = lengh([]) > 0`), 2, "length"},
		{script(`when = host.name == "a"`), 2, "has no hosts"},
		{content(`""`), 2, "cannot be empty"},
		{content(`"echo ${host.name}"`), 2, "environment_variables"},
		{content(`"echo ${output.domain}"`), 2, "environment_variables"},
		{content(`step.s.result`), 2, "environment_variables"},
		{content(`"echo ${HOME}"`), 2, "$${HOME}"},
		{content(`file("missing.sh")`), 2, "missing.sh"},
		{option(`timeout = "5 minutes"`), 2, `"5m"`},
		{option(`timeout = "0s"`), 2, "longer than zero"},
		{option(`pause_before = "-1s"`), 2, "duration"},
		{option(`attempts = 0`), 2, "1 or more"},
		{option(`attempts = 1.5`), 2, "whole number"},
		{option(`retries = 2`), 2, `"attempts"`},
		{option(`hosts = "all"`), 2, "block around"},
		{playbook(`args = ["--diff", "--check"]`), 2, "muster diff"},
		{playbook(`args = "-bvC"`), 2, `has --check (as "-bvC")`},
		{playbook(`args = ["--syntax"]`), 2, "has --syntax-check"},
		{option(`exit_codes = [256]`), 2, "0 to 255"},
		{option(`exit_codes = []`), 2, "at least one"},
		{option(`stop_signal = "SIGFOO"`), 2, "SIGINT"},
		{option(`environment_variables = ["` + secret + `"]`), 2, "item 1 has no equals sign"},
		{option(`environment_variables = { "A;B" = "x" }`), 2, "letters, digits"},
		{option(`environment_variables = { A = ["x"] }`), 2, "jsonencode"},
		{option(`environment_variables = { A = jinja("{{ x }}") }`), 2, "jinja()"},
		{playbook(`extra_vars = "a=b"`), 2, "must be a map"},
		{playbook(`extra_vars { a = 1 }`), 2, "extra_vars = {"},
		{playbook(`extra_vars = { a = host.name }`), 2, "not for each host"},
		{playbook(`args = "--forks 10"`), 2, "one argument in each"},
		{playbook(`args = ["-e", sensitive("` + secret + `")]`), 2, "process list"},

		{`check "c" {}`, 1, "port_health"},
		{check(`port_health {}`), 2, "needs port"},
		{check(`tcp_health {}`), 2, "_health"},
		{check(`http_health { protocol = "ftp" }`), 2, "http or https"},
		{check(`http_health { http_codes = [2000] }`), 2, "100 to 599"},
		{check(`http_health { body_match = "(" }`), 2, "body_match"},
		{check(`http_health { period = "0s" }`), 2, "longer than zero"},
		{check(`script_health { content = "true" }`), 2, `"script"`},
		{check(`script_health { script = output.x }`), 2, "environment_variables"},
	}
}

func TestAMistakeGetsItsLineAndAdvice(t *testing.T) {
	t.Setenv("SECRET", secret)
	for _, mistake := range mistakes() {
		t.Run(mistake.advice, func(t *testing.T) {
			_, err := config.Load(write(t, t.TempDir(), "site.hcl", mistake.text))
			refused(t, err, fmt.Sprintf("site.hcl:%d:", mistake.line), mistake.advice)
		})
	}
}

func TestLoadingNeedsNoKeyAndNoVariable(t *testing.T) {
	load(t, `
ssh { key = file("${env("CREDENTIALS_DIRECTORY")}/ssh_key") }
step "s" {
  type     = "ansible"
  playbook = env("MUSTER_TEST_UNSET")
}`)
}
