package onboard

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/internal/repo"
)

// usualEnvironment gives one spelling for the usual names of an environment, else "".
func usualEnvironment(name string) string {
	switch name = strings.ToLower(name); name {
	case "pro", "prd", "prod", "production":
		return "production"
	case "stg", "stage", "staging":
		return "staging"
	case "dev", "devel", "develop", "development":
		return "development"
	case "pre", "preprod":
		return "preprod"
	case "tst", "test", "testing":
		return "test"
	case "qa", "uat", "sandbox":
		return name
	}
	return ""
}

func sameEnvironment(a, b string) bool {
	return a != "" && cmp.Or(usualEnvironment(a), a) == cmp.Or(usualEnvironment(b), b)
}

// stems are the parts of a path within the repository, without their extensions.
func (f *fitting) stems(path string) []string {
	if !repo.Within(f.repo.Dir, path) {
		return nil
	}
	parts := strings.Split(relative(f.repo.Dir, path), string(filepath.Separator))
	if last := len(parts) - 1; !filekind.IsFolder(path) {
		parts[last] = strings.TrimSuffix(parts[last], filepath.Ext(parts[last]))
	}
	return parts
}

// environmentOf finds the part of a path that names an environment: one with a usual
// name, else one in a folder of environments.
func (f *fitting) environmentOf(path string) string {
	parts := f.stems(path)
	if i := slices.IndexFunc(parts, func(part string) bool { return usualEnvironment(part) != "" }); i >= 0 {
		return parts[i]
	}
	for i := 1; i < len(parts); i++ {
		if slices.Contains([]string{"env", "envs", "environment", "environments", "stages"}, parts[i-1]) {
			return parts[i]
		}
	}
	return ""
}

// withWorkspace puts workspaceMark in the place of the environment's name.
func (f *fitting) withWorkspace(path, environment string) string {
	parts := strings.Split(relative(f.repo.Dir, path), string(filepath.Separator))
	i := slices.Index(f.stems(path), environment)
	parts[i] = strings.Replace(parts[i], environment, workspaceMark, 1)
	return filepath.Join(f.repo.Dir, filepath.Join(parts...))
}

// isFor reports whether an inventory's path names an environment, as
// inventories/prod/hosts and hosts-prod.ini do.
func (f *fitting) isFor(inv repo.Inventory, environment string) bool {
	return slices.ContainsFunc(f.stems(inv.Path), func(part string) bool {
		words := strings.FieldsFunc(part, func(r rune) bool { return strings.ContainsRune("._-", r) })
		return slices.ContainsFunc(append(words, part), func(word string) bool { return sameEnvironment(environment, word) })
	})
}
