package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/manual"
)

// newGenerateCommand is for packagers.
func newGenerateCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "generate FOLDER",
		Short:  "Write man/*.1, completions/* and commands.md",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := manual.Files(cmd.Root())
			if err != nil {
				return err
			}
			for name, content := range files {
				path := filepath.Join(args[0], name)
				if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
					return err
				}
				if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
