package journal

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/muster/muster/agent/internal/plan"
)

// spentFile has the approvals that have had their effect, and wait for a run to show them.
const spentFile = "spent-approvals.json"

// Approve leaves the Approval of a hold, with who has given it.
func (j *Journal) Approve(approval plan.Approval) error {
	path := j.path("requests", string(Approval(approval.Hold)))
	return writeApprovals(path, append(readApprovals(path), approval))
}

// Spend withdraws an approval that has had its effect before any run, such as pinning a key.
func (j *Journal) Spend(id string) error {
	if approvals := j.Approvers(id); len(approvals) > 0 {
		if err := writeApprovals(j.path(spentFile), approvals); err != nil {
			return err
		}
	}
	return j.WithdrawApprovals(id)
}

// Approvers lists who gave the approvals that have been spent, and those of some holds.
func (j *Journal) Approvers(ids ...string) []plan.Approval {
	approvals := readApprovals(j.path(spentFile))
	for _, id := range ids {
		approvals = slices.Concat(approvals, readApprovals(j.path("requests", string(Approval(id)))))
	}
	return approvals
}

// DropSpent is for when a run has them, or none follows from them.
func (j *Journal) DropSpent() error { return j.remove(spentFile) }

// readApprovals gives none for an approval of the first release, which is an empty file.
// No decision rests on them, and the audit has them too.
func readApprovals(path string) (approvals []plan.Approval) {
	text, _ := os.ReadFile(path)
	if json.Unmarshal(text, &approvals) != nil {
		return nil
	}
	return approvals
}

func writeApprovals(path string, approvals []plan.Approval) error {
	line, err := encodeLine(approvals)
	if err != nil {
		return err
	}
	return writeFile(path, line)
}
