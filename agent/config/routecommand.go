package config

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
)

// A route's command runs where muster does, and whoever can tag a machine has a
// say in its arguments. So text from the state may not choose the program,
// start an option, or be more than a plain word in what a shell will read.

// checkCommand refuses a command in which the state's text could not be told
// from the operator's.
func checkCommand(r reader) {
	if !r.Has("command") {
		return
	}
	expr := r.Attribute("command").Expr
	list, isList := expr.(*hclsyntax.TupleConsExpr)
	_, isText := expr.(*hclsyntax.TemplateExpr)
	switch {
	case isText, !isList && usesState(expr):
		r.Invalid("command", `must be written as a list of arguments, as in ["tailscale", "nc", host.name, "22"]`)
	case isList && len(list.Exprs) == 0:
		r.Invalid("command", "must name a program; for a direct route, write via = []")
	case isList && usesState(list.Exprs[0]):
		r.Invalid("command", "cannot take its program from the state; write one route block for each program")
	}
}

func usesState(expr hcl.Expression) bool {
	return slices.ContainsFunc(expr.Variables(), func(reference hcl.Traversal) bool { return reference.RootName() != "workspace" })
}

// readCommand sets the rule's Command, or its Problem.
func (p *Pipeline) readCommand(r reader, rule *route.Rule) {
	value := r.Marked("command")
	items, _ := inventory.Reveal(value).([]any)
	if slices.Contains(items, nil) {
		rule.Problem = "an argument of the command is null"
		return
	}
	command := r.TextsOf("command", inventory.Reveal(value))
	if len(command) == 0 {
		return
	}
	if list, isList := r.Attribute("command").Expr.(*hclsyntax.TupleConsExpr); isList {
		for i, expr := range list.Exprs {
			if problem := unsafeArgument(command, i, expr, r.Eval.Context); problem != "" {
				rule.Problem = problem
				return
			}
		}
	}
	if strings.ContainsFunc(strings.Join(command, ""), unicode.IsControl) {
		rule.Problem = "the command has a line break or another control character, which ssh cannot carry"
		return
	}
	// Ansible starts the command in another folder than muster does.
	if strings.Contains(command[0], "/") {
		command[0] = localPath(p.Dir, command[0])
	}
	rule.Command = command
	rule.Sensitive = secret.IsIn(value)
}

// unsafeArgument says what is wrong with one argument. It quotes nothing of it.
func unsafeArgument(command []string, i int, expr hclsyntax.Expression, ctx *hcl.EvalContext) string {
	if !usesState(expr) {
		return ""
	}
	parts := []hclsyntax.Expression{expr}
	if template, ok := expr.(*hclsyntax.TemplateExpr); ok {
		parts = template.Parts
	}
	// The operator has named an option once there is more than its dashes.
	written := ""
	if !usesState(parts[0]) {
		written = textOf(parts[0], ctx)
	}
	if strings.HasPrefix(command[i], "-") && strings.TrimLeft(written, "-") == "" {
		return "text from the state would become an option of the command"
	}
	if !readByShell(command, i) {
		return ""
	}
	for _, part := range parts {
		if usesState(part) && !isPlainWord(textOf(part, ctx)) {
			return "text from the state would reach a shell; pass it as an argument after the script, and read it as \"$1\""
		}
	}
	return ""
}

// readByShell knows the script of `sh -c`, and the remote command of ssh.
func readByShell(command []string, i int) bool {
	for at, word := range command[:i] {
		switch path.Base(word) {
		case "ssh":
			return true
		case "sh", "ash", "bash", "dash", "fish", "ksh", "mksh", "zsh", "su":
			between := command[at+1 : i]
			flag := slices.IndexFunc(between, func(word string) bool {
				return strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.Contains(word, "c")
			})
			// The script is the first argument after -c that is no option.
			if flag >= 0 && !slices.ContainsFunc(between[flag:], func(word string) bool { return !strings.HasPrefix(word, "-") }) {
				return true
			}
		}
	}
	return false
}

func isPlainWord(text string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-:/@"
	return text != "" && strings.Trim(text, plain) == "" && text[0] != '-'
}

// textOf is empty for a value that is not known, or no text.
func textOf(expr hclsyntax.Expression, ctx *hcl.EvalContext) string {
	value, _ := metered.Value(expr, ctx)
	value, _ = value.UnmarkDeep()
	text, err := convert.Convert(value, cty.String)
	if err != nil || !text.IsKnown() || text.IsNull() {
		return ""
	}
	return text.AsString()
}
