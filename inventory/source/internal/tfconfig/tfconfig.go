// Package tfconfig reads the little that muster needs of Terraform's own
// configuration: whether a module has a backend, the passphrases of an encrypted
// state, API tokens, and the services of a host.
package tfconfig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/internal/textfile"
)

// parse reads either of Terraform's syntaxes. Its error gives the place and
// quotes nothing, since these files hold secrets.
func parse(name string, text []byte) (hcl.Body, error) {
	var (
		file  *hcl.File
		diags hcl.Diagnostics
	)
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		// JSON has no comments, and its parser would hide a stray byte.
		if err := textfile.Check(name, 1, text); err != nil {
			return nil, err
		}
		// HCL's parser has no limit on nesting, and this check has.
		if err := json.Unmarshal(text, new(json.RawMessage)); err != nil && strings.Contains(err.Error(), "exceeded max depth") {
			return nil, fmt.Errorf("%s: %w", name, limits.ErrDepth)
		}
		file, diags = hcljson.Parse(text, name)
	} else {
		file, diags = metered.ParseConfig(text, name)
	}
	if !diags.HasErrors() {
		return file.Body, nil
	}
	line := 1
	if at := diags[0].Subject; at != nil {
		line = at.Start.Line
	}
	if diags[0].Summary == metered.OverLimit {
		return nil, fmt.Errorf("%s:%d: %s", name, line, diags[0].Detail)
	}
	if diags[0].Summary == "Invalid character encoding" {
		return nil, &textfile.Error{Path: name, Line: line, Cause: textfile.ErrStrayByte}
	}
	return nil, fmt.Errorf("%s:%d: the syntax is invalid", name, line)
}

// loader passes over the files that it cannot use, since most of them do not
// hold what is looked for. It keeps the first reason, for when nothing is found.
type loader struct{ skipped error }

// file gives nil for a file that is missing or unusable.
func (l *loader) file(path string) hcl.Body {
	var body hcl.Body
	text, err := textfile.Read(path)
	if err == nil {
		body, err = parse(path, text)
	}
	l.note(err)
	return body
}

func (l *loader) note(err error) {
	if !errors.Is(err, os.ErrNotExist) {
		l.skipped = cmp.Or(l.skipped, err)
	}
}

// files parses the files in dir whose names have one of these endings, in order of name.
func (l *loader) files(dir string, endings ...string) []hcl.Body {
	var bodies []hcl.Body
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(entry.Name(), ending) }) {
			continue
		}
		if body := l.file(filepath.Join(dir, entry.Name())); body != nil {
			bodies = append(bodies, body)
		}
	}
	return bodies
}

func (l *loader) module(dir string) Module {
	return Module{l.files(dir, ".tf", ".tf.json", ".tofu", ".tofu.json")}
}

// Module is the Terraform code in one folder.
type Module struct{ bodies []hcl.Body }

// ReadModule leaves out the files that it cannot parse.
func ReadModule(dir string) Module { return new(loader).module(dir) }

// IsEmpty reports whether the folder has no Terraform code.
func (m Module) IsEmpty() bool { return len(m.bodies) == 0 }

// HasBackend reports whether there is a backend block or a cloud block.
func (m Module) HasBackend() bool {
	return len(blocksOf(m.settings(), "backend", 1))+len(blocksOf(m.settings(), "cloud", 0)) > 0
}

// settings are the bodies of the terraform blocks.
func (m Module) settings() []hcl.Body { return bodiesOf(blocksOf(m.bodies, "terraform", 0)) }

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
