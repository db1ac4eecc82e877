package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/internal/sshargs"
	"github.com/muster/muster/inventory"
)

func routeSchema() schema {
	return schema{
		naming: mayBeNamed, repeats: true,
		attributes: seeing(seesHostAlone, "where", "via", "command", "tunnel"),
		hints: map[string]string{
			"hosts": `Choose hosts with where, as in where = contains(host.roles, "db").`,
			"when":  `Did you mean "where"?`,
			"jump":  `Did you mean "via"?`, "bastion": `Did you mean "via"?`, "proxy_jump": `Did you mean "via"?`,
			"proxy_command": `Did you mean "command"? It is a list of arguments.`,
		},
	}
}

// routeBlock is a route block, before it is evaluated for a host.
type routeBlock struct {
	node        *hclsyntax.Block
	expressions []hcl.Expression
	// title names the block and its line.
	title string
}

func (p *Pipeline) routeBlocks() []routeBlock {
	var blocks []routeBlock
	for _, node := range p.file.Blocks {
		if node.Type == "route" {
			title := fmt.Sprintf("%s at %s:%d", attr.Title(node), filepath.Base(node.TypeRange.Filename), node.TypeRange.Start.Line)
			blocks = append(blocks, routeBlock{node: node, expressions: expressionsOf(node.Body), title: title})
		}
	}
	return blocks
}

// checkRoutes finds the mistakes in route blocks that show without a state.
func (p *Pipeline) checkRoutes(e *attr.Evaluation) {
	for _, block := range p.routeBlocks() {
		r := e.Block(block.node)
		r.Exclusive("via", "command")
		r.Exclusive("via", "tunnel")
		r.Exclusive("command", "tunnel")
		if !r.Has("via") && !r.Has("command") && !r.Has("tunnel") {
			r.Fail(block.node.DefRange(), "Missing required argument", "%s needs via, command or tunnel. For a direct route, write via = [].", attr.Title(block.node))
		}
		r.Flag("where", true)
		checkCommand(r)
		if rule := p.readRule(r); rule.Problem != "" && r.Has("via") {
			r.Invalid("via", "must list hosts' names or [user@]address[:port], but %s", rule.Problem)
		}
	}
}

var errAttributesGone = errors.New("the attributes of a machine that has left the state are not known")

// ruleFinder gives route.Input.Rule, which is nil without route blocks.
func (p *Pipeline) ruleFinder(scope *Scope) func(*inventory.Host, bool) (*route.Rule, error) {
	blocks := p.routeBlocks()
	if len(blocks) == 0 {
		return nil
	}
	projects := sync.OnceValue(scope.projects)
	return func(host *inventory.Host, departed bool) (*route.Rule, error) {
		for _, block := range blocks {
			r := scope.evaluation(p.Dir, host, block.expressions...).Block(block.node)
			// They would read as null, and the host would silently go another way.
			if departed && r.Has("where") && readsAttributes(r.Attribute("where").Expr) {
				return nil, errAttributesGone
			}
			// A condition that is null is false, as in the inventory block.
			holds := r.Flag("where", !r.Has("where"))
			if err := errorOf(r, host); err != nil {
				return nil, err
			}
			if !holds {
				continue
			}
			if departed && slices.ContainsFunc(block.expressions, readsAttributes) {
				return nil, errAttributesGone
			}
			rule := p.readRule(r)
			rule.Why = block.title
			if rule.Problem != "" {
				rule.Problem = "in " + block.title + ", " + rule.Problem
			}
			if rule.Tunnel != "" {
				rule.Project = projects()[host.Identity()]
			}
			return rule, errorOf(r, host)
		}
		return nil, nil
	}
}

func (p *Pipeline) readRule(r reader) *route.Rule {
	unknowns := r.Eval.Unknowns
	via := r.Marked("via")
	rule := &route.Rule{Via: r.TextsOf("via", inventory.Reveal(via)), Sensitive: secret.IsIn(via), Tunnel: r.Choice("tunnel", "", route.Tunnels()...)}
	for _, item := range rule.Via {
		if _, err := sshargs.ParseDestination(item); err != nil {
			rule.Problem = "in one item " + err.Error()
		}
	}
	if r.Has("command") {
		p.readCommand(r, rule)
	}
	// Taking null for a direct route could lead to another machine.
	if rule.Via == nil && rule.Command == nil && rule.Tunnel == "" && rule.Problem == "" && unknowns == r.Eval.Unknowns && !r.Eval.Problems.HasErrors() {
		rule.Problem = "the value is null"
	}
	return rule
}

func readsAttributes(expr hcl.Expression) bool {
	return slices.ContainsFunc(expr.Variables(), func(reference hcl.Traversal) bool {
		field, named := nameAt(reference, 1)
		return reference.RootName() == "host" && (!named || field == "attributes")
	})
}

// projects gives the Google Cloud project of each machine, by identity.
func (s *Scope) projects() map[string]string {
	projects := map[string]string{}
	for _, machine := range s.built.Machines {
		if machine.Found == nil {
			continue
		}
		if project, ok := machine.Found.Attributes["project"].(string); ok {
			projects[machine.Host.Identity()] = project
		}
	}
	return projects
}
