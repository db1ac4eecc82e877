// Package rules is the `inventory` block.
package rules

import (
	"errors"
	"io/fs"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/state"
)

// Env is what the caller lends: use templates.Env().
type Env struct{ Presets fs.FS }

// Rules is a decoded inventory block. It is immutable.
type Rules struct {
	// File and VarsDir are absolute, or empty.
	File, VarsDir string
	Preset        string
}

// Overrides are command-line flags.
type Overrides struct{ Preset, Template, Address, Output string }

// Decode reads the block; body is nil when there is none.
func Decode(body hcl.Body, dir string, env Env) (*Rules, hcl.Diagnostics) { return &Rules{}, nil }

// With returns a copy with the flags laid over it.
func (r *Rules) With(Overrides) (*Rules, error) { return r, nil }

// Keep is what Build, and the extra expressions, need of a state.
func (r *Rules) Keep(extra ...hcl.Expression) state.Keep { return discover.Keep(discover.Options{}) }

// Source is one state.
type Source struct {
	Name     string
	Snapshot *state.Snapshot
}

// Input is what an inventory is built from.
type Input struct {
	Sources   []Source
	Workspace string
	// Bastion prefers private addresses even with no bastion in the state.
	Bastion bool
	// Jump writes a ProxyJump through the bastion.
	Jump bool
	// Via, when set, gives the bastion's address, user and port from the
	// configuration. Fields that it leaves empty come from the state's bastion.
	Via     func(*Result) (inventory.Jump, error)
	Strict  bool
	Applied *inventory.Inventory
}

// Build makes the inventory.
func (r *Rules) Build(Input) (*Result, error) { return nil, errors.New("unfinished") }

// Result is a built inventory.
type Result struct {
	Inventory       *inventory.Inventory
	Warnings, Notes []string
	// Machines has everything found, listed or not, in order.
	Machines    []*Machine
	Unaddressed []*inventory.Host
	Ignored     []discover.Ignored
}

// Machine is one thing found.
type Machine struct {
	// Found is nil for a host that only a template or base names.
	Found *discover.Machine
	Host  *inventory.Host
	// LeftOut is why the host is not in the inventory, or empty.
	LeftOut  string
	Excluded bool
}

// Explanation has phrases that can follow "from".
type Explanation struct {
	Name, Address string
	Groups, Vars  []Reason
}

// Reason is one group, or one variable with the value that wins.
type Reason struct {
	Name  string
	Value any
	From  string
}

// Explain says where a host's facts came from.
func (r *Result) Explain(*Machine) Explanation { return Explanation{} }

// Check is what the installer would refuse.
func (r *Result) Check() error { return nil }

// ScaleUp fills the new_* groups of inv in place, for patterns and expressions,
// and returns the inventory for Ansible, where those hosts have left their usual groups.
func (r *Result) ScaleUp(inv *inventory.Inventory, added []string) *inventory.Inventory { return inv }

// Secrets are the state's sensitive texts.
func (r *Result) Secrets() []string { return nil }

// Scope is what expressions see. It is safe for concurrent use.
type Scope struct{}

// Scope returns the scope over inv.
func (r *Result) Scope(inv *inventory.Inventory) *Scope { return &Scope{} }

// Context has what exprs use. The caller may add to its Variables.
func (s *Scope) Context(host *inventory.Host, exprs ...hcl.Expression) *hcl.EvalContext { return nil }

// CheckExpression finds unknown names and functions; extra are further root names, such as "step".
func CheckExpression(expr hcl.Expression, withHost bool, extra ...string) hcl.Diagnostics { return nil }

// Describe turns diagnostics into an *Error that names the host (may be nil) and quotes no secret.
func Describe(diags hcl.Diagnostics, host *inventory.Host) error { return diags }

// Error is a mistake in the configuration: exit 2.
type Error struct{ Message string }

func (e *Error) Error() string { return e.Message }

type mark string

// Sensitive is the cty mark of a secret.
const Sensitive mark = "sensitive"

// ToVar converts a value.
func ToVar(cty.Value) (any, error) { return nil, nil }

// FromVar converts a variable.
func FromVar(any) cty.Value { return cty.NilVal }

// Functions are the functions; paths start at dir.
func Functions(dir string) map[string]function.Function { return nil }
