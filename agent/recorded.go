package agent

import (
	"slices"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/journal"
)

// recordedIn lists the states that a journal's record was made from.
func recordedIn(store *journal.Journal) ([]desired.Recorded, error) {
	record, err := store.Record()
	if err != nil {
		return nil, err
	}
	anonymous := map[string]bool{}
	for _, member := range record.Members {
		if member.Host.Incarnation == "" {
			anonymous[member.Host.Source] = true
		}
	}
	var recorded []desired.Recorded
	seen := map[string]bool{}
	for _, revision := range slices.Concat(record.Attempted, record.Applied) {
		name := revision.Source
		if !seen[name] {
			seen[name] = true
			recorded = append(recorded, desired.Recorded{Source: name, Lineage: revision.Lineage, HasHosts: len(record.Loss(name)) > 0, Anonymous: anonymous[name]})
		}
	}
	return recorded, nil
}
