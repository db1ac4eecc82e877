package discover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/inventory/state"
)

// origin is where a machine was found, and what else discovery has to remember
// about it from one pass to the next.
type origin struct {
	// resource is nil for a host that only an output describes.
	resource *state.Resource
	// member is the machine's id within an instance group.
	member string
	kind   *machineType
	// handles are the ids of the machine's interfaces and ports.
	handles []string
	// formerIP is the public address that an attachment has superseded.
	formerIP string

	// outputPath is the names that lead to a host in an output, less mapKey.
	outputPath []string
	mapKey     string
	// listedName is the name that an output or an ansible_host gave the host.
	listedName string

	// rolesStated is set when a role tag or field has decided alone.
	rolesStated bool
	// saysWordsOnce makes addressName leave out repeats.
	saysWordsOnce bool
	// statedRoles are the items of the role tags or fields, as they were written.
	statedRoles []string
	// rare is nil for most machines. Use seldom to read it, and noteSeldom to write.
	rare *rareOrigin
	// ownRole is the name of the resource or output, which becomes a role unless
	// a host has that name. moreOwnRoles are those of other outputs that list
	// the same host.
	ownRole      string
	moreOwnRoles []string
}

// rareOrigin is what few machines have, kept apart so that the others stay small.
type rareOrigin struct {
	// writtenGroups are the groups of an ansible_host, as they were written.
	writtenGroups []string
	// calledBy is the origin of the output's host whose roles the machine took, or nil.
	calledBy *origin
	// toolAgent is the group of a machine that is no node although it is called an agent.
	toolAgent string
	// namedLikeGroup is set when the machine gave up its name for a group's.
	// whyOwnName is then Why.Name as it was before.
	namedLikeGroup bool
	whyOwnName     string
}

func (o *origin) seldom() rareOrigin {
	if o.rare == nil {
		return rareOrigin{}
	}
	return *o.rare
}

// noteSeldom makes a copy to write to, since copies of a machine share the pointer.
func (o *origin) noteSeldom() *rareOrigin {
	o.rare = new(o.seldom())
	return o.rare
}

// provider is the title of the machine's provider, or "".
func (o *origin) provider() string {
	if o.kind == nil {
		return ""
	}
	return o.kind.provider
}

// blockName is the name of the resource, or for an output the innermost part of
// its path that says something.
func (o *origin) blockName() string {
	if o.resource != nil {
		return o.resource.Name
	}
	if path := withoutAddressWords(strings.Join(o.outputPath, ".")); standardRole(path) != "" {
		return path
	}
	var generic string
	for _, name := range slices.Backward(o.outputPath) {
		name = withoutAddressWords(name)
		if !isGeneric(name) {
			return name
		}
		if generic == "" {
			generic = name
		}
	}
	return generic
}

// sameBlock reports whether two machines come from one resource block or list.
func (o *origin) sameBlock(other *origin) bool {
	a := o.resource
	b := other.resource
	if a == nil || b == nil {
		return a == b && slices.Equal(o.outputPath, other.outputPath)
	}
	return a.Name == b.Name && slices.EqualFunc(a.Modules, b.Modules, func(x, y state.Step) bool { return x.Name == y.Name })
}

func (o *origin) noun() string {
	if o.resource == nil {
		return "the output's path"
	}
	return "the Terraform address"
}

// addressName joins the module names, the resource's name and the keys.
func (o *origin) addressName() string {
	parts := o.addressParts(make([]string, 0, 8))
	if o.saysWordsOnce {
		parts = withoutRepeats(parts)
	}
	return usableName(strings.Join(parts, "-"))
}

func (o *origin) addressParts(parts []string) []string {
	add := func(name string, key any) {
		parts = append(parts, name)
		if key != nil {
			parts = append(parts, fmt.Sprint(key))
		}
	}
	for _, module := range o.resource.Modules {
		add(module.Name, module.Key)
	}
	add(o.resource.Name, o.resource.Key)
	if o.member != "" {
		add(o.member, nil)
	}
	return parts
}
