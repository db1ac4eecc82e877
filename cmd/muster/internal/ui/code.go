package ui

import (
	"cmp"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/gitrepo"
	"github.com/muster/muster/inventory"
)

func commitLines(c Palette, repositories []agent.Repository) []string {
	var lines []string
	for _, r := range repositories {
		line := r.Name + ": " + cmp.Or(gitrepo.Short(r.Applied), "none") + " is applied"
		if r.Head != r.Applied && r.Head != "" {
			line += "; " + r.Ref + " is at " + gitrepo.Short(r.Head)
		}
		lines = append(lines, inventory.Printable(line))
		if r.Problem != "" {
			lines = append(lines, "  "+c.paint(red, inventory.Printable(r.Problem)))
		}
	}
	return lines
}

// promotionLines leaves out what the status has given as its reason.
func promotionLines(status *agent.Status) []string {
	promotion := status.Promotion
	if promotion == nil {
		return nil
	}
	line := "has revision " + cmp.Or(promotion.Revision, "none") + ", and comes first"
	if promotion.After != "" {
		line = "has revision " + cmp.Or(promotion.Revision, "none") + ", and follows " + promotion.After
	}
	lines := []string{inventory.Printable(line)}
	if promotion.Waiting != "" && (status.Held == nil || status.Held.ID != promotion.ID) {
		lines = append(lines, inventory.Printable(promotion.Waiting))
	}
	return lines
}
