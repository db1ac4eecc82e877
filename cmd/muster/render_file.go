package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// replaceFile writes content atomically, unless the file already has it. A
// private file can be read by its owner alone, from its first byte on.
func replaceFile(path string, content []byte, private bool) error {
	if err := replaceFileContent(path, content, private); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func replaceFileContent(path string, content []byte, private bool) error {
	const ownerOnly = 0o600
	info, err := os.Stat(path)
	exists := err == nil
	if exists && !info.Mode().IsRegular() {
		// A pipe or a device, such as /dev/stdout, cannot be replaced.
		return os.WriteFile(path, content, ownerOnly)
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if old, err := os.ReadFile(path); exists && err == nil && bytes.Equal(old, content) {
		if private && info.Mode().Perm() != ownerOnly {
			return os.Chmod(path, ownerOnly)
		}
		return nil
	}
	permissions := []renameio.Option{renameio.WithPermissions(fs.FileMode(0o644)), renameio.WithExistingPermissions()}
	if private {
		permissions = []renameio.Option{renameio.WithStaticPermissions(ownerOnly)}
	}
	// The temporary name starts with a dot, so Ansible never reads it as an inventory.
	pending, err := renameio.NewPendingFile(path, append(permissions, renameio.WithTempDir(filepath.Dir(path)))...)
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // the error that matters is the write's
	if _, err := pending.Write(content); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
