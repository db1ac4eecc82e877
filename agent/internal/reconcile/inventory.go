package reconcile

import (
	"context"
	"io"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// Applied returns the inventory that is applied, or nil if none is. The journal
// has no secrets, so variables that hold one are left out.
func (e *Engine) Applied() (*inventory.Inventory, error) {
	record, err := e.Journal.Record()
	if err != nil || record.Time.IsZero() {
		return nil, err
	}
	var unfinished []string
	for _, member := range record.Members {
		if !member.Applied {
			unfinished = append(unfinished, member.Host.Name)
		}
	}
	return (&journal.Key{}).Unseal(plan.Without(record.Inventory(), unfinished), &inventory.Inventory{}), nil
}

// Inventory returns the desired inventory, secrets included. While the source is
// busy or down, that is the last one read.
func (e *Engine) Inventory(ctx context.Context) (*inventory.Inventory, error) {
	built, err := e.latestBuilt(ctx)
	if err != nil {
		return nil, err
	}
	return built.Inventory, nil
}

// Document is Inventory with the routes and logins of the pipeline's steps.
func (e *Engine) Document(ctx context.Context, format string) (*desired.Document, error) {
	built, err := e.latestBuilt(ctx)
	if err != nil {
		return nil, err
	}
	return desired.Export(e.pipeline, built, built.Inventory, format)
}

// AppliedDocument is Document for the inventory that is applied, or nil if none is.
func (e *Engine) AppliedDocument(ctx context.Context, format string) (*desired.Document, error) {
	applied, err := e.Applied()
	if applied == nil {
		return nil, err
	}
	built, err := e.latestBuilt(ctx)
	if err != nil {
		return nil, err
	}
	applied.LooseGroupNames = built.Inventory.LooseGroupNames
	return desired.Export(e.pipeline, built, applied, format)
}

func (e *Engine) latestBuilt(ctx context.Context) (*rules.Result, error) {
	if eval := e.latest.Load(); eval != nil {
		return eval.built, nil
	}
	state, err := e.source.Read(ctx)
	if err != nil {
		if applied, _ := e.Applied(); applied != nil {
			return e.pipeline.Rules.Recall(applied, rules.Input{Workspace: e.connector.options.Workspace})
		}
		return nil, err
	}
	eval, err := e.evaluator.evaluate(state, evaluateOptions{readOnly: true})
	if err != nil {
		return nil, err
	}
	return eval.built, nil
}

// KnownHosts gives the pinned host keys as a known_hosts file.
func (e *Engine) KnownHosts() ([]byte, error) { return hosts.KnownHosts(e.Journal.PinsPath()) }

// Shell runs a command on a host, or a login shell when that is empty, and returns
// its exit code.
func (e *Engine) Shell(ctx context.Context, name, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	record, err := e.Journal.Record()
	if err != nil {
		return 0, err
	}
	state, err := e.source.Read(ctx)
	if err != nil {
		return 0, err
	}
	built, err := state.Build(desired.BuildOptions{Applied: record.Inventory()})
	if err != nil {
		return 0, err
	}
	host := built.Inventory.Host(name)
	if host == nil {
		return 0, noSuchHost(name)
	}
	session, err := e.connector.open(built, built.Inventory, nil)
	if err != nil {
		return 0, err
	}
	defer session.close()
	e.warnOfGuesses(session)
	return session.hosts.Shell(ctx, host, command, stdin, stdout, stderr)
}
