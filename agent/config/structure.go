package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/inventory/rules"
)

// maxNameLength keeps a step's name fit to be part of a file's.
const maxNameLength = 64

// structure checks a file against the schema: its names, its labels, and what
// each expression refers to.
type structure struct {
	diags hcl.Diagnostics
	// expressions are those that refer to something.
	expressions []hcl.Expression
	// constants are the expressions that refer to nothing.
	constants []hcl.Expression
}

func (s *structure) fail(at hcl.Range, summary, format string, args ...any) {
	s.diags = append(s.diags, attr.Problem(at, summary, format, args...))
}

// checkBody checks one body; outer is the schema of the block around it.
func (s *structure) checkBody(body *hclsyntax.Body, place string, want, outer schema) {
	for _, attribute := range attributesOf(body) {
		name := attribute.Name
		if level, ok := want.attributes[name]; ok {
			s.checkReferences(attribute, level)
		} else if _, isBlock := want.blocks[name]; isBlock {
			s.fail(attribute.NameRange, "Unsupported argument", "%s is a block: write %s { ... } with no equals sign.", name, name)
		} else {
			s.fail(attribute.NameRange, "Unsupported argument", "An argument named %q is not expected %s. %s", name, place, want.advice(name, outer))
		}
	}
	seen := map[string]*hclsyntax.Block{}
	for _, block := range body.Blocks {
		inner, ok := want.blocks[block.Type]
		if !ok {
			if _, isAttribute := want.attributes[block.Type]; isAttribute && block.Type == "include" {
				s.fail(block.TypeRange, "Unsupported block type", `include is an argument: write include = ["PATH"].`)
			} else if isAttribute {
				s.fail(block.TypeRange, "Unsupported block type", "%s is an argument: write %s = { ... }.", block.Type, block.Type)
			} else {
				s.fail(block.TypeRange, "Unsupported block type", "A block of type %q is not expected %s. %s", block.Type, place, want.advice(block.Type, outer))
			}
			continue
		}
		s.checkLabels(block, inner.naming)
		title := attr.Title(block)
		if first := seen[title]; first != nil && (!inner.repeats || len(block.Labels) > 0 || inner.foreign) {
			s.fail(block.DefRange(), "Duplicate block", "There is already a %s block %s. Merge the two%s.",
				title, placeFrom(block.TypeRange, first.TypeRange), map[bool]string{true: ", or give each a name of its own"}[inner.repeats])
		}
		seen[title] = block
		if !inner.foreign {
			s.checkBody(block.Body, "in "+title, inner, want)
		}
	}
}

// placeFrom words where something is, for a message about here.
func placeFrom(here, there hcl.Range) string {
	if here.Filename == there.Filename {
		return fmt.Sprintf("on line %d", there.Start.Line)
	}
	return fmt.Sprintf("at %s:%d", there.Filename, there.Start.Line)
}

// advice says what to do about a name that the block does not know.
func (want schema) advice(name string, outer schema) string {
	if hint := want.hints[name]; hint != "" {
		return hint
	}
	var homes []string
	for _, kind := range slices.Sorted(maps.Keys(want.blocks)) {
		if _, ok := want.blocks[kind].attributes[name]; ok {
			homes = append(homes, kind)
		}
	}
	if len(homes) > 0 {
		return fmt.Sprintf("It belongs inside %s { ... }.", attr.Alternatives(homes))
	}
	if _, ok := outer.attributes[name]; ok {
		return "It belongs in the block around this one."
	}
	known := slices.AppendSeq(slices.Collect(maps.Keys(want.attributes)), maps.Keys(want.blocks))
	slices.Sort(known)
	return attr.Suggest(name, known)
}

func (s *structure) checkLabels(block *hclsyntax.Block, want naming) {
	switch {
	case want == unnamed && len(block.Labels) > 0:
		s.fail(block.LabelRanges[0], "Extraneous label", "A %s block has no name: write %s { ... }.", block.Type, block.Type)
	case want == named && len(block.Labels) == 0:
		s.fail(block.TypeRange, "Missing name", `A %s needs a name: write %s "NAME" { ... }.`, block.Type, block.Type)
	case len(block.Labels) > 1:
		s.fail(block.LabelRanges[1], "Extraneous label", "A %s block has one name.", block.Type)
	case len(block.Labels) == 1 && !validName(block.Labels[0]):
		s.fail(block.LabelRanges[0], "Invalid name",
			"A name has up to %d letters, digits, underscores, hyphens and dots, and starts with neither of the last two.", maxNameLength)
	}
}

