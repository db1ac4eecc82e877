package reconcile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

// journalGuards hold a create on hosts that have been set up before, by a journal
// that is damaged or that the pipeline has lost sight of.
func (v *evaluator) journalGuards(eval *evaluation) []plan.Guard {
	if !slices.Contains(eval.plan.Events, plan.Create) || v.journal.HasRecord() {
		return nil
	}
	const otherwise = "; if these hosts are set up, run `muster adopt`. Approving sets them up again"
	if passed := v.journal.LatestPassed(); passed != nil {
		return []plan.Guard{{Name: "record_missing", Reason: fmt.Sprintf(
			"run %s has done work, but the journal has lost applied.json, so this would be a create. Restore that file%s", passed.ID, otherwise)}}
	}
	if former := v.formerName(eval); former != "" {
		return []plan.Guard{{Name: "renamed", Reason: fmt.Sprintf(
			"the pipeline %q has applied these hosts, and its file is gone. If it was renamed, rename the folder %s too%s",
			former, filepath.Join(v.stateDir, former), otherwise)}}
	}
	return nil
}

// formerName finds a pipeline that has applied some of the same machines, and whose
// file is not beside this one's. Two files that share hosts are no mistake.
func (v *evaluator) formerName(eval *evaluation) string {
	for _, name := range journal.List(v.stateDir) {
		if name.Pipeline == v.pipeline.Name || name.Workspace != v.workspace {
			continue
		}
		if _, err := os.Stat(filepath.Join(v.pipeline.Dir, name.Pipeline+".hcl")); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		record, err := journal.Open(v.stateDir, name).Record()
		if err != nil {
			continue
		}
		for _, member := range record.Counterparts(eval.desired) {
			if member.Applied {
				return name.Pipeline
			}
		}
	}
	return ""
}
