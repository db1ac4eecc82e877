package state

import (
	"cmp"
	"slices"
)

// All, in a list of attributes, stands for every attribute.
const All = "*"

// Keep says which resources a Snapshot holds, and which of their attributes.
// Outputs are always kept, and the zero Keep keeps nothing else. To find hosts, use
// the Keep of package rules or discover.
type Keep struct {
	// Types maps a type of resource to its top-level attributes. The key of a
	// data source is data.TYPE, and All stands for every managed type.
	Types map[string][]string
	// Addresses does the same by address, and for data sources too. An address
	// without its last index covers every instance. The key All stands for
	// every address.
	Addresses map[string][]string
	// Sparse adds to the managed types in Types attributes that may be left out where
	// they are null, "" or []. Many are, and a map of up to eight is half the size.
	Sparse map[string][]string
	// Common is like Sparse, for attributes whose values many instances have in
	// common. These may be in Resource.Common, which saves each its own copy.
	Common map[string][]string
	// Survey fills in TypeSummary.AddressAttributes.
	Survey bool
	// Keys opens a state that OpenTofu encrypted. It may be nil.
	Keys *Keyring
}

// Merge returns a Keep that keeps whatever either does. It changes neither.
func (k Keep) Merge(other Keep) Keep {
	return Keep{
		Types:     mergeNames(k.Types, other.Types),
		Addresses: mergeNames(k.Addresses, other.Addresses),
		Sparse:    mergeNames(k.Sparse, other.Sparse),
		Common:    mergeNames(k.Common, other.Common),
		Survey:    k.Survey || other.Survey,
		Keys:      cmp.Or(k.Keys, other.Keys),
	}
}

func mergeNames(a, b map[string][]string) map[string][]string {
	merged := make(map[string][]string, len(a)+len(b))
	for key, names := range a {
		merged[key] = slices.Clone(names)
	}
	for key, names := range b {
		names = append(merged[key], names...)
		slices.Sort(names)
		merged[key] = slices.Compact(names)
	}
	return merged
}
