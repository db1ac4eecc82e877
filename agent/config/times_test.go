package config_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/agent/config"
)

const timedSteps = `
step "site" {
  type     = "ansible"
  playbook = "site.yml"
}
step "script" {
  type    = "bash"
  content = "true"
}
`

func TestMistakesInTimesNameTheirPlace(t *testing.T) {
	step := func(body string) string { return "step \"x\" {\ntype = \"bash\"\ncontent = \"true\"\n" + body + "\n}" }
	for text, want := range map[string]string{
		step(`on = ["schedule"]`):                                     "schedule",
		step(`schedule = "@daily"`):                                   `Add on = ["schedule"]`,
		step("on = [\"schedule\"]\nschedule = \"daily\""):             "five cron fields",
		"drift {\nschedule = \"@daily\"\n}":                           "check_mode: false",
		"drift {\nsteps = [\"site\"]\n}":                              "schedule",
		"drift {\nsteps = [\"sight\"]\nschedule = \"@daily\"\n}":      `No step is named "sight"`,
		"drift {\nsteps = [\"script\"]\nschedule = \"@daily\"\n}":     "only a playbook",
		"window {\nschedule = \"@every 1h\"\nduration = \"5m\"\n}":    "no time of day",
		"window {\nschedule = \"@daily\"\n}":                          "duration",
		"window {\nschedule = \"@daily\"\nduration = \"0s\"\n}":       "duration",
		"window {\nschedule=\"@daily\"\nduration=1\nexcept=\"ad\"\n}": `"add"`,
	} {
		_, err := config.Parse("muster.hcl", []byte(timedSteps+text+"\n"))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "muster.hcl") {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestAnotherTimeIsNoChangeOfTheStep(t *testing.T) {
	outline := func(schedule string) string {
		p, err := config.Parse("muster.hcl", []byte(`step "x" {
  type     = "bash"
  content  = "true"
  on       = ["update", "schedule"]
  schedule = "`+schedule+`"
}`))
		if err != nil {
			t.Fatal(err)
		}
		if got := p.Step("x").Schedule.String(); got != schedule {
			t.Errorf("the schedule is %q", got)
		}
		text, err := p.Step("x").Outline()
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	if outline("@daily") != outline("0 3 * * *") {
		t.Error("the step would run again on every host")
	}
}

func TestMistakesInRepositoriesAndPromotionNameTheirPlace(t *testing.T) {
	const ops = "repository \"ops\" { url = \"git@example.com:ops.git\" }\n"
	using := func(path string) string {
		return "step \"x\" {\ntype = \"bash\"\ncontent = \"true\"\nupload = " + path + "\n}"
	}
	for text, want := range map[string]string{
		`repository "ops" {}`:                                                                             "url",
		`repository "ops" { url = "--upload-pack=x" }`:                                                    "git clone takes",
		"repository \"ops\" {\nurl = \"a\"\nref = \"a:b\"\n}":                                             "a branch, a tag",
		using("repository.ops.path"):                                                                      "Add a block",
		ops + using("repository.opps.path"):                                                               `"ops"`,
		ops + using("repository.ops.folder"):                                                              "repository.NAME.path",
		ops + "ssh { key_file = repository.ops.path }":                                                    "Only steps",
		`promotion { order = ["dev"] }`:                                                                   "at least two",
		`promotion { order = ["dev", "dev"] }`:                                                            "twice",
		"source { workspaces = [\"dev\", \"pro\"] }\npromotion { order = [\"dev\", \"prod\"] }":           `"pro"`,
		"repository \"ops\" {\nurl = \"a\"\nref = workspace\n}\npromotion { order = [\"dev\", \"pro\"] }": "cannot use workspace",
	} {
		_, err := config.Parse("muster.hcl", []byte(text+"\n"))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "muster.hcl") {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}
