package config_test

import (
	"path/filepath"
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/test/lab"
)

func loadFiles(t *testing.T, files map[string]string) (*config.Pipeline, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		write(t, dir, name, text)
	}
	pipelines, err := config.Load(dir)
	if err != nil {
		return nil, err
	}
	equal(t, "pipelines", len(pipelines), 1)
	return pipelines[0], nil
}

func namedStep(name string) string {
	return "step \"" + name + "\" {\n type = \"bash\"\n content = \"true\"\n upload = \"files\"\n}\n"
}

func TestIncludedBlocksStandWhereTheIncludeDoes(t *testing.T) {
	p, err := loadFiles(t, map[string]string{
		"site.hcl":          namedStep("first") + `include = ["${local.lib}/a.hcl", "shared/b.hcl"]` + "\n" + namedStep("last") + `locals { lib = "shared" }`,
		"shared/a.hcl":      `include = "deep/c.hcl"` + "\n" + namedStep("a"),
		"shared/b.hcl":      `include = ["deep/c.hcl"]` + "\n" + namedStep("b"),
		"shared/deep/c.hcl": namedStep("c"),
	})
	lab.Must(t, err)
	var names []string
	for _, stage := range p.Stages {
		names = append(names, stage.Name)
	}
	equal(t, "steps", names, []string{"first", "c", "a", "b", "last"})
	scope, _ := scopeOf(t, p, nil)
	equal(t, "upload", p.Step("c").Upload(scope), filepath.Join(p.Dir, "files"))
}

func TestAnIncludedStepIsTheSameStep(t *testing.T) {
	step := stepWith(`"${host.name}.${local.domain}"`)
	included := func(domain string) *config.Pipeline {
		p, err := loadFiles(t, map[string]string{
			"site.hcl":      `include = ["lib/step.hcl", "lib/local.hcl"]`,
			"lib/step.hcl":  step,
			"lib/local.hcl": "\uFEFFlocals {\r\n domain = \"" + domain + "\"\r\n}",
		})
		lab.Must(t, err)
		return p
	}
	one, other := included("a"), included("b")
	equal(t, "step", identity(t, one), identity(t, load(t, stepWith(`"${host.name}.a"`))))
	if identity(t, one) == identity(t, other) || one.Digest == other.Digest {
		t.Error("an edit of the included file did not show")
	}
}

func TestMistakesWithIncludes(t *testing.T) {
	const include = "\ninclude = [\"lib/a.hcl\"]\n"
	for _, c := range []struct {
		site, included string
		parts          []string
	}{
		{include, "\n\nssh { usr = 1 }", []string{"lib/a.hcl:3: Unsupported argument"}},
		{include, "\n\nssh {", []string{"lib/a.hcl:3:"}},
		{include, "\n\nport = 1", []string{"lib/a.hcl:3: Unsupported argument"}},
		{include, "\ninventory { name = host.nme }", []string{"lib/a.hcl:2: Unknown host field"}},
		{include + "ssh {}", "ssh {}", []string{"site.hcl:3: Duplicate block", "lib/a.hcl:1"}},
		{include + "guard { max_removed = local.a }", "locals { a = output.n }", []string{"site.hcl:3:", "from the local at ", "lib/a.hcl:1"}},
		{include, `include = ["../site.hcl"]`, []string{"lib/a.hcl:1: Cycle of includes", "site.hcl -> ", "a.hcl -> "}},
		{include, `include = ["b.hcl"]`, []string{"lib/a.hcl:1:", "lib/b.hcl does not exist"}},
		{include, "{}", []string{"site.hcl:2:", "this is JSON"}},
		{`include = ["lib"]`, "", []string{"lib is not a file"}},
		{`include = [""]`, "", []string{"empty path"}},
		{`include = [{}]`, "", []string{"must be a list"}},
		{`include = [sensitive("CANARY")]`, "", []string{"cannot be sensitive"}},
		{`include = ["lib/${workspace}.hcl"]`, "", []string{"cannot use workspace"}},
		{`include = ["lib/a.hcl", local.b]`, `locals { b = "b.hcl" }`, []string{"sees only the locals"}},
		{`include "root" {}`, "", []string{`write include = ["PATH"]`}},
	} {
		_, err := loadFiles(t, map[string]string{"site.hcl": c.site, "lib/a.hcl": c.included})
		refused(t, err, c.parts...)
	}
	_, err := loadFiles(t, map[string]string{"site.hcl": `include = ["steps.hcl"]`, "steps.hcl": namedStep("s")})
	refused(t, err, "steps.hcl is included by", "move it into a sub-folder")
}

func TestRulesWhosePathsWaitForTheWorkspaceBuildNothing(t *testing.T) {
	p := load(t, `inventory { file = "${workspace}.ini" }`)
	_, err := p.Rules.Build(rules.Input{Workspace: "pro"})
	if err == nil {
		t.Fatal("the inventory was built without the workspace's paths")
	}
	lab.Contains(t, err.Error(), `In("pro")`)
	pro, err := p.In("pro")
	lab.Must(t, err)
	equal(t, "file", pro.Rules.File, filepath.Join(p.Dir, "pro.ini"))
}
