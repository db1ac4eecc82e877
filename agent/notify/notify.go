// Package notify posts to the webhooks of notify blocks when a run ends, a change
// is held, health or drift changes, or the service cannot work.
package notify

import (
	"context"
	"sync"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/config"
)

// backlog is how many messages wait for one receiver. Beyond it the oldest go.
const backlog = 100

// Sender delivers in the background, in order, to each receiver on its own. It
// is safe for concurrent use.
type Sender struct {
	report func(pipeline string, err error)
	// closing ends when Close is called, and stops further tries. abandoned ends
	// when its limit is over, and stops the requests in flight.
	closing, abandoned context.Context
	close, abandon     context.CancelFunc
	delivering         sync.WaitGroup

	mu   sync.Mutex
	page string
	// queues has an entry for as long as a goroutine works on it.
	queues map[address][]delivery
	// failures has the key of the failure that was last posted for each workspace.
	failures map[workspace]string
}

type address struct{ url, urlFile string }

type workspace struct{ pipeline, name string }

// New returns a Sender that calls report once for each notification and
// receiver: with nil when it was delivered, or with why it was given up on.
func New(report func(pipeline string, err error)) *Sender {
	s := &Sender{report: report, queues: map[address][]delivery{}, failures: map[workspace]string{}}
	s.abandoned, s.abandon = context.WithCancel(context.Background())
	s.closing, s.close = context.WithCancel(s.abandoned)
	return s
}

// LinkTo makes messages link to the status page at this URL.
func (s *Sender) LinkTo(page string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.page = page
}

// Observe posts an event of this pipeline, if a notify block asks for it. It does not block.
func (s *Sender) Observe(p *config.Pipeline, event agent.Event) {
	if len(p.Notify) == 0 || event.Kind == agent.RunEnded && s.isRepeat(p, event) {
		return
	}
	m := compose(event)
	if m == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m.link(s.page)
	for _, receiver := range p.Notify {
		wanted := m.forReceiver(receiver.On)
		// A URL is empty where its environment variable is not set.
		if wanted != nil && (receiver.URL != "" || receiver.URLFile != "") {
			s.enqueue(delivery{receiver, wanted})
		}
	}
}

// isRepeat spots the daemon's own retries, which fail in the same way until
// someone acts. Any other end of a run makes the next failure news again.
func (s *Sender) isRepeat(p *config.Pipeline, event agent.Event) bool {
	// A run by hand or by a schedule is no retry, and says nothing of a change that is failing.
	if event.Run.IsSingleStep() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := workspace{event.Pipeline, event.Workspace}
	if !hasFailed(event.Run.Result) {
		delete(s.failures, key)
		return false
	}
	was := s.failures[key]
	s.failures[key] = p.Digest + failureKey(event.Run)
	return was == s.failures[key]
}

// enqueue must be called with mu held.
func (s *Sender) enqueue(d delivery) {
	if s.closing.Err() != nil {
		return
	}
	to := address{d.receiver.URL, d.receiver.URLFile}
	queue, working := s.queues[to]
	if len(queue) >= backlog {
		dropped := queue[0]
		queue = queue[1:]
		s.delivering.Go(func() { s.report(dropped.message.Pipeline, dropped.failure(errBacklog)) })
	}
	s.queues[to] = append(queue, d)
	if !working {
		s.delivering.Go(func() { s.deliverQueue(to) })
	}
}

// deliverQueue returns when the receiver's queue is empty.
func (s *Sender) deliverQueue(to address) {
	for {
		d, ok := s.next(to)
		if !ok {
			return
		}
		s.report(d.message.Pipeline, d.deliver(s.abandoned, s.closing))
	}
}

func (s *Sender) next(to address) (delivery, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue := s.queues[to]
	if len(queue) == 0 {
		delete(s.queues, to)
		return delivery{}, false
	}
	s.queues[to] = queue[1:]
	return queue[0], true
}

// Close gives each waiting message one try, for no longer than limit in all.
func (s *Sender) Close(limit time.Duration) {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	timer := time.AfterFunc(limit, s.abandon)
	defer timer.Stop()
	defer s.abandon()
	s.delivering.Wait()
}
