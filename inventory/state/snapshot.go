// Package state reads the documents that Terraform and OpenTofu write (state
// files, `show -json`, plans and outputs) into one Snapshot. Documents are told
// apart by content and are read as a stream, so that memory follows what the
// caller keeps and not the size of the file.
//
// A value in a Snapshot is nil, a bool, a string, an encoding/json Number, a
// []any or map[string]any of values, or an inventory.Secret. Values may be
// shared between resources: treat a Snapshot as read-only.
package state

// Kind is the shape of the document that a Snapshot came from.
type Kind string

// The kinds of document.
const (
	KindState   Kind = "state"   // a state file of any version, or `state pull`
	KindShow    Kind = "show"    // `show -json` of a state
	KindPlan    Kind = "plan"    // `show -json` of a saved plan
	KindOutputs Kind = "outputs" // `output` or `output -json`; it has no resources
)

// Nameless names the only output of a document that does not say which output
// it holds: `output -json NAME`, `output -raw NAME` or `output NAME`.
const Nameless = ""

// Snapshot is what one document says about the infrastructure.
type Snapshot struct {
	Kind Kind

	// Only a state file has a serial and a lineage.
	Serial    int64
	HasSerial bool
	Lineage   string

	// Resources are the instances that Keep asked for, in natural order of
	// Address. Deposed objects are left out.
	Resources []Resource
	// Outputs are all the root module's outputs, less those that are null.
	Outputs map[string]Output
	// Tainted has the address of every tainted instance, kept or not, in
	// natural order.
	Tainted []string
	// Types has every type of managed resource in the document, kept or not.
	Types map[string]TypeSummary

	// Planned is, for a plan, the state as it will be after the apply. The
	// other fields then describe the state before it.
	Planned *Snapshot
	// OutputsBefore are, for a plan, the outputs of the state that it was made from.
	// Outputs may already hold the new values.
	OutputsBefore map[string]Output
	// Destroyed has, in Planned, the address of every instance that goes or is replaced.
	Destroyed []string
	// AssumedOutputs has, in Planned, each output of which a part has a value now and
	// is unknown after the apply. That part is given as it is now.
	AssumedOutputs map[string]Output
	// Guessed has, in Planned, by the address of an instance that is changed in place, the
	// kept attributes that are unknown after the apply. They are given as they are now.
	Guessed map[string][]string
	// Vacated has, in Planned, each IP address that one of Destroyed holds, and the first such instance.
	Vacated map[string]string
}

// Resource is one instance of a resource or data source.
type Resource struct {
	// Address is as Terraform prints it: module.app["a"].aws_instance.web[0].
	Address string
	// Modules is the path from the root, outermost first.
	Modules    []Step
	Type, Name string
	// Key is nil, an int (count) or a string (for_each).
	Key     any
	Data    bool
	Tainted bool
	// Flat says that the document gave every scalar as a string, as states
	// before Terraform 0.12 do. "true" and "false" are turned into bools outside
	// maps such as tags; numbers stay strings.
	Flat bool

	// Pending is set, in Snapshot.Planned, on an instance that will be created
	// or replaced. Values that are not known yet are absent.
	Pending bool
	// PreviousAddress is set, in Snapshot.Planned, on an instance that moves.
	PreviousAddress string

	// Attributes has the top-level attributes that Keep asked for, in nested
	// form for every version of state. A sensitive value, at any depth, is an
	// inventory.Secret.
	Attributes map[string]any
	// Common has those of Keep.Common that are not in Attributes. None is sensitive.
	Common map[string]any
}

// Step is one module call in a resource's address.
type Step struct {
	Name string
	// Key is nil, an int (count) or a string (for_each).
	Key any
}

// Output is one output of the root module.
type Output struct {
	// Value is not wrapped in an inventory.Secret: see Sensitive.
	Value     any
	Sensitive bool
	// Unknown says that the document does not have the value, or not all of it:
	// a plan knows it only after the apply, or plain `terraform output` hid it.
	Unknown bool
}

// TypeSummary describes the instances of one resource type.
type TypeSummary struct {
	Count int
	// AddressAttributes are the paths at which the type's first instances hold
	// an IP address, sorted, such as "ip" or "network[0].address". They are
	// filled in only under Keep.Survey.
	AddressAttributes []string
}
