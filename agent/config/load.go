package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/templates"
)

const defaultName = "muster"

// Load reads a file, or each *.hcl in a folder, in order of name. Every error
// is an *Error, which lists all the mistakes found.
func Load(path string) ([]*Pipeline, error) {
	files, err := configFiles(path)
	if err != nil {
		return nil, err
	}
	var pipelines []*Pipeline
	var failures []error
	for _, file := range files {
		p, err := loadFile(file)
		if err != nil {
			failures = append(failures, err)
		}
		pipelines = append(pipelines, p)
	}
	if err := checkIncludes(pipelines, files); err != nil {
		return nil, err
	}
	if len(failures) > 0 {
		return nil, joinErrors(failures)
	}
	return pipelines, nil
}

// Empty is the pipeline of someone who has no configuration.
func Empty(dir string) *Pipeline {
	p := &Pipeline{Name: defaultName, Dir: dir, file: &hclsyntax.Body{}}
	// With no blocks there is nothing to find fault with.
	p.Rules, _ = rules.Decode(nil, dir, templates.Env())
	_ = p.decodeSettings("", nil)
	return p
}

func configFiles(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, unreadable(path, err)
	} else if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	var files []string
	for _, entry := range entries {
		// Hidden files include .terraform.lock.hcl and editors' locks.
		if name := entry.Name(); stem(name) != name && !strings.HasPrefix(name, ".") && !entry.IsDir() {
			files = append(files, filepath.Join(path, name))
		}
	}
	if len(files) == 0 {
		return nil, errorf("the folder %s holds no *.hcl file; 'muster init' writes one", path)
	}
	return files, nil
}

// NameOf is the name of the pipeline in a file, which it does not read.
func NameOf(path string) string {
	return cmp.Or(strings.TrimLeft(stem(filepath.Base(path)), "."), defaultName)
}

// stem is a file's name without .hcl, in any letter case.
func stem(name string) string {
	if extension := filepath.Ext(name); strings.EqualFold(extension, ".hcl") {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

func unreadable(path string, err error) *Error {
	if errors.Is(err, fs.ErrNotExist) {
		return errorf("the configuration %s does not exist; check -c and MUSTER_CONFIG, or write one with 'muster init'", path)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return errorf("cannot read the configuration %s: %v", path, err)
}

func loadFile(path string) (*Pipeline, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse reads UTF-8 text as if it were the file at a path, which need not exist.
func Parse(path string, text []byte) (*Pipeline, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	whole := assemble(path, filepath.Dir(absolute), text)
	if whole.diags.HasErrors() {
		return nil, newError(whole.diags, nil)
	}
	p := &Pipeline{
		Name:     NameOf(path),
		Path:     absolute,
		Dir:      filepath.Dir(absolute),
		Digest:   digestOf(whole.files),
		file:     whole.body,
		included: whole.files[1:],
	}
	if diags := p.decode(); diags.HasErrors() {
		return nil, newError(diags, nil)
	}
	return p, nil
}

func digestOf(files []sourceFile) string {
	digest := sha256.New()
	for i, file := range files {
		if i > 0 {
			digest.Write([]byte{0})
		}
		digest.Write(file.text)
	}
	return hex.EncodeToString(digest.Sum(nil))
}
