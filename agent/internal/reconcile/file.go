package reconcile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
)

// writeFile keeps the inventory block's `file` current, in the format that
// its name suggests.
func (e *Engine) writeFile(inv *inventory.Inventory) error {
	path := e.pipeline.Rules.File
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
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = atomicfile.WriteIfChanged(path, text.Bytes(), inv.HasSecrets())
	}
	if err != nil {
		return fmt.Errorf("the inventory block's file: %w", err)
	}
	return nil
}
