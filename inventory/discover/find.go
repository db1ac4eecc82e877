package discover

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

// errNoOutput means that an output named in Options is not in the snapshot.
var errNoOutput = errors.New("no such output")

// Keep says what Find needs of a state.
func Keep(options Options) state.Keep {
	known := knownTypes()
	types := make(map[string][]string, len(known)+len(options.Custom))
	sparse := map[string][]string{}
	for name, entry := range known {
		if entry.machine != nil {
			types[name] = nil
			sparse[name] = entry.attributes()
		} else {
			types[name] = entry.attributes()
		}
	}
	for _, custom := range options.Custom {
		types[custom.Type] = []string{state.All}
	}
	return state.Keep{Types: types, Sparse: sparse}.Merge(placeKeep()).Merge(windowsKeep()).Merge(loginKeep()).Merge(namedKeep(options))
}

// Find returns the machines and clusters of a snapshot that was read with Keep. It
// refuses one that was read without them, as with a zero state.Keep.
func Find(snapshot *state.Snapshot, options Options) (*Found, error) {
	f := newFinder(snapshot, options)
	if err := f.checkKept(); err != nil {
		return nil, err
	}
	f.Machines = make([]*Machine, 0, len(snapshot.Resources))
	if err := f.readResources(); err != nil {
		return nil, err
	}
	attach(f.Machines, f.attachments)
	for _, m := range f.Machines {
		if kind := m.origin.kind; kind != nil && kind.afterAttaching != nil {
			kind.afterAttaching(m)
		}
	}
	inferRoles(f.Machines)
	if err := f.addGroupMembers(); err != nil {
		return nil, err
	}
	f.addTagPairs()
	f.markWindows()
	f.readLogins()
	if err := f.addAnsibleResources(); err != nil {
		return nil, err
	}
	if err := f.addOutputs(); err != nil {
		return nil, err
	}
	assignNames(f.Machines, f.Groups, f.InventoryOutput != nil || options.OnlyDeclared)
	addOwnRoles(f.Machines)
	if options.Edition != inventory.FirstEdition {
		dismissToolAgents(f.Machines)
		restoreNames(f.Machines, f.Groups)
		undoubleNames(f.Machines, f.Groups)
		f.addOwnWords()
	}
	if f.unkept != "" {
		f.warn("%s", f.unkept)
	}
	for _, machine := range f.Machines {
		machine.Source = options.Source
	}
	return &f.Found, nil
}

// finder is the working state of one Find.
type finder struct {
	Found
	known       catalog
	snapshot    *state.Snapshot
	options     Options
	related     related
	attachments []attachment
	// scalingGroups are the resources that do not list their machines, and lookups the data sources that may.
	scalingGroups, lookups []*state.Resource
	// unkept is a warning about types that the snapshot lacks, or "".
	unkept string
	phrases
	roleCache roleCache
	// forwarded are the hosts that an output gives as ADDRESS:PORT.
	forwarded map[*Machine]bool
}

func newFinder(snapshot *state.Snapshot, options Options) *finder {
	return &finder{
		known:     catalogOf(options.Edition),
		snapshot:  snapshot,
		options:   options,
		related:   related{snapshot: snapshot},
		phrases:   phrases{},
		roleCache: roleCache{},
	}
}

func (f *finder) readResources() error {
	described := describeAll(f.snapshot.Resources, f.known)
	for i := range f.snapshot.Resources {
		resource := &f.snapshot.Resources[i]
		entry := f.known[typeKey(resource)]
		custom := slices.IndexFunc(f.options.Custom, func(t MachineType) bool { return t.Type == resource.Type })
		switch {
		case custom >= 0 && !resource.Data:
			if err := f.addCustom(resource, f.options.Custom[custom], entry); err != nil {
				return err
			}
		case described[i] != nil:
			described[i].OfLaterType = IsLaterType(resource.Type)
			f.add(described[i])
		case entry.machine != nil:
			f.addMembers(resource, entry)
		case entry.attachment != nil:
			f.attachments = append(f.attachments, attachment{resource, entry.attachment, entry.provider})
		case entry.cluster != nil:
			f.Clusters = append(f.Clusters, readCluster(resource, entry.cluster, f.options.Source))
		case entry.scalingGroup:
			f.scalingGroups = append(f.scalingGroups, resource)
		case resource.Data && resource.Type == instancesLookup:
			f.lookups = append(f.lookups, resource)
		}
	}
	return nil
}

func (f *finder) warn(format string, args ...any) {
	f.Warnings = append(f.Warnings, inventory.Printable(fmt.Sprintf(format, args...)))
}

func typeKey(resource *state.Resource) string {
	if resource.Data {
		return "data." + resource.Type
	}
	return resource.Type
}

// related finds the resources that a machine refers to by id.
type related struct {
	snapshot *state.Snapshot
	byType   map[string]map[string]map[string]any
}

// attributes returns those of the resource or data source, or nil.
func (r *related) attributes(resourceType, id string) map[string]any {
	if r.byType[resourceType] == nil {
		byID := map[string]map[string]any{}
		for i := range r.snapshot.Resources {
			if resource := &r.snapshot.Resources[i]; resource.Type == resourceType {
				byID[text(resource.Attributes["id"])] = resource.Attributes
			}
		}
		delete(byID, "")
		if r.byType == nil {
			r.byType = map[string]map[string]map[string]any{}
		}
		r.byType[resourceType] = byID
	}
	return r.byType[resourceType][id]
}
