package source

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// parseConfig reads either of Terraform's syntaxes. It gives nil for a file
// that Terraform itself would refuse.
func parseConfig(name string, text []byte) hcl.Body {
	var (
		file  *hcl.File
		diags hcl.Diagnostics
	)
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		file, diags = hcljson.Parse(text, name)
	} else {
		file, diags = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}
	if diags.HasErrors() {
		return nil
	}
	return file.Body
}

// configFiles parses the files in dir whose names have one of these endings, in order of name.
func configFiles(dir string, endings ...string) []hcl.Body {
	var bodies []hcl.Body
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(entry.Name(), ending) }) {
			continue
		}
		if text, err := os.ReadFile(filepath.Join(dir, entry.Name())); err == nil {
			if body := parseConfig(entry.Name(), text); body != nil {
				bodies = append(bodies, body)
			}
		}
	}
	return bodies
}

func rootModule(dir string) []hcl.Body {
	return configFiles(dir, ".tf", ".tf.json", ".tofu", ".tofu.json")
}

// blocksOf picks the blocks of one type, with that many labels, out of bodies.
func blocksOf(bodies []hcl.Body, kind string, labels int) hcl.Blocks {
	schema := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: make([]string, labels)}}}
	var blocks hcl.Blocks
	for _, body := range bodies {
		content, _, _ := body.PartialContent(schema)
		blocks = append(blocks, content.Blocks...)
	}
	return blocks
}

func bodiesOf(blocks hcl.Blocks) []hcl.Body {
	bodies := make([]hcl.Body, len(blocks))
	for i, block := range blocks {
		bodies[i] = block.Body
	}
	return bodies
}

// attributeOf gives nil when body does not set the attribute.
func attributeOf(body hcl.Body, name string) hcl.Expression {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if attribute := content.Attributes[name]; attribute != nil {
		return attribute.Expr
	}
	return nil
}

// adviseOnMissing says what to do when dir has no local state, or nothing if
// dir is no directory.
func adviseOnMissing(dir, workspace string, env environment) string {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return ""
	}
	module := rootModule(dir)
	if !exists(workdir{dir: dir, env: env}.recordPath()) {
		settings := bodiesOf(blocksOf(module, "terraform", 0))
		if len(blocksOf(settings, "backend", 1))+len(blocksOf(settings, "cloud", 0)) > 0 {
			return fmt.Sprintf("the configuration in %s has a backend, so run `terraform init` or `tofu init` there first", dir)
		}
	}
	found, _ := filepath.Glob(filepath.Join(dir, workspacesDir, "*", stateFileName))
	var others []string
	if workspace != defaultWorkspace && exists(filepath.Join(dir, stateFileName)) {
		others = append(others, defaultWorkspace)
	}
	for _, path := range found {
		others = append(others, filepath.Base(filepath.Dir(path)))
	}
	switch {
	case len(others) > 0:
		return "the workspaces with a state are " + strings.Join(others, ", ") + " (choose with --workspace)"
	case len(module) > 0:
		return "nothing has been applied there yet"
	}
	return "name a state file, a Terraform directory or a URL, or pipe a state in"
}
