package agent

import (
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/reconcile"
)

// Repository is where one of a pipeline's repositories stands.
type Repository struct {
	Name string `json:"name"`
	// URL has no credentials.
	URL string `json:"url"`
	Ref string `json:"ref"`
	// Applied is the commit that the hosts have, and Head the one that the ref was last seen at. Either may be empty.
	Applied string `json:"applied"`
	Head    string `json:"head"`
	// Problem is why the latest fetch failed, if it did.
	Problem string `json:"problem,omitempty"`
}

// Promotion is where a workspace stands among those of a promotion block.
type Promotion struct {
	// After names the workspace that this one follows, and is empty for the first.
	After string `json:"after"`
	// Revision names the steps and files that are applied. Workspaces that have the same have the same name.
	Revision string `json:"revision"`
	// Waiting says which newer code waits, and for what. `muster approve` with ID lets it through.
	Waiting string `json:"waiting,omitempty"`
	ID      string `json:"id,omitempty"`
}

// Pushed makes a Service ask that repository now where its ref is. It does not wait for that.
func (r *Reconciler) Pushed(repository string) { r.engine.Pushed(repository) }

func (view *Status) addCode(status *reconcile.Status, promotion *config.Promotion) {
	applied := status.Record.Code
	view.Repositories = []Repository{}
	for _, head := range status.Repositories {
		view.Repositories = append(view.Repositories, Repository{
			Name: head.Name, URL: head.Address, Ref: head.Ref, Applied: applied.CommitsOrNone()[head.Name], Head: head.Commit, Problem: head.Problem,
		})
	}
	if promotion == nil || !slices.Contains(promotion.Order, view.Workspace) {
		return
	}
	view.Promotion = &Promotion{After: promotion.Before(view.Workspace)}
	if applied != nil {
		view.Promotion.Revision = applied.Name
	}
	if awaited := status.Awaited; awaited != nil {
		view.Promotion.Waiting = awaited.Guards[0].Reason
		view.Promotion.ID = awaited.ID
	}
}
