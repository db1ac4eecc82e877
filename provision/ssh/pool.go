package ssh

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/muster/muster/provision/internal/shell"
)

// handshakesPerServer stays well under sshd's default MaxStartups of 10, which
// other clients share.
const handshakesPerServer = 4

// Pool keeps one connection to each machine. It is safe for concurrent use.
type Pool struct {
	options    Options
	config     func() (*userConfig, error)
	knownHosts knownHostsCache

	// life ends at Close, and workers are the goroutines that Close waits for.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	mu         sync.Mutex
	executors  map[route]*Executor
	handshakes map[string]chan struct{}
}

// route is a target as the caller gave it, and the way to it.
type route struct {
	target Target
	via    *Executor
}

// NewPool dials nothing.
func NewPool(options Options) *Pool {
	if options.Pins == nil {
		options.Pins = &Pins{}
	}
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	if options.Home == "" {
		options.Home, _ = os.UserHomeDir()
	}
	options.AgentSocket = cmp.Or(options.AgentSocket, os.Getenv("SSH_AUTH_SOCK"))
	options.JobsDir = cmp.Or(options.JobsDir, ".muster/jobs")
	options.KeepAlive = cmp.Or(options.KeepAlive, 15*time.Second)
	p := &Pool{options: options, executors: map[route]*Executor{}, handshakes: map[string]chan struct{}{}}
	p.config = sync.OnceValues(func() (*userConfig, error) { return readUserConfig(options.Home) })
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

// Executor is the same for the same target. It dials when it is used, and again
// after a loss.
func (p *Pool) Executor(target Target) *Executor {
	bastion := p.Bastion()
	if bastion == nil {
		return p.executor(target, nil, 0)
	}
	e := p.executor(target, bastion, 0)
	if e.login.endpoint() != bastion.login.endpoint() {
		return e
	}
	if e.login.User == bastion.login.User {
		return bastion
	}
	return p.executor(target, nil, 0)
}

// Bastion is the executor for Options.Via, or nil.
func (p *Pool) Bastion() *Executor {
	if p.options.Via == nil {
		return nil
	}
	return p.executor(*p.options.Via, nil, 0)
}

// executor follows a ProxyJump of ~/.ssh/config when there is no via. depth
// counts the jumps that have led here.
func (p *Pool) executor(target Target, via *Executor, depth int) *Executor {
	key := route{target, via}
	p.mu.Lock()
	known := p.executors[key]
	p.mu.Unlock()
	if known != nil {
		return known
	}

	e := &Executor{
		pool: p, via: via,
		sessions: make(chan struct{}, maxSessions), attaches: make(chan struct{}, maxAttaches),
	}
	e.machine = shell.Machine{Session: e.session, JobsDir: p.options.JobsDir}
	config, err := p.config()
	if e.login, e.unusable = config.resolve(target); err != nil {
		e.unusable = err
	}
	if via == nil && depth < maxJumps {
		for _, hop := range e.login.jumps {
			e.via = p.executor(hop, e.via, depth+1)
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.executors[key] = cmp.Or(p.executors[key], e)
	return p.executors[key]
}

func (p *Pool) handshakeSlots(endpoint string) chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.handshakes[endpoint] == nil {
		p.handshakes[endpoint] = make(chan struct{}, handshakesPerServer)
	}
	return p.handshakes[endpoint]
}

// spawn runs work that Close waits for. It is false once the pool is closed.
func (p *Pool) spawn(work func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return false
	}
	p.workers.Go(work)
	return true
}

// Close ends every connection, and with them the locks. Jobs go on.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.workers.Wait()
	return nil
}

// acquire takes a place in a semaphore.
func acquire(ctx context.Context, slots chan struct{}) (release func(), err error) {
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
