package agent

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
)

// writeLocalCopy keeps the inventory block's `file` current, in the format that
// its name suggests.
func (r *Reconciler) writeLocalCopy(inv *inventory.Inventory) error {
	path := r.pipeline.Rules.File
	if path == "" {
		return nil
	}
	encode := format.INI
	switch filepath.Ext(path) {
	case ".yml", ".yaml":
		encode = format.YAML
	case ".json":
		encode = format.JSON
	}
	var text bytes.Buffer
	if err := encode(&text, inv); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if inv.HasSecrets() {
		mode = 0o600
	}
	old, _ := os.ReadFile(path)
	if file, err := os.Stat(path); err == nil && bytes.Equal(old, text.Bytes()) && file.Mode().Perm()&^mode == 0 {
		return nil
	}
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = renameio.WriteFile(path, text.Bytes(), mode, renameio.WithTempDir(filepath.Dir(path)), renameio.IgnoreUmask(),
			renameio.WithStaticPermissions(mode))
	}
	if err != nil {
		return fmt.Errorf("write the inventory block's file: %w", err)
	}
	return nil
}
