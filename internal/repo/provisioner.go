package repo

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Reference is an attribute of a resource. The address starts at the folder of
// the file that refers to it.
type Reference struct{ Resource, Attribute string }

var (
	resourceHeader = regexp.MustCompile(`^resource\s+"?([\w-]+)"?\s+"?([\w-]+)"?`)
	// marker stands for an expansion, by its number in the line.
	marker       = regexp.MustCompile(`\$\{X(\d+)\}`)
	anyResource  = regexp.MustCompile(`(?:^|[^\w.])(self|[a-z0-9]+_\w+\.[\w-]+)(?:\[(\d+|"[^"]*")\]|\.(\d+)\.)?`)
	ownAttribute = regexp.MustCompile(`^([a-z0-9]+_\w+\.[\w-]+(?:\[\d+\])?)\.(\w+)$`)
	moduleOutput = regexp.MustCompile(`^module\.([\w-]+)\.([\w-]+)$`)
)

// markExpansions leaves each expansion of a line as one word.
func markExpansions(line string) (marked string, expansions []string) {
	marked = expansion.ReplaceAllStringFunc(line, func(text string) string {
		expansions = append(expansions, text)
		return "${X" + strconv.Itoa(len(expansions)-1) + "}"
	})
	return marked, expansions
}

// readReferences looks at what a provisioner's command takes from Terraform. self
// is the resource that it stands in.
func (c *Command) readReferences(expansions []string, self string) {
	expand := func(text string) string {
		return marker.ReplaceAllStringFunc(text, func(mark string) string {
			if i, _ := strconv.Atoi(marker.FindStringSubmatch(mark)[1]); i < len(expansions) {
				return expansions[i]
			}
			return mark
		})
	}
	for _, list := range c.Inventories {
		for _, match := range anyResource.FindAllStringSubmatch(expand(list), -1) {
			switch index := match[2] + match[3]; {
			case !strings.Contains(list, ","):
			case match[1] == "self":
				c.Machines = append(c.Machines, self)
			case index != "":
				c.Machines = append(c.Machines, match[1]+"["+index+"]")
			default:
				c.Machines = append(c.Machines, match[1])
			}
		}
	}
	c.Values = map[string]Reference{}
	for _, argument := range c.ExtraVars {
		for word := range strings.FieldsSeq(argument) {
			name, value, _ := strings.Cut(word, "=")
			if value == marker.FindString(value) {
				c.Values[name] = follow(expand(value), filepath.Dir(c.File), 0)
			}
		}
	}
}

// follow goes through the outputs of local modules. It gives nothing unless the
// expression is just one attribute.
func follow(expr, dir string, depth int) Reference {
	const deepest = 5
	expr = strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(strings.Trim(expr, `"`), "${"), "}"))
	if match := ownAttribute.FindStringSubmatch(expr); match != nil {
		return Reference{Resource: match[1], Attribute: match[2]}
	}
	match := moduleOutput.FindStringSubmatch(expr)
	if match == nil || depth == deepest {
		return Reference{}
	}
	dir = filepath.Join(dir, strings.Trim(argumentOf(dir, "module", match[1], "source"), `"`))
	inner := follow(argumentOf(dir, "output", match[2], "value"), dir, depth+1)
	if inner.Resource != "" {
		inner.Resource = "module." + match[1] + "." + inner.Resource
	}
	return inner
}

// argumentOf gives the text of an argument of one of a folder's blocks, or "".
func argumentOf(dir, kind, label, name string) string {
	for _, path := range filesIn(dir) {
		if !hasExtension(path, ".tf", ".tofu") {
			continue
		}
		text := readText(path)
		// A mistake elsewhere in the file is Terraform's to report.
		file, _ := hclsyntax.ParseConfig(text, path, hcl.InitialPos)
		for _, block := range file.Body.(*hclsyntax.Body).Blocks {
			if argument := block.Body.Attributes[name]; argument != nil && block.Type == kind && slices.Equal(block.Labels, []string{label}) {
				return string(argument.Expr.Range().SliceBytes(text))
			}
		}
	}
	return ""
}