func validName(name string) bool {
	const word = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	return name != "" && len(name) <= maxNameLength && strings.Contains(word, name[:1]) && strings.Trim(name, word+"-.") == ""
}

// visibilityOf is the level that an expression needs to use a variable.
func visibilityOf(root string) (level visibility, known bool) {
	switch root {
	case "workspace":
		return seesWorkspace, true
	case "repository":
		return seesNoData, true
	case "group", "output", "resource", "cluster", "source":
		return seesState, true
	case "step":
		return seesResults, true
	case "host":
		return seesHost, true
	}
	return 0, false
}

func (s *structure) checkReferences(attribute *hclsyntax.Attribute, level visibility) {
	references := attribute.Expr.Variables()
	if len(references) > 0 {
		s.expressions = append(s.expressions, attribute.Expr)
	} else {
		s.constants = append(s.constants, attribute.Expr)
	}
	before := len(s.diags)
	for _, reference := range references {
		name := attribute.Name
		root := reference.RootName()
		at := reference.SourceRange()
		needs, known := visibilityOf(root)
		found := len(s.diags)
		switch {
		case !known && level == seesNoData:
			s.fail(at, "Unknown variable", "muster has no variable %q. For the shell's, write $%s or $${%s}.", root, root, root)
		case !known && isBareWord(attribute.Expr, reference):
			s.fail(at, "Unknown variable", "There is no variable named %q. If it is text, put it in quotes.", root)
		case !known || needs <= level && (level != seesHostAlone || needs != seesResults):
		case level == seesNoData:
			s.fail(at, "State in a script", "%s may not refer to %s, since text from the state or a result would run as code. "+
				"Pass the value in options { environment_variables = { NAME = ... } } and read NAME in the script.", name, root)
		case level == seesWorkspace:
			s.fail(at, "Value not known yet", "%s is needed before the state is read, so it cannot use %s. It can use workspace and functions.", name, root)
		case root == "host":
			s.fail(at, "No host here", "%s is evaluated once, not for each host. Use a group, as in group.masters[0].address.", name)
		default:
			s.fail(at, "Value not known yet", "%s is needed before any step runs, so it cannot use a step's result.", name)
		}
		if known && len(s.diags) > found {
			blameUse(s.diags[found], attribute)
		}
	}
	if len(s.diags) == before {
		s.diags = append(s.diags, rules.CheckExpression(attribute.Expr, true, "step", "repository")...)
	}
}

// isBareWord spots `type = bash` and `on = [create]`.
func isBareWord(expr hclsyntax.Expression, reference hcl.Traversal) bool {
	switch expr.(type) {
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.TupleConsExpr:
		return len(reference) == 1 && attr.Nearest(reference.RootName(), []string{"workspace"}) == ""
	}
	return false
}

// attributesOf lists a body's own attributes in file order.
func attributesOf(body *hclsyntax.Body) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte)
	})
}

// expressionsOf lists the expressions of a body and of the blocks in it.
func expressionsOf(body *hclsyntax.Body) []hcl.Expression {
	var expressions []hcl.Expression
	for _, attribute := range attributesOf(body) {
		expressions = append(expressions, attribute.Expr)
	}
	for _, block := range body.Blocks {
		expressions = append(expressions, expressionsOf(block.Body)...)
	}
	return expressions
}

func findBlock(body *hclsyntax.Body, kind string) *hclsyntax.Block {
	for _, block := range body.Blocks {
		if block.Type == kind {
			return block
		}
	}
	return nil
}

func firstReference(root string, expressions ...hcl.Expression) hcl.Traversal {
	for _, expr := range expressions {
		for _, reference := range expr.Variables() {
			if reference.RootName() == root {
				return reference
			}
		}
	}
	return nil
}

func refersTo(root string, expressions ...hcl.Expression) bool {
	return firstReference(root, expressions...) != nil
}
