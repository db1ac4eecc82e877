package run

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/inventory"
)

// Source is the state, as a run watches it for hosts that vanish.
type Source interface {
	// Look compares the run's hosts with the last settled state. Its error is for
	// a source that is down. Calls do not overlap.
	Look(ctx context.Context) (Losses, error)
}

// Losses are what one look found.
type Losses struct {
	// Gone names the run's hosts that the state no longer has.
	Gone []string
	// Held are the guards that would hold that loss.
	Held []plan.Guard
}

const (
	// lookLife is how long one look serves the hosts that are failing.
	lookLife = time.Second
	// lookPatience is the longest that a run waits for the source.
	lookPatience = 10 * time.Second
)

// sharedLook shares the looks at the source among all of a run's tasks.
type sharedLook struct {
	source  Source
	observe progress.Observer
	ctx     context.Context
	stop    context.CancelFunc
	looking conc.WaitGroup

	mu     sync.Mutex
	latest Losses
	// current is closed when the look that is under way ends. It is nil if none is.
	current chan struct{}
	ended   time.Time
	// slow is set while the source does not answer in good time. Looks then go on
	// in the background, and nobody waits for them.
	slow bool
}

func newSharedLook(ctx context.Context, source Source, observe progress.Observer) *sharedLook {
	p := &sharedLook{source: source, observe: observe}
	p.ctx, p.stop = context.WithCancel(ctx)
	return p
}

func (p *sharedLook) close() {
	p.stop()
	p.looking.Wait()
}

// look gives what a look that ended at most maxAge ago has found. A source that
// is down tells nothing, so what was found before stands.
func (p *sharedLook) look(maxAge time.Duration) Losses {
	p.mu.Lock()
	if p.current == nil && time.Since(p.ended) >= maxAge {
		p.current = make(chan struct{})
		p.looking.Go(p.read)
	}
	current := p.current
	patient := !p.slow
	p.mu.Unlock()

	if current != nil && patient {
		select {
		case <-current:
		case <-time.After(lookPatience):
			p.markSlow()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest
}

func (p *sharedLook) read() {
	began := time.Now()
	losses, err := p.source.Look(p.ctx)
	took := time.Since(began)
	if err != nil && took > lookLife && p.ctx.Err() == nil {
		p.markSlow()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.latest = losses
		p.slow = took >= lookPatience
	}
	p.ended = time.Now()
	close(p.current)
	p.current = nil
}

func (p *sharedLook) markSlow() {
	p.mu.Lock()
	wasSlow := p.slow
	p.slow = true
	p.mu.Unlock()
	if !wasSlow {
		p.observe.Notice("the state is slow to answer, so the run goes on with the hosts that it has")
	}
}

// errVanished is the message of a task whose host has left the state.
var errVanished = errors.New("no longer in the state")

// noticeLosses drops the hosts that have vanished, unless the loss is so large
// that it must stop the run.
func (r *runner) noticeLosses(maxAge time.Duration) {
	losses := r.sharedLook.look(maxAge)
	if len(losses.Gone) == 0 {
		return
	}
	if r.losesEveryHost(losses.Gone) {
		r.recorder.stopFor("every host has vanished from the state since the run began")
		return
	}
	if len(losses.Held) > 0 {
		r.recorder.stopFor("the state has lost hosts since the run began, and a guard would hold that: " + plan.JoinGuards(losses.Held))
		return
	}
	for _, host := range r.recorder.drop(losses.Gone) {
		r.recorder.remark("", host, "is no longer in the state; it gets no further step, and the next run deals with it")
	}
}

func (r *runner) losesEveryHost(gone []string) bool {
	lost := plan.SetOf(gone)
	return !slices.ContainsFunc(r.options.Inventory.Desired.Hosts, func(host *inventory.Host) bool {
		return !lost[host.Name] && !slices.Contains(host.Roles, inventory.Bastions)
	})
}

// stoppedByLoss is repeatable, so that the run resumes if the hosts come back.
func (r *runner) stoppedByLoss() *failure {
	if reason := r.recorder.stopReason(); reason != "" {
		return harmless(errors.New(reason))
	}
	return nil
}
