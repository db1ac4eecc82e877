package compare

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/varsdir"
)

// learnVaults tells secrecy what the encrypted files hold, because Ansible lists
// their variables decrypted and with no mark.
func (l *lister) learnVaults(ctx context.Context, varsDir string) error {
	var ofVariables []string
	for _, dir := range slices.Concat([]string{l.varsDir(), varsDir}, l.views) {
		for _, name := range varsdir.Folders() {
			if dir != "" {
				ofVariables = append(ofVariables, encryptedFiles(filepath.Join(dir, name), 0)...)
			}
		}
	}
	// An encrypted inventory can hold a secret anywhere.
	l.secrecy.everything = len(without(encryptedFiles(l.path, 0), ofVariables)) > 0
	for _, file := range sortedKeys(setOf(ofVariables)) {
		text, err := l.runBeside(ctx, "ansible-vault", append([]string{"view", file}, l.vaultArguments...)...)
		var vars map[string]any
		if err != nil || yaml.Unmarshal(text, &vars) != nil {
			l.secrecy.everything = true
		}
		for name, value := range vars {
			l.secrecy.add(name, value)
		}
	}
	return ctx.Err()
}

// encryptedFiles follows links, as Ansible does, and gives up on a loop of them.
func encryptedFiles(path string, depth int) (files []string) {
	const deepest = 8
	entries, err := os.ReadDir(path)
	if err != nil {
		if text, _ := os.ReadFile(path); bytes.HasPrefix(text, []byte("$ANSIBLE_VAULT;")) {
			return []string{path}
		}
	}
	for _, entry := range entries {
		if depth < deepest && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, encryptedFiles(filepath.Join(path, entry.Name()), depth+1)...)
		}
	}
	return files
}
