package desired

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// WriteLocalCopy keeps the inventory block's `file` current, if it names one.
func WriteLocalCopy(p *config.Pipeline, built *rules.Result, inv *inventory.Inventory) error {
	if p.Rules.File == "" {
		return nil
	}
	if err := writeLocalCopy(p, built, inv); err != nil {
		return fmt.Errorf("the inventory block's file: %w", err)
	}
	return nil
}

func writeLocalCopy(p *config.Pipeline, built *rules.Result, inv *inventory.Inventory) error {
	path := p.Rules.File
	document, err := Export(p, built, inv, FormatOf(path))
	if err != nil {
		return err
	}
	text, err := document.Encode()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.WriteIfChanged(path, text, document.HoldsSecrets())
}
