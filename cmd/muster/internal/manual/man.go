package manual

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// manPage has no date, so that a build can be reproduced.
func manPage(cmd *cobra.Command) string {
	escape := func(text string) string {
		text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`).Replace(text)
		return strings.ReplaceAll("\n"+text, "\n.", "\n\\&.")[1:]
	}
	name := pageName(cmd)
	var page strings.Builder
	fmt.Fprintf(&page, ".TH %s 1 \"\" \"muster %s\" \"muster manual\"\n.nh\n.ad l\n", strings.ToUpper(name), cmd.Root().Version)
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
	for _, child := range Commands(cmd) {
		fmt.Fprintf(&page, ".TP\n\\fB%s\\fR(1)\n%s\n", escape(pageName(child)), escape(child.Short))
	}
	return page.String()
}
