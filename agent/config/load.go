package config

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/templates"
)

const (
	defaultName = "muster"
	// maxFileSize stops a state, named with -c by mistake, from being parsed.
	maxFileSize = 4 << 20
)

// Load reads a file, or each *.hcl in a folder, in order of name. Every error
// is an *Error, which lists all the mistakes found.
func Load(path string) ([]*Pipeline, error) {
	files, err := configFiles(path)
	if err != nil {
		return nil, err
	}
	var pipelines []*Pipeline
	var failures []string
	for _, file := range files {
		p, err := loadFile(file)
		if err != nil {
			failures = append(failures, err.Error())
		}
		pipelines = append(pipelines, p)
	}
	if len(failures) > 0 {
		return nil, &Error{strings.Join(failures, "\n")}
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
		if name := entry.Name(); strings.HasSuffix(name, ".hcl") && !strings.HasPrefix(name, ".") && !entry.IsDir() {
			files = append(files, filepath.Join(path, name))
		}
	}
	if len(files) == 0 {
		return nil, errorf("the folder %s holds no *.hcl file; 'muster init' writes one", path)
	}
	return files, nil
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
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	file, diags := hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	if diags.HasErrors() {
		// What follows a syntax error is mostly its echo.
		return nil, newError(diags[:1], nil)
	}
	digest := sha256.Sum256(text)
	p := &Pipeline{
		Name:   cmp.Or(strings.TrimLeft(strings.TrimSuffix(filepath.Base(path), ".hcl"), "."), defaultName),
		Path:   absolute,
		Dir:    filepath.Dir(absolute),
		Digest: hex.EncodeToString(digest[:]),
		file:   file.Body.(*hclsyntax.Body),
	}
	if diags := p.decode(); diags.HasErrors() {
		return nil, newError(diags, nil)
	}
	return p, nil
}

// readText gives the file as UTF-8 with Unix line ends, however it was saved.
// A carriage return left in a heredoc would break the script in it.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	if len(raw) > maxFileSize {
		return nil, errorf("%s is larger than %d MB, so it is no configuration; a state is named as an argument or in a source block", path, maxFileSize>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unmarkedEncoding(raw).NewDecoder()), raw)
	if err != nil {
		return nil, unreadable(path, err)
	}
	text = bytes.TrimLeft(text, "\ufeff")
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, errorf("%s:1: this is JSON, and a configuration is HCL; a state is named as an argument or in a source block", path)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return text, nil
}

// unmarkedEncoding knows UTF-16 with no byte order mark by its first character,
// which is ASCII in any configuration.
func unmarkedEncoding(raw []byte) encoding.Encoding {
	switch {
	case len(raw) >= 2 && raw[0] != 0 && raw[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case len(raw) >= 2 && raw[0] == 0 && raw[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}
