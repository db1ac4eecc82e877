package terragrunt

import (
	"os"
	"path/filepath"
	"regexp"

	"github.com/muster/muster/internal/textfile"
)

// NamedBackends lists the types of backend that are spelled out in the .hcl files in dir, which
// is absolute, and above it in its repository. It is for a unit that cannot be rendered.
func NamedBackends(dir string) (kinds []string) {
	// This fits both remote_state's argument and the block in a generated text.
	mention := regexp.MustCompile(`\bbackend\s*=?\s*\\?"(\w+)\\?"`)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".hcl" {
			continue
		}
		text, _ := textfile.Read(filepath.Join(dir, entry.Name()))
		for _, match := range mention.FindAllSubmatch(text, -1) {
			kinds = append(kinds, string(match[1]))
		}
	}
	if isTop(dir, entries) {
		return kinds
	}
	return append(kinds, NamedBackends(filepath.Dir(dir))...)
}
