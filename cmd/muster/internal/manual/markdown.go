package manual

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// CommandsPage is docs/commands.md.
func CommandsPage(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Generated from the commands' help by `UPDATE=1 go test ./cmd/muster -run CommandsPage`. -->\n\n")
	writeCommand(&page, root)
	page.WriteString("\n| Command | Does |\n|---|---|\n")
	for _, cmd := range Commands(root) {
		fmt.Fprintf(&page, "| [%s](#%s) | %s |\n", strings.TrimPrefix(cmd.CommandPath(), "muster "), pageName(cmd), cmd.Short)
	}
	page.WriteString("\n`muster completion bash|zsh|fish|powershell` prints a completion script.\n")
	for _, cmd := range Commands(root) {
		fmt.Fprintf(&page, "\n## %s\n\n```\n%s\n```\n\n", cmd.CommandPath(), synopsis(cmd))
		writeCommand(&page, cmd)
	}
	return page.String()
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
