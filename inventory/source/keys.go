package source

import (
	"fmt"
	"os"

	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory/source/internal/tfconfig"
	"github.com/muster/muster/inventory/state"
)

// Keys finds the passphrases that may open the state if OpenTofu encrypted it:
// the source's own; else those of TF_ENCRYPTION and of the encryption block in
// the Terraform folder that the source names.
func (s *Source) Keys() ([]state.Key, error) {
	passphrase := s.spec.Passphrase
	if s.spec.PassphraseFile != "" {
		var err error
		passphrase, err = readSecret("passphrase_file", s.spec.PassphraseFile)
		if err != nil {
			return nil, err
		}
	}
	return tfconfig.Keys(passphrase, s.moduleDir(), s.spec.Env)
}

// moduleDir is the Terraform folder that the source names, or empty. If it
// names a file, the files beside it are not searched for secrets.
func (s *Source) moduleDir() string {
	if s.spec.From == "-" || isURL(s.spec.From) {
		return ""
	}
	path := s.spec.path()
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return path
	}
	return ""
}

// readSecret gives a file's text without the line end that an editor adds.
func readSecret(setting, path string) (string, error) {
	secret, err := textfile.ReadValue(path)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", setting, err)
	}
	if secret == "" {
		return "", fmt.Errorf("%s %s is empty", setting, path)
	}
	return secret, nil
}
