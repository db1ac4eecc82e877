package ssh

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/internal/shell"
)

// lockScript enters a claim in the lock's folder, then looks for others'. Of
// two that come at once, at least one sees the other. A claim is named after
// the shell that keeps it, and lapses when that is gone or, if the holder has
// vanished without closing its connection, two minutes after its last renewal.
const lockScript = isLiveScript + `
umask 077
mkdir -p -- "$dir" && cd -- "$dir" || exit 1
claim=$nonce.$$
trap 'rm -f "$claim"' EXIT
trap : HUP PIPE
printf '%s\n' "$holder" | cat >"$claim" || exit 1
for other in *.*; do
case $other in "$claim" | *.*[!0-9]*) continue ;; esac
if [ "${other%.*}" != "$nonce" ] && is_live "$other"; then
echo "taken $(cat "$other")"
exit 0
fi
rm -f "$other"
done
renew() { [ -e "$claim" ] && touch -c "$claim" || exit 1; }
echo held`

const isLiveScript = `is_live() { kill -0 "${1##*.}" 2>/dev/null && [ -z "$(find "$1" -mmin +2 2>/dev/null)" ]; }`

// lockGrace lets a tie be broken, and the shell of a holder that has just died end.
const lockGrace = 2 * time.Second

// LockedError means that another process has the lock.
type LockedError struct{ Host, Path, Holder string }

func (e *LockedError) Error() string {
	return fmt.Sprintf("%s on %s is locked by %s", e.Path, e.Host, inventory.Printable(e.Holder))
}

// Lock takes the lock that is the folder at path. It lapses when this process
// dies. After a lost connection it is taken again; if another process has come
// between, Start and Put fail with a *LockedError until release is called.
func (e *Executor) Lock(ctx context.Context, path, holder string) (release func(), err error) {
	l := &lock{executor: e, path: path, script: fmt.Sprintf("dir=%s nonce=%s holder=%s\n%s",
		provision.Quote(homedir.Relative(path)), rand.Text(), provision.Quote(holder), lockScript)}
	held, err := l.take(ctx, e)
	if err != nil {
		return nil, err
	}
	keeping, stop := context.WithCancel(e.pool.life)
	done := make(chan struct{})
	started := e.pool.spawn(func() {
		defer close(done)
		l.keep(keeping, held)
	})
	if !started {
		stop()
		return nil, errClosed
	}
	return func() {
		stop()
		<-done
		e.shared.displaced.Store(nil)
	}, nil
}

type lock struct {
	executor     *Executor
	path, script string
}

// claim is a shell that holds the lock until its input ends.
type claim struct {
	input *io.PipeWriter
	abort context.CancelFunc
	ended chan struct{}
	err   error
}

// take connects by e, which says how long to wait for the machine.
func (l *lock) take(ctx context.Context, e *Executor) (*claim, error) {
	if err := e.Connect(ctx); err != nil {
		return nil, err
	}
	for giveUp := time.Now().Add(lockGrace); ; {
		held, err := l.try(ctx)
		if !errors.As(err, new(*LockedError)) || time.Now().After(giveUp) {
			return held, err
		}
		if err := wait.Sleep(ctx, mathrand.N(300*time.Millisecond)); err != nil {
			return nil, err
		}
	}
}

func (l *lock) try(ctx context.Context) (*claim, error) {
	e := l.executor.Waiting(0)
	commands, input := io.Pipe()
	life, abort := context.WithCancel(e.pool.life)
	c := &claim{input: input, abort: abort, ended: make(chan struct{})}
	answer := &firstLine{line: make(chan string, 1)}
	go func() {
		defer close(c.ended)
		defer commands.Close()
		c.err = shell.Converse(life, e.machine, l.script, commands, answer)
	}()
	var line string
	select {
	case line = <-answer.line:
	case <-c.ended:
		line, _, _ = strings.Cut(answer.text, "\n")
	case <-ctx.Done():
		c.drop()
		return nil, context.Cause(ctx)
	}
	if line == "held" {
		return c, nil
	}
	c.drop()
	if holder, taken := strings.CutPrefix(line, "taken "); taken {
		return nil, &LockedError{Host: e.login.String(), Path: l.path, Holder: holder}
	}
	return nil, fmt.Errorf("locking %s on %s: %w", l.path, e.login, c.err)
}

// drop gives the shell a moment to remove its claim.
func (c *claim) drop() {
	c.input.Close()
	limit := time.AfterFunc(5*time.Second, c.abort)
	defer limit.Stop()
	<-c.ended
	c.abort()
}

func (l *lock) keep(ctx context.Context, held *claim) {
	for {
		held.renewUntilEnd(ctx, l.executor.pool.options.KeepAlive)
		held = l.retake(ctx)
		if held == nil {
			return
		}
	}
}

// retake tries until it has the lock again. It is nil if ctx ends, or if another process has the lock.
func (l *lock) retake(ctx context.Context) *claim {
	pauses := wait.Doubling(200*time.Millisecond, time.Second)
	for wait.Sleep(ctx, pauses.NextBackOff()) == nil {
		held, err := l.take(ctx, l.executor.Waiting(0))
		if err == nil {
			return held
		}
		if locked, ok := errors.AsType[*LockedError](err); ok {
			l.executor.shared.displaced.Store(locked)
			return nil
		}
	}
	return nil
}

func (c *claim) renewUntilEnd(ctx context.Context, interval time.Duration) {
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for {
			select {
			case <-c.ended:
				return
			case <-time.After(min(interval, 15*time.Second)):
				_, _ = io.WriteString(c.input, "renew\n")
			}
		}
	})
	select {
	case <-ctx.Done():
	case <-c.ended:
	}
	c.drop()
	renewer.Wait()
}

// firstLine announces the first line written to it.
type firstLine struct {
	text string
	line chan string
}

func (f *firstLine) Write(p []byte) (int, error) {
	if !strings.Contains(f.text, "\n") {
		f.text += string(p)
		if line, _, whole := strings.Cut(f.text, "\n"); whole {
			f.line <- line
		}
	}
	return len(p), nil
}
