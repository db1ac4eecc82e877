// Package atomicfile writes the files that muster makes for other programs to read.
package atomicfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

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

// Rewrite replaces one of the operator's own files atomically, through a symlink. It
// keeps the mode, the owner and the group, on which a service may depend to read it.
func Rewrite(path string, content []byte) error {
	if err := rewrite(path, content); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func rewrite(path string, content []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	pending, err := renameio.NewPendingFile(target, renameio.WithTempDir(filepath.Dir(target)), renameio.WithStaticPermissions(info.Mode().Perm()))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // the error that matters is the write's
	if owner, ok := info.Sys().(*syscall.Stat_t); ok {
		if err := pending.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return fmt.Errorf("keep its owner and group: %w", err)
		}
	}
	if _, err := pending.Write(content); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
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
