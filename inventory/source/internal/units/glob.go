package units

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Glob is a path with wildcards.
type Glob struct {
	// top is the folder before the first wildcard, and parts are the rest.
	top   string
	parts []string
}

// IsGlob reports whether a path has a wildcard.
func IsGlob(path string) bool { return strings.ContainsAny(path, "*?") }

// ParseGlob takes a clean pattern for which IsGlob holds. resolve gives the path of the
// folder before its first wildcard, which is no pattern whatever its name.
func ParseGlob(pattern string, resolve func(string) string) (Glob, error) {
	start := 1 + strings.LastIndex(pattern[:strings.IndexAny(pattern, "*?[")], "/")
	glob := Glob{top: resolve(pattern[:start]), parts: strings.Split(pattern[start:], "/")}
	for _, part := range glob.parts {
		if strings.Contains(part, "**") {
			return Glob{}, errors.New("** is not a wildcard here; write one * for each level, or name the folder above Terragrunt's units")
		}
		if _, err := filepath.Match(part, ""); err != nil {
			return Glob{}, errors.New(`the glob is malformed; close each [ with a ], or write it as \[`)
		}
	}
	return glob, nil
}

// Units lists what matches, in order of name. A folder of Terragrunt units stands for them.
func (g Glob) Units() ([]Unit, error) {
	paths, err := g.matches()
	if err != nil {
		return nil, err
	}
	var found []Unit
	for _, path := range paths {
		at, err := g.unitsAt(path)
		if err != nil {
			return nil, err
		}
		found = append(found, at...)
	}
	return named(g.top, found)
}

// matches is filepath.Glob, but that passes over a folder which it cannot list.
// As in a shell, a wildcard matches no leading dot.
func (g Glob) matches() ([]string, error) {
	paths := []string{g.top}
	for _, part := range g.parts {
		var next []string
		for _, path := range paths {
			listing, err := list(path)
			if err != nil {
				return nil, err
			}
			for _, entry := range listing.entries {
				name := entry.Name()
				if fits, _ := filepath.Match(part, name); fits && (!isHidden(name) || isHidden(part)) {
					next = append(next, filepath.Join(path, name))
				}
			}
		}
		paths = next
	}
	return paths, nil
}

func (g Glob) unitsAt(path string) ([]Unit, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		// A * at the end also matches the README beside the units.
		if strings.HasSuffix(g.parts[len(g.parts)-1], "*") && filepath.Ext(path) != ".tfstate" {
			return nil, nil
		}
		return []Unit{{Path: path}}, nil
	}
	listing, err := list(path)
	if err != nil {
		return nil, err
	}
	if listing.isTerraform() && !listing.isTerragrunt() {
		return []Unit{{Path: path}}, nil
	}
	return listing.terragruntUnits()
}
