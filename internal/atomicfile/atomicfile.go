// Package atomicfile writes the files that muster makes for other programs to read.
package atomicfile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const (
	ownerOnly = 0o600
	readable  = 0o644
)

// WriteIfChanged replaces a file atomically, unless it has the content already.
// It writes through a symlink. A private file can be read by its owner alone,
// from its first byte on; any other keeps the mode that it had.
func WriteIfChanged(path string, content []byte, private bool) error {
	if err := write(path, content, private); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func write(path string, content []byte, private bool) error {
	info, err := os.Stat(path)
	if err != nil {
		return replace(path, content, private)
	}
	if !info.Mode().IsRegular() {
		// A pipe or a device, such as /dev/stdout, cannot be replaced.
		return os.WriteFile(path, content, ownerOnly)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	old, err := os.ReadFile(target)
	if err != nil || !bytes.Equal(old, content) {
		return replace(target, content, private)
	}
	if private && info.Mode().Perm() != ownerOnly {
		return os.Chmod(target, ownerOnly)
	}
	return nil
}

func replace(path string, content []byte, private bool) error {
	// The temporary name starts with a dot, so Ansible never reads it as an inventory.
	options := []renameio.Option{renameio.WithTempDir(filepath.Dir(path))}
	if private {
		options = append(options, renameio.WithStaticPermissions(ownerOnly))
	} else {
		options = append(options, renameio.WithPermissions(readable), renameio.WithExistingPermissions())
	}
	pending, err := renameio.NewPendingFile(path, options...)
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // the error that matters is the write's
	if _, err := pending.Write(content); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
