package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// newGenerateCommand is for packagers. cobra's own doc package would put a
// Markdown parser in the binary, and its set-up in every start.
func newGenerateCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "generate FOLDER",
		Short:  "Write man/*.1, completions/* and commands.md",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := generated(cmd.Root())
			if err != nil {
				return err
			}
			for name, content := range files {
				path := filepath.Join(args[0], name)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func generated(root *cobra.Command) (map[string]string, error) {
	var bash, zsh, fish bytes.Buffer
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	files := map[string]string{
		"commands.md":             commandsPage(root),
		"completions/muster.bash": bash.String(),
		"completions/_muster":     zsh.String(),
		"completions/muster.fish": fish.String(),
		"man/muster.1":            manPage(root),
	}
	for _, cmd := range documented(root) {
		files["man/muster-"+cmd.Name()+".1"] = manPage(cmd)
	}
	return files, err
}

// documented lists the commands by group, leaving out cobra's own.
func documented(root *cobra.Command) []*cobra.Command {
	var commands []*cobra.Command
	for _, group := range root.Groups() {
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				commands = append(commands, cmd)
			}
		}
	}
	return commands
}

func commandsPage(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Generated from the commands' help by `UPDATE=1 go test ./cmd/muster -run CommandsPage`. -->\n\n")
	writeCommand(&page, root)
	page.WriteString("\n| Command | Does |\n|---|---|\n")
	for _, cmd := range documented(root) {
		fmt.Fprintf(&page, "| [%s](#muster-%[1]s) | %s |\n", cmd.Name(), cmd.Short)
	}
	page.WriteString("\n`muster completion bash|zsh|fish|powershell` prints a completion script.\n")
	for _, cmd := range documented(root) {
		fmt.Fprintf(&page, "\n## %s\n\n```\n%s\n```\n\n", cmd.CommandPath(), synopsis(cmd))
		writeCommand(&page, cmd)
	}
	return page.String()
}

func synopsis(cmd *cobra.Command) string {
	return strings.TrimSuffix(cmd.UseLine(), " [flags]") + " [flags]"
}

func writeCommand(page *strings.Builder, cmd *cobra.Command) {
	fmt.Fprintln(page, cmd.Long)
	if options := optionsOf(cmd); len(options) > 0 {
		page.WriteString("\n| Flag | Meaning |\n|---|---|\n")
		cell := strings.NewReplacer("|", `\|`, "\n", " ").Replace
		for _, option := range options {
			fmt.Fprintf(page, "| `%s` | %s |\n", cell(option.spelling), cell(option.meaning))
		}
	}
	if cmd.Example != "" {
		fmt.Fprintf(page, "\n```sh\n%s\n```\n", example(cmd))
	}
}

func example(cmd *cobra.Command) string {
	return strings.ReplaceAll(strings.TrimPrefix(cmd.Example, "  "), "\n  ", "\n")
}

type option struct{ spelling, meaning string }

func optionsOf(cmd *cobra.Command) []option {
	var options []option
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || flag.Name == "help" || flag.Name == "version" {
			return
		}
		value, meaning := pflag.UnquoteUsage(flag)
		spelling := strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(value))
		if flag.Shorthand != "" {
			spelling = "-" + flag.Shorthand + ", " + spelling
		}
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
			meaning += " (default " + flag.DefValue + ")"
		}
		options = append(options, option{spelling, meaning})
	})
	return options
}

// manPage has no date, so that a build can be reproduced.
func manPage(cmd *cobra.Command) string {
	escape := func(text string) string {
		text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`).Replace(text)
		return strings.ReplaceAll("\n"+text, "\n.", "\n\\&.")[1:]
	}
	name := strings.ReplaceAll(cmd.CommandPath(), " ", "-")
	var page strings.Builder
	fmt.Fprintf(&page, ".TH %s 1 \"\" \"muster %s\" \"muster manual\"\n.nh\n.ad l\n", strings.ToUpper(name), version())
	fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n\\fB%s\\fR\n", escape(name), escape(cmd.Short), escape(synopsis(cmd)))
	fmt.Fprintf(&page, ".SH DESCRIPTION\n%s\n", strings.ReplaceAll(escape(cmd.Long), "\n\n", "\n.PP\n"))
	if options := optionsOf(cmd); len(options) > 0 {
		page.WriteString(".SH OPTIONS\n")
		for _, option := range options {
			fmt.Fprintf(&page, ".TP\n\\fB%s\\fR\n%s\n", escape(option.spelling), escape(option.meaning))
		}
	}
	if cmd.Example != "" {
		fmt.Fprintf(&page, ".SH EXAMPLES\n.nf\n%s\n.fi\n", escape(example(cmd)))
	}
	if cmd.HasParent() {
		page.WriteString(".SH SEE ALSO\n\\fBmuster\\fR(1), for the flags that every command takes.\n")
		return page.String()
	}
	page.WriteString(".SH COMMANDS\n")
	for _, child := range documented(cmd) {
		fmt.Fprintf(&page, ".TP\n\\fBmuster\\-%s\\fR(1)\n%s\n", child.Name(), escape(child.Short))
	}
	return page.String()
}
