package config_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/test/lab"
)

// releasedForm is an expression, and the texts whose hashes the first release stored for it.
type releasedForm struct{ expression, definition, outline string }

func releasedForms(t *testing.T) []releasedForm {
	t.Helper()
	text, err := os.ReadFile("testdata/released-forms.txt")
	lab.Must(t, err)
	var forms []releasedForm
	// The first paragraph describes the file.
	for _, paragraph := range strings.Split(strings.TrimSpace(string(text)), "\n\n")[1:] {
		lines := strings.Split(paragraph, "\n")
		if len(lines) != 3 {
			t.Fatalf("want an expression, a definition and an outline:\n%s", paragraph)
		}
		forms = append(forms, releasedForm{lines[0], lines[1], lines[2]})
	}
	return forms
}

func spellForm(t *testing.T, expression string) releasedForm {
	t.Helper()
	p := load(t, fmt.Sprintf("step \"s\" {\n  type = \"ansible\"\n  playbook = \"p\"\n  extra_vars = { v = %s }\n}", expression))
	scope, _ := scopeOf(t, p, nil)
	definition, err := p.Step("s").Definition(scope, nil)
	lab.Must(t, err)
	outline, err := p.Step("s").Outline()
	lab.Must(t, err)
	return releasedForm{expression, string(definition), string(outline)}
}

// A difference here would run the step again on every host after an upgrade.
func TestDefinitionsAreSpeltAsInTheRelease(t *testing.T) {
	for _, want := range releasedForms(t) {
		got := spellForm(t, want.expression)
		equal(t, "definition of "+want.expression, got.definition, want.definition)
		equal(t, "outline of "+want.expression, got.outline, want.outline)
		if strings.Contains(got.outline, "(unlisted)") {
			t.Errorf("formOf has no label for a part of %s", want.expression)
		}
	}
}

func TestEveryNodeAndOperatorOfHCLHasAPinnedForm(t *testing.T) {
	// Structure is no expression, and a file with a syntax error is never loaded.
	pinnedNodes := []string{"Body", "Attributes", "Attribute", "Blocks", "Block", "ExprSyntaxError"}
	pinnedOperators := map[*hclsyntax.Operation]bool{}
	for _, form := range releasedForms(t) {
		expr, diags := hclsyntax.ParseExpression([]byte(form.expression), "", hcl.InitialPos)
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
			pinnedNodes = append(pinnedNodes, reflect.Indirect(reflect.ValueOf(node)).Type().Name())
			switch node := node.(type) {
			case *hclsyntax.BinaryOpExpr:
				pinnedOperators[node.Op] = true
			case *hclsyntax.UnaryOpExpr:
				pinnedOperators[node.Op] = true
			}
			return nil
		})
	}

	nodes, operators := declaredByHCL(t)
	if !slices.Contains(nodes, "ForExpr") {
		t.Fatalf("the library's nodes were not found in its source: got %q", nodes)
	}
	for _, node := range nodes {
		if !slices.Contains(pinnedNodes, node) {
			t.Errorf("HCL has the node %s: give it a label in formOf, and an example in released-forms.txt", node)
		}
	}
	if len(operators) != len(pinnedOperators) {
		t.Errorf("HCL has the operators %q, and released-forms.txt has only %d", operators, len(pinnedOperators))
	}
}

// declaredByHCL reads the library's source, since reflection cannot list a package's types.
func declaredByHCL(t *testing.T) (nodes, operators []string) {
	t.Helper()
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/hashicorp/hcl/v2/hclsyntax").Output()
	lab.Must(t, err)
	paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "*.go"))
	lab.Must(t, err)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		lab.Must(t, err)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				if node.Name.Name == "walkChildNodes" {
					nodes = append(nodes, receiverType(node))
				}
				return false
			case *ast.ValueSpec:
				if name := node.Names[0].Name; strings.HasPrefix(name, "Op") {
					operators = append(operators, name)
				}
			}
			return true
		})
	}
	return nodes, operators
}

func receiverType(method *ast.FuncDecl) string {
	receiver := method.Recv.List[0].Type
	if pointer, ok := receiver.(*ast.StarExpr); ok {
		receiver = pointer.X
	}
	return fmt.Sprint(receiver)
}
