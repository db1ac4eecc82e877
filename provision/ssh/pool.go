package ssh

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/provision/internal/shell"
)

// handshakesPerServer stays well under sshd's default MaxStartups of 10, which
// other clients share.
const handshakesPerServer = 4

// Pool keeps one connection to each machine. It is safe for concurrent use.
type Pool struct {
	options    Options
	config     func() *userConfig
	knownHosts knownHostsCache
	room       *room

	// life ends at Close, and workers are the goroutines that Close waits for.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	mu         sync.Mutex
	executors  map[executorKey]*Executor
	handshakes map[server]*semaphore.Weighted
}

// request is a target as it was given, and who chose its route.
type request struct {
	target Target
	origin origin
}

type executorKey struct {
	request request
	route   string
}

// server is one sshd.
type server struct{ network, endpoint string }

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
	p := &Pool{options: options, room: processRoom(), executors: map[executorKey]*Executor{}, handshakes: map[server]*semaphore.Weighted{}}
	p.config = sync.OnceValue(func() *userConfig { return readUserConfig(options.Home) })
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

// Executor is the same for the same target. It dials when it is used, and again
// after a loss.
func (p *Pool) Executor(target Target) *Executor {
	bastion := p.Bastion()
	if bastion == nil {
		return p.Routed(target, Route{})
	}
	e := p.executor(request{target: target, origin: fromOptions}, Route{Via: []*Executor{bastion}}, 0)
	if e.login.endpoint() != bastion.login.endpoint() {
		return e
	}
	if e.login.User == bastion.login.User {
		return bastion
	}
	return p.Routed(target, Route{})
}

// Bastion is the executor for Options.Via, or nil.
func (p *Pool) Bastion() *Executor {
	if p.options.Via == nil {
		return nil
	}
	return p.Routed(*p.options.Via, Route{})
}

// executor makes each executor once. It holds no lock meanwhile, since that may start ssh.
func (p *Pool) executor(asked request, route Route, depth int) *Executor {
	key := executorKey{request: asked, route: route.key()}
	p.mu.Lock()
	known := p.executors[key]
	p.mu.Unlock()
	if known != nil {
		return known
	}

	e := &Executor{pool: p, shared: &shared{sessions: semaphore.NewWeighted(maxSessions), attaches: semaphore.NewWeighted(maxAttaches)}}
	e.machine = shell.Machine{Session: e.session, JobsDir: p.options.JobsDir}
	e.unusable = e.follow(asked, route, depth)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.executors[key] = cmp.Or(p.executors[key], e)
	return p.executors[key]
}

func (p *Pool) handshakeSlots(l login) *semaphore.Weighted {
	key := server{network: l.network, endpoint: l.endpoint()}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.handshakes[key] == nil {
		p.handshakes[key] = semaphore.NewWeighted(handshakesPerServer)
	}
	return p.handshakes[key]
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

// Close ends every connection, and with them the locks and the tunnels. Jobs go on.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.workers.Wait()
	return nil
}
