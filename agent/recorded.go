package agent

import (
	"slices"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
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
	attempted := byLineage(record.Attempted)
	applied := byLineage(record.Applied)
	var recorded []desired.Recorded
	seen := map[string]bool{}
	for _, revision := range slices.Concat(record.Attempted, record.Applied) {
		name := revision.Source
		if !seen[name] {
			seen[name] = true
			recorded = append(recorded, desired.Recorded{
				Source: name, Lineage: revision.Lineage, HasHosts: len(record.Loss(name)) > 0, Anonymous: anonymous[name],
				Siblings: slices.Concat(siblings(attempted[revision.Lineage], name), siblings(applied[revision.Lineage], name)),
			})
		}
	}
	return recorded, nil
}

func byLineage(revisions []plan.Revision) map[string][]string {
	sources := map[string][]string{}
	for _, revision := range revisions {
		sources[revision.Lineage] = append(sources[revision.Lineage], revision.Source)
	}
	return sources
}

// siblings are the others of some sources, if name is among them.
func siblings(sources []string, name string) []string {
	at := slices.Index(sources, name)
	if at < 0 {
		return nil
	}
	return slices.Concat(sources[:at], sources[at+1:])
}
