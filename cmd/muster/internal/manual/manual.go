// Package manual writes the command reference, the man pages and the shell
// completions from the commands' help. cobra's own doc package would put a
// Markdown parser in the binary, and its set-up in every start.
package manual

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Files returns the content of each generated file by its relative path.
func Files(root *cobra.Command) (map[string]string, error) {
	var bash, zsh, fish bytes.Buffer
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	files := map[string]string{
		"commands.md":             CommandsPage(root),
		"completions/muster.bash": bash.String(),
		"completions/_muster":     zsh.String(),
		"completions/muster.fish": fish.String(),
		"man/muster.1":            manPage(root),
	}
	for _, cmd := range Commands(root) {
		files["man/"+pageName(cmd)+".1"] = manPage(cmd)
	}
	return files, err
}

// Commands lists the commands by group, each followed by those under it, leaving out cobra's own.
func Commands(root *cobra.Command) []*cobra.Command {
	var commands []*cobra.Command
	for _, group := range root.Groups() {
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				commands = append(commands, cmd)
				commands = append(commands, cmd.Commands()...)
			}
		}
	}
	return commands
}

// pageName is such as muster-token-create, for a man page or an anchor.
func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func synopsis(cmd *cobra.Command) string {
	return strings.TrimSuffix(cmd.UseLine(), " [flags]") + " [flags]"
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
