package config_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/test/lab"
)

func TestAFileWithNoBlocksIsLikeNoFile(t *testing.T) {
	for name, p := range map[string]*config.Pipeline{"file": load(t, "# nothing yet"), "none": config.Empty(t.TempDir())} {
		equal(t, name+" max_removed", p.MaxRemoved, config.Amount{Percent: 50})
		equal(t, name+" retention", p.Retention, config.Retention{Runs: 50, Bytes: 1 << 30})
		equal(t, name+" repair", p.Repair, config.RepairLimit{Interval: 10 * time.Minute, PerDay: 10})
		equal(t, name+" bastion", p.Bastion, config.NoBastion)
		equal(t, name+" workspaces", p.Workspaces(), []string{""})
		scope, _ := scopeOf(t, p, nil)
		access, err := p.Access(scope)
		lab.Must(t, err)
		equal(t, name+" ssh", access.SSH, config.SSH{Wait: time.Minute})
	}
}

func TestSettings(t *testing.T) {
	t.Setenv("HOOK", "https://hooks.example.test/"+secret)
	p := load(t, `
guard { max_removed = 2 }
journal {
  keep_runs = 7
  keep_for  = "30d"
}
repair {
  interval    = 90
  max_per_day = 3
}
bastion { mode = "jump" }
notify { url = env("HOOK") }
notify "chat" {
  url_file = "hook"
  format   = "slack"
  on       = "held"
  headers  = { X-Team = "ops" }
}`)
	equal(t, "max_removed", p.MaxRemoved, config.Amount{Count: 2})
	equal(t, "retention", p.Retention, config.Retention{Runs: 7, Age: 30 * 24 * time.Hour, Bytes: 1 << 30})
	equal(t, "repair", p.Repair, config.RepairLimit{Interval: 90 * time.Second, PerDay: 3})
	equal(t, "mode", p.Bastion, config.ThroughBastion)
	equal(t, "notify", p.Notify, []config.Notify{
		{URL: "https://hooks.example.test/" + secret, Format: "json", On: []string{"failed", "held", "health"}},
		{Name: "chat", URLFile: filepath.Join(p.Dir, "hook"), Format: "slack", On: []string{"held"}, Headers: map[string]string{"X-Team": "ops"}},
	})
}

func TestSettingsFollowTheWorkspace(t *testing.T) {
	const step = `
step "s" {
  type    = "bash"
  hosts   = "all"
  content = "true"
  batch   = { dev = "100%", pro = 1 }[workspace]
}`
	for _, source := range []string{``, `source "infra" { workspaces = ["dev", "pro"] }`} {
		p := load(t, source+step)
		for workspace, want := range map[string]config.Amount{"dev": {Percent: 100}, "pro": {Count: 1}} {
			variant, err := p.In(workspace)
			lab.Must(t, err)
			equal(t, workspace, variant.Step("s").Batch, want)
		}
		_, err := p.In("pre")
		refused(t, err, "site.hcl:6")
	}
	_, err := config.Load(write(t, t.TempDir(), "site.hcl", `source "infra" { workspaces = ["dev", "pre"] }`+step))
	refused(t, err, "site.hcl:6")
}

func TestAFolderHoldsOnePipelinePerVisibleFile(t *testing.T) {
	dir := t.TempDir()
	_, err := config.Load(dir)
	refused(t, err, "no *.hcl")
	_, err = config.Load(filepath.Join(dir, "gone.hcl"))
	refused(t, err, "gone.hcl does not exist")

	for _, name := range []string{"web.hcl", "db.hcl", "Mail.HCL"} {
		write(t, dir, name, "")
	}
	for _, name := range []string{".terraform.lock.hcl", "web.hcl~", "sub.hcl/inner.hcl"} {
		write(t, dir, name, "not hcl {")
	}
	pipelines, err := config.Load(dir)
	lab.Must(t, err)
	var names []string
	for _, p := range pipelines {
		names = append(names, p.Name)
	}
	equal(t, "pipelines", names, []string{"Mail", "db", "web"})

	write(t, dir, "db.hcl", "shh {}")
	write(t, dir, "web.hcl", "\ngard {}")
	_, err = config.Load(dir)
	refused(t, err, "db.hcl:1", "web.hcl:2")

	hidden, err := config.Load(write(t, dir, ".muster.hcl", ""))
	lab.Must(t, err)
	equal(t, "a hidden file's name", hidden[0].Name, "muster")
}

func TestAFileLoadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "step \"s\" {\n  type = \"bash\"\n  content = <<-EOT\n    echo привет\n    echo done\n  EOT\n}\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, mark).NewEncoder().String(crlf)
		lab.Must(t, err)
		return text
	}
	for name, text := range map[string]string{
		"clean":                     clean,
		"mark":                      "\ufeff" + clean,
		"CRLF":                      crlf,
		"CR":                        strings.ReplaceAll(clean, "\n", "\r"),
		"a stray byte in a comment": "# caf\xe9\n" + clean,
		"no last line end":          strings.TrimSpace(clean),
		"UTF-16LE":                  utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":                  utf16(unicode.BigEndian, unicode.UseBOM),
	} {
		p := load(t, text)
		scope, _ := scopeOf(t, p, nil)
		step, err := p.Step("s").Step(scope, nil)
		lab.Must(t, err)
		equal(t, name, step.Script, "echo привет\necho done\n")
	}
	for text, want := range map[string]string{
		utf16(unicode.LittleEndian, unicode.IgnoreBOM):     "site.hcl:1: this is a binary file, or text in UTF-32 or in UTF-16 without",
		utf16(unicode.BigEndian, unicode.IgnoreBOM):        "site.hcl:1: this is a binary file, or text in UTF-32 or in UTF-16 without",
		strings.Replace(clean, "done", "caf\xe9", 1):       "site.hcl:5: Invalid character encoding",
		strings.Replace(clean, `"bash"`, "\"caf\xe9\"", 1): "site.hcl:2: Invalid character encoding",
		strings.Replace(clean, "<<-EOT", "<<-EOT \t", 1):   "site.hcl:3: Invalid heredoc: There is a space or a tab after <<-EOT",
	} {
		_, err := config.Load(write(t, t.TempDir(), "site.hcl", text))
		refused(t, err, want)
	}
}

func TestWarningsNameWhatIsMissingHere(t *testing.T) {
	p := load(t, `step "s" {
  type     = "ansible"
  playbook = "site.yml"
  watch    = ["here.txt", "gone.txt"]
}
notify { url = env("MUSTER_TEST_UNSET") }`)
	write(t, p.Dir, "here.txt", "")
	warnings := p.Warnings()
	equal(t, "warnings", len(warnings), 3)
	lab.Contains(t, strings.Join(warnings, "\n"), "site.hcl:3: playbook", "site.hcl:4: watch", "gone.txt", "url")
}

func TestAmount(t *testing.T) {
	equal(t, "29% of 100", config.Amount{Percent: 29}.Of(100), 29)
	equal(t, "50% of 5", config.Amount{Percent: 50}.Of(5), 2)
	equal(t, "3 of 50", config.Amount{Count: 3}.Of(50), 3)
	equal(t, "spelling", config.Amount{Percent: 12.5}.String(), "12.5%")
}

func FuzzLoad(f *testing.F) {
	for _, mistake := range mistakes() {
		f.Add(mistake.text)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "file") || strings.Contains(text, "template") {
			t.Skip("could read any path on this machine")
		}
		pipelines, err := config.Load(write(t, dir, "fuzz.hcl", text))
		if (err == nil) != (len(pipelines) == 1) {
			t.Errorf("got %d pipelines and the error %v", len(pipelines), err)
		}
	})
}
