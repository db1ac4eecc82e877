// Package config reads muster's HCL files. One file is one pipeline.
//
// Whatever needs no state is decoded and checked by Load. The rest stays an
// expression until it is evaluated in a Scope.
package config

import (
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/timetable"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/source"
)

// Pipeline is one configuration file. It is not changed after Load, so it is
// safe for concurrent use.
type Pipeline struct {
	// Name is the file's name without .hcl, or "muster" when there is no file.
	Name string
	// Path is absolute, and empty when there is no file. Relative paths in the
	// file start at Dir, which is absolute too.
	Path, Dir string
	// Digest changes when the text of the file, or of one that it includes, does.
	Digest string

	// Sources is empty when the file has no source block.
	Sources []source.Spec
	// Rules is never nil.
	Rules *rules.Rules
	// Stages are the steps and checks, in file order.
	Stages  []*Stage
	Bastion BastionMode
	Notify  []Notify

	// MaxRemoved is how many hosts may go or be replaced without approval.
	MaxRemoved Amount
	Retention  Retention
	// LogLimit is the most that is kept of one attempt's output: 16 MiB by default.
	LogLimit int64
	Repair   RepairLimit
	// Drift and Window are nil without their blocks.
	Drift        *Drift
	Window       *timetable.Window
	Repositories []Repository
	// Promotion is nil without its block.
	Promotion *Promotion

	// workspace is what the settings were decoded for; empty while it is unknown.
	workspace  string
	workspaces []string
	// file has the included blocks in it, and each local written out.
	file     *hclsyntax.Body
	included []sourceFile
	// expressions are those outside the inventory block that refer to something.
	expressions []hcl.Expression
	// constants are the expressions that refer to nothing.
	constants []hcl.Expression
}

// Workspaces lists the workspaces to reconcile: [""] when the source decides.
func (p *Pipeline) Workspaces() []string {
	if !p.listsWorkspaces() {
		return []string{""}
	}
	return p.Promotion.inOrder(p.workspaces)
}

func (p *Pipeline) listsWorkspaces() bool { return len(p.workspaces) > 0 && p.workspaces[0] != "" }

// In returns the pipeline as it is in a workspace, since settings such as batch
// and max_removed may depend on that.
func (p *Pipeline) In(workspace string) (*Pipeline, error) {
	p, err := p.InventoryIn(workspace)
	if err != nil || workspace == p.workspace || !refersTo("workspace", p.expressions...) {
		return p, err
	}
	variant := *p
	if diags := variant.decodeSettings(workspace, rules.Functions(p.Dir)); diags.HasErrors() {
		return nil, newError(diags, nil)
	}
	return &variant, nil
}

// InventoryIn is In for the inventory block alone, which is all that reading needs.
func (p *Pipeline) InventoryIn(workspace string) (*Pipeline, error) {
	inWorkspace, diags := p.Rules.In(workspace)
	if diags.HasErrors() {
		return nil, newError(diags, nil)
	}
	if inWorkspace == p.Rules {
		return p, nil
	}
	variant := *p
	variant.Rules = inWorkspace
	return &variant, nil
}

// Expressions lists what the blocks other than inventory ask of the state.
func (p *Pipeline) Expressions() []hcl.Expression { return p.expressions }

// Constants lists the other expressions of those blocks, which ask nothing of it.
func (p *Pipeline) Constants() []hcl.Expression { return p.constants }

// Step returns the step with that name, or nil.
func (p *Pipeline) Step(name string) *Stage { return p.stage(name, false) }

// Check returns the check with that name, or nil. A step may have the same name.
func (p *Pipeline) Check(name string) *Stage { return p.stage(name, true) }

func (p *Pipeline) stage(name string, isCheck bool) *Stage {
	for _, stage := range p.Stages {
		if stage.Name == name && stage.IsCheck == isCheck {
			return stage
		}
	}
	return nil
}

func (p *Pipeline) stageNames(isCheck bool) []string {
	var names []string
	for _, stage := range p.Stages {
		if stage.IsCheck == isCheck {
			names = append(names, stage.Name)
		}
	}
	return names
}

// BastionMode says where Ansible runs.
type BastionMode string

// The three modes.
const (
	// NoBastion runs Ansible here, with no ProxyJump.
	NoBastion BastionMode = ""
	// OnBastion runs Ansible on the bastion, over SSH.
	OnBastion BastionMode = "bastion"
	// ThroughBastion runs Ansible here, through ProxyJump.
	ThroughBastion BastionMode = "jump"
)

// Retention says which finished runs the journal keeps.
type Retention struct {
	// Runs is how many are kept: 50 by default.
	Runs int
	// Age, unless zero, drops older ones as well.
	Age time.Duration
	// Bytes drops the oldest once all together take more: 1 GiB by default.
	Bytes int64
}

// RepairLimit bounds the runs that the unhealthy event starts.
type RepairLimit struct {
	// Interval is the least time between two of them: 10 minutes by default.
	Interval time.Duration
	// PerDay is how many may start in 24 hours: 10 by default.
	PerDay int
}

// Notify is a notify block.
type Notify struct {
	// Name is the optional label.
	Name string
	// URL is a secret, as Slack's are. URLFile (absolute) holds it instead.
	URL, URLFile string
	// Format is "json" or "slack".
	Format string
	// On holds some of "failed", "held" and "health", which are the default, and of
	// "passed", "recovered", "drift" and "error".
	On      []string
	Headers map[string]string
}
