package ssh

import (
	"container/list"
	"context"
	"math"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// reservedDescriptors are for the journal, the listener and local jobs.
	reservedDescriptors = 32
	// descriptorsEach is what a connection through a command takes, or a socket and an agent's.
	descriptorsEach = 4
	// roomPoll is how often a connection that waits for room looks for an idle one.
	roomPoll = 50 * time.Millisecond
)

// processRoom is shared by all pools, because the limit on open files is the process's.
var processRoom = sync.OnceValue(func() *room {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return newRoom(math.MaxInt32)
	}
	return newRoom(max(2, (int64(min(limit.Cur, math.MaxInt32))-reservedDescriptors)/descriptorsEach))
})

// room bounds the connections that are open at once. Idle ones give way to new ones.
type room struct {
	places *semaphore.Weighted

	mu sync.Mutex
	// occupants has an *Executor for each place that is taken, the oldest first.
	occupants list.List
}

func newRoom(places int64) *room { return &room{places: semaphore.NewWeighted(places)} }

// enter waits for a place. A connection through a jump host needs none.
func (r *room) enter(ctx context.Context, e *Executor) (leave func(), err error) {
	if len(e.route.Via) > 0 {
		return func() {}, nil
	}
	for entered := r.places.TryAcquire(1); !entered; {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		r.closeOneIdle()
		briefly, stop := context.WithTimeout(ctx, roomPoll)
		entered = r.places.Acquire(briefly, 1) == nil
		stop()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	place := r.occupants.PushBack(e)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.occupants.Remove(place)
		r.places.Release(1)
	}, nil
}

func (r *room) closeOneIdle() {
	if conn := r.takeOneIdle(); conn != nil {
		conn.client.Close()
	}
}

func (r *room) takeOneIdle() *connection {
	r.mu.Lock()
	defer r.mu.Unlock()
	for place := r.occupants.Front(); place != nil; place = place.Next() {
		if conn := place.Value.(*Executor).shared.takeIfIdle(); conn != nil {
			return conn
		}
	}
	return nil
}

// takeIfIdle makes the next call connect anew, unless one is under way.
func (s *shared) takeIfIdle() *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn := s.current
	if s.calls > 0 || conn == nil || !isClosed(conn.ready) || isClosed(conn.gone) {
		return nil
	}
	s.current = nil
	return conn
}

// use keeps the connection from counting as idle until done, which may be repeated.
func (e *Executor) use() (done func()) {
	count := func(change int) {
		e.shared.mu.Lock()
		defer e.shared.mu.Unlock()
		e.shared.calls += change
	}
	count(1)
	return sync.OnceFunc(func() { count(-1) })
}

// usedConn is a stream that keeps its machine's connection in use.
type usedConn struct {
	net.Conn
	done func()
}

func (c usedConn) Close() error {
	defer c.done()
	return c.Conn.Close()
}
