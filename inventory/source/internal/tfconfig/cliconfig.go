package tfconfig

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/scanner"
	"github.com/hashicorp/hcl/hcl/token"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory/source/internal/backend"
)

// cliConfig is what muster reads of ~/.terraformrc and its like. Unlike a
// module, these files are in HCL 1.
type cliConfig struct {
	Credentials map[string]map[string]any `hcl:"credentials"`
	Helpers     map[string]struct {
		Args []string `hcl:"args"`
	} `hcl:"credentials_helper"`
	Hosts map[string]struct {
		Services map[string]any `hcl:"services"`
	} `hcl:"host"`
}

type cliConfigFile struct {
	cliConfig
	path string
}

// Services are those that a host block sets in place of discovery, or nil.
func Services(host string, env backend.Env) backend.Settings {
	for _, file := range slices.Backward(cliConfigFiles(new(loader), env)) {
		if services := forHost(file.Hosts, canonicalHost(host)).Services; services != nil {
			return services
		}
	}
	return nil
}

// forHost gives the block for a canonical host, however its label spells it.
func forHost[T any](blocks map[string]T, host string) (block T) {
	for _, label := range slices.Sorted(maps.Keys(blocks)) {
		if canonicalHost(label) == host {
			block = blocks[label]
		}
	}
	return block
}

// cliConfigFiles are in the order in which a later one wins.
func cliConfigFiles(load *loader, env backend.Env) []cliConfigFile {
	var paths []string
	if named := env.Get("TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"); named != "" {
		paths = []string{named}
	} else {
		if xdg := env.Get("XDG_CONFIG_HOME"); xdg != "" {
			paths = append([]string{filepath.Join(xdg, "opentofu", "tofurc")}, rcFilesIn(filepath.Join(xdg, "opentofu"))...)
		}
		if home := env.Get("HOME"); home != "" {
			paths = append(paths, filepath.Join(home, ".terraformrc"), filepath.Join(home, ".tofurc"))
			paths = append(paths, rcFilesIn(filepath.Join(home, ".terraform.d"))...)
		}
	}
	var files []cliConfigFile
	for _, path := range paths {
		config, err := readCLIConfig(path)
		if err == nil {
			files = append(files, cliConfigFile{config, path})
		}
		load.note(err)
	}
	return files
}

func rcFilesIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(strings.TrimSuffix(entry.Name(), ".json"), ".tfrc") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// readCLIConfig quotes nothing in its errors, since the file holds secrets.
func readCLIConfig(path string) (config cliConfig, err error) {
	content, err := textfile.Read(path)
	if err != nil {
		return config, err
	}
	// The parser refuses a stray byte even in a comment.
	text := bytes.ToValidUTF8(content, []byte(strayByte))
	if nestsTooDeeply(text) {
		return config, fmt.Errorf("%s: %w", path, limits.ErrDepth)
	}
	invalid := fmt.Errorf("%s: the syntax is invalid", path)
	// The library panics on some literals, such as a number that is too large.
	defer func() {
		if recover() != nil {
			err = invalid
		}
	}()
	err = hcl1.Unmarshal(text, &config)
	if at, hasPlace := errors.AsType[*parser.PosError](err); hasPlace && at.Pos.Line > 0 {
		return config, fmt.Errorf("%s:%d: the syntax is invalid", path, at.Pos.Line)
	}
	if err != nil {
		return config, invalid
	}
	for _, credentials := range config.Credentials {
		if strings.Contains(backend.Settings(credentials).Text("token"), strayByte) {
			return config, textfile.Check(path, 1, content)
		}
	}
	return config, nil
}

const strayByte = "\uFFFD"

// nestsTooDeeply also serves for JSON, whose brackets scan alike.
func nestsTooDeeply(text []byte) bool {
	tokens := scanner.New(text)
	tokens.Error = func(token.Pos, string) {}
	for depth := 0; depth <= limits.Depth; {
		switch tokens.Scan().Type {
		case token.LBRACE, token.LBRACK:
			depth++
		case token.RBRACE, token.RBRACK:
			depth--
		case token.EOF:
			return false
		default:
		}
	}
	return true
}
