package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/prose"
)

func newFmtCommand(a *app) *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "fmt [FILE|FOLDER]...",
		Short: "Format the configuration",
		Long: `Indents and aligns the configuration and the files that it includes, as terraform
fmt does, and prints the name of each file that it changes. Only the spacing
changes, so no step runs for it. A file that cannot be parsed is left as it is,
and gives exit code 2.`,
		Example: `  muster fmt
  muster fmt -check /etc/muster`,
		RunE: func(_ *cobra.Command, args []string) error { return runFmt(a, args, check) },
	}
	cmd.Flags().BoolVar(&check, "check", false, "change nothing, and exit 1 if a file is not formatted (also -check)")
	return cmd
}

// withLongCheck accepts Terraform's spelling, `fmt -check`, which would be read as -c heck.
func withLongCheck(root *cobra.Command, args []string) []string {
	at := slices.Index(args, "-check")
	if at < 0 {
		return args
	}
	if cmd, _, err := root.Find(args[:at]); err != nil || cmd.Name() != "fmt" {
		return args
	}
	return slices.Concat(args[:at], []string{"--check"}, args[at+1:])
}

func runFmt(a *app, paths []string, check bool) error {
	if len(paths) == 0 {
		if _, err := os.Lstat(defaultConfig); a.namedConfig() == "" && err != nil {
			return errNoConfig()
		}
		paths = []string{cmp.Or(a.namedConfig(), defaultConfig)}
	}
	files, failures := filesToFormat(paths)
	changed := 0
	for _, file := range files {
		formatted, err := config.Format(file)
		if formatted != nil && !check {
			err = atomicfile.Rewrite(file, formatted)
		}
		if err != nil {
			failures = append(failures, err)
		} else if formatted != nil {
			changed++
			fmt.Fprintln(a.stdout, file)
		}
	}
	switch {
	case len(failures) > 0:
		return failures
	case check && changed > 0:
		return fmt.Errorf("'muster fmt' would change %s", prose.Count(changed, "file"))
	}
	return nil
}

// filesToFormat lists each file once, though several pipelines may include it.
func filesToFormat(paths []string) (files []string, failures severalErrors) {
	for _, path := range paths {
		found, err := config.Files(path)
		if err != nil {
			failures = append(failures, err)
		}
		for _, file := range found {
			if file = filepath.Clean(file); !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files, failures
}
