package config_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/provision/kube"
	"github.com/muster/muster/test/lab"
)

const pool = "runner \"pool\" { image = \"ee\" }\n"

func TestEveryRunnerSeesTheState(t *testing.T) {
	p := load(t, pool+`runner "far" {
  image     = "${output.domain}/ee"
  namespace = "ops"
  keep_for  = "12h"
}`)
	scope, _ := scopeOf(t, p, nil)
	access, err := p.Access(scope)
	lab.Must(t, err)
	equal(t, "runners", access.Runners, map[string]*config.Runner{
		"pool": {Image: "ee", Wait: 5 * time.Minute, KeepFor: time.Hour},
		"far":  {Options: kube.Options{Namespace: "ops"}, Image: "example.test/ee", Wait: 5 * time.Minute, KeepFor: 12 * time.Hour},
	})
}

func TestMovingAStepToARunnerIsNoChange(t *testing.T) {
	outline := func(more string) string {
		text, err := load(t, pool+"step \"s\" {\ntype = \"ansible\"\nupload = \".\"\nplaybook = \"p.yml\"\n"+more+"\n}").Step("s").Outline()
		lab.Must(t, err)
		return string(text)
	}
	equal(t, "outline", outline("runner = \"pool\"\nslices = 4"), outline(""))
}

func TestWhatCannotWorkInAPodIsRefused(t *testing.T) {
	step := func(line, rest string) string { return "step \"s\" {\n" + line + "\n" + rest + "\n}\n" + pool }
	const script = "type = \"bash\"\ncontent = \"true\"\n"
	const playbook = "type = \"ansible\"\nplaybook = \"p.yml\"\nupload = \".\"\n"
	const sliced = playbook + "runner = \"pool\"\nslices = 2"
	for _, mistake := range []mistake{
		{`runner "a" {}`, 1, "needs image"},
		{"runner \"a\" {\nimage = \"a\"\nnamespace = \"../b\"\n}", 3, "lower-case"},
		{"runner \"a\" {\nimage = \"a\"\npod = \"pod.yaml\"\n}", 3, `file("pod.yaml")`},
		{"runner \"a\" {\nimage = sensitive(\"" + secret + "\")\n}", 2, "whoever can read the Job"},
		{step(`runner = "pol"`, playbook), 2, `Did you mean "pool"?`},
		{step(`slices = 2`, playbook), 2, "needs runner"},
		{step(`slices = 0`, playbook), 2, "1 to 200"},
		{step(`slices = 2`, script+`runner = "pool"`), 2, "of type ansible"},
		{step(`runner = "pool"`, script+`hosts = "all"`), 2, "no hosts"},
		{step(`runner = "pool"`, "type = \"reboot\"\nhosts = \"all\""), 2, "this one is reboot"},
		{step(`options { user = "root" }`, script+`runner = "pool"`), 2, "needs sudo"},
		{step(`options { store_result = true }`, sliced), 2, "a result of its own"},
		{step(`options { structured_result_file = "a" }`, sliced), 2, "cannot go with slices"},
		{step(`when = step.s.result == ""`, sliced), 2, "has slices"},
		{step(`slices = 2`, playbook+"runner = \"pool\"\nargs = [\"-i\", \"extra.ini\"]"), 2, "another inventory"},
		{step(`playbook = "p.yml"`, "type = \"ansible\"\nrunner = \"pool\""), 2, "upload"},
	} {
		t.Run(mistake.advice, func(t *testing.T) {
			_, err := config.Load(write(t, t.TempDir(), "site.hcl", mistake.text))
			refused(t, err, fmt.Sprintf("site.hcl:%d:", mistake.line), mistake.advice)
		})
	}
}
