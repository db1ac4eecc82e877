package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/internal/gitrepo"
)

// repository is one of a pipeline's. Its workspaces share what is kept of it.
type repository struct {
	config.Repository
	store *gitrepo.Store
	// fetched is set once this process has asked the remote.
	fetched atomic.Bool
	// pushed has room for one signal.
	pushed chan struct{}
}

type repositories []*repository

func openRepositories(pipeline *config.Pipeline, stateDir string) (all repositories) {
	for _, block := range pipeline.Repositories {
		remote := gitrepo.Remote{URL: block.URL, Ref: block.Ref, KeyFile: block.KeyFile, KnownHosts: block.KnownHosts, Timeout: block.Timeout}
		store := gitrepo.Open(filepath.Join(stateDir, pipeline.Name), block.Name, remote)
		all = append(all, &repository{Repository: block, store: store, pushed: make(chan struct{}, 1)})
	}
	return all
}

// freshness says which repositories are asked where their refs are.
type freshness int

const (
	// unlessKnown is for a command that runs no step.
	unlessKnown freshness = iota
	// unlessAsked is for the daemon, whose poll keeps them fresh from then on.
	unlessAsked
	always
)

func (e *Engine) fetch(ctx context.Context, when freshness) {
	for _, r := range e.evaluator.repositories {
		if r.store.Head().Commit == "" || when == always || when == unlessAsked && !r.fetched.Load() {
			e.fetchOne(ctx, r)
		}
	}
}

// fetchOne warns of an outage once. With no commit to keep, the evaluation reports it.
func (e *Engine) fetchOne(ctx context.Context, r *repository) {
	defer e.awaitHosts()()
	isNews := !r.fetched.Swap(true) || r.store.Head().Problem == ""
	if head := r.store.Fetch(ctx); head.Problem != "" && head.Commit != "" && isNews && ctx.Err() == nil {
		e.observe.Warn(fmt.Sprintf("repository %q stays at %s, since %s", r.Name, gitrepo.Short(head.Commit), head.Problem))
	}
}

// WatchRepositories polls until ctx ends. FilesStamp shows what it finds.
func (e *Engine) WatchRepositories(ctx context.Context) {
	var polls sync.WaitGroup
	defer polls.Wait()
	for _, r := range e.evaluator.repositories {
		polls.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-r.pushed:
				case <-time.After(r.Interval):
				}
				e.fetchOne(ctx, r)
			}
		})
	}
}

// Pushed makes WatchRepositories ask that repository now.
func (e *Engine) Pushed(name string) {
	for _, r := range e.evaluator.repositories {
		if r.Name == name {
			select {
			case r.pushed <- struct{}{}:
			default:
			}
		}
	}
}

// heads gives the commit that each ref was last seen at. In an outage it must know the
// applied one, which may be nil, or a runner that has been away would go back to an older.
func (all repositories) heads(applied *plan.Code) (map[string]string, error) {
	commits := map[string]string{}
	for _, r := range all {
		head := r.store.Head()
		was := applied.CommitsOrNone()[r.Name]
		if head.Commit == "" || head.Problem != "" && was != "" && !r.store.Has(context.Background(), was) {
			return nil, fmt.Errorf("repository %q: %s", r.Name, cmp.Or(head.Problem, "it has not been fetched; check the state directory's owner and mode"))
		}
		commits[r.Name] = head.Commit
	}
	return commits, nil
}

// checkOut leaves out a repository that has no commit among them.
func (all repositories) checkOut(commits map[string]string) (config.Checkouts, error) {
	checkouts := config.Checkouts{}
	for _, r := range all {
		commit := commits[r.Name]
		if commit == "" {
			continue
		}
		// The block's timeout bounds this.
		path, err := r.store.Tree(context.Background(), commit)
		if err != nil {
			return nil, fmt.Errorf("repository %q: %w", r.Name, err)
		}
		checkouts[r.Name] = config.Checkout{Commit: commit, Path: path}
	}
	return checkouts, nil
}

// RepositoryHead is where a repository's ref was last seen.
type RepositoryHead struct {
	gitrepo.Head
	Name, Address, Ref string
}

func (all repositories) describe() (heads []RepositoryHead) {
	for _, r := range all {
		heads = append(heads, RepositoryHead{Head: r.store.Head(), Name: r.Name, Address: r.store.Remote.Address(), Ref: r.Ref})
	}
	return heads
}
