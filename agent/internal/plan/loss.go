package plan

import (
	"slices"
	"time"

	"github.com/muster/muster/inventory"
)

// Lost compares the hosts of a run with a later state. It names the hosts whose
// machines are gone, and the guards that would hold that loss if the run had
// passed already.
func Lost(before, after *Desired, options Options) (gone []string, held []Guard) {
	gone = Unlisted(before, after)
	if len(gone) == 0 {
		return nil, nil
	}
	var record Record
	record.Accept(before, time.Time{})
	pairs := pair(&record, after)
	return gone, slices.Concat(historyGuards(&record, after), lossGuards(&record, after, pairs, options), roleGuards(&record, after, pairs))
}

// Unlisted names the hosts of before that after does not list, whether they were
// destroyed, replaced, excluded or left with no address.
func Unlisted(before, after *Desired) []string {
	now := after.Inventory.Hosts
	var names []string
	for i, match := range inventory.Match(now, before.Inventory.Hosts) {
		host := before.Inventory.Hosts[i]
		if match < 0 || !inventory.SameMachine(host, now[match]) {
			names = append(names, host.Name)
		}
	}
	return names
}
