// Package shell runs detached jobs on any machine that has a POSIX shell. Both
// executors are built on it, so they cannot drift apart.
//
// Scripts go to the shell's standard input, which keeps them out of process
// lists. Each is one compound command, so half of one is a syntax error and
// runs nothing.
package shell

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// Session runs `sh` as the leader of a new process group, and returns its exit
// code, or -1 after a signal. It does not wait for stdin to end, and writes
// nothing after it has returned. When ctx ends it closes the three streams and
// kills nothing but, at most, the shell itself. An error before the shell
// could read anything is a provision.ErrNotStarted.
type Session func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (code int, err error)

// Machine has the job methods of a provision.Executor.
type Machine struct {
	Session Session
	// Base is where relative paths start. Empty means the shell's HOME.
	Base    string
	JobsDir string
}

const (
	// greeting separates our output from whatever the login's start-up files print.
	greeting    = "muster:hello\n"
	maxMessage  = 4 << 10
	maxResponse = 64 << 20
)

// wrap makes a script into what is sent to a Session, with $home set and entered.
func (m Machine) wrap(script string) string {
	home := `"${HOME:-$PWD}"`
	if m.Base != "" {
		home = provision.Quote(m.Base)
	}
	// A login whose home is missing starts in /, and can still do much.
	return "{\necho " + greeting + "home=" + home + "\nunset CDPATH\ncd \"$home\" 2>/dev/null\n" + script + "\n} </dev/null\n"
}

// open runs a session, giving stdout only what follows the greeting.
func (m Machine) open(ctx context.Context, stdin io.Reader, stdout io.Writer, stderr *capped) (int, error) {
	gate := &afterGreeting{to: stdout}
	code, err := m.Session(ctx, stdin, gate, stderr)
	if err == nil && !gate.open {
		said := strings.TrimSpace(string(gate.before) + string(stderr.bytes()))
		err = provision.NotStarted(fmt.Errorf("the login gives no POSIX shell (exit code %d): %s", code, inventory.Printable(said)))
	}
	return code, err
}

// Converse runs a script, and then the commands as they come, until they end.
func Converse(ctx context.Context, m Machine, script string, commands io.Reader, stdout io.Writer) error {
	stderr := &capped{limit: maxMessage}
	code, err := m.open(ctx, io.MultiReader(strings.NewReader(m.wrap(script)), commands), stdout, stderr)
	if err == nil && code != 0 {
		return &provision.ScriptError{Code: code, Stderr: string(stderr.bytes())}
	}
	return err
}

// Stream runs a script that is no job, and returns its exit code. Its standard error is dropped.
func (m Machine) Stream(ctx context.Context, script string, stdout io.Writer) (int, error) {
	return m.open(ctx, strings.NewReader(m.wrap(script)), stdout, &capped{limit: maxMessage})
}

// Output implements provision.Executor.
func (m Machine) Output(ctx context.Context, script string) ([]byte, error) {
	stdout := &capped{limit: maxResponse}
	err := Converse(ctx, m, script, strings.NewReader(""), stdout)
	if stdout.overflowed {
		return nil, fmt.Errorf("the output is longer than %d bytes", maxResponse)
	}
	return stdout.bytes(), err
}

// JobDir implements provision.Executor.
func (m Machine) JobDir(id string) string { return path.Join(m.JobsDir, folderName(id)) }

type afterGreeting struct {
	to     io.Writer
	before []byte
	open   bool
}

func (g *afterGreeting) Write(p []byte) (int, error) {
	if g.open {
		return g.to.Write(p)
	}
	g.before = append(g.before, p...)
	_, rest, found := bytes.Cut(g.before, []byte(greeting))
	if !found {
		g.before = g.before[max(0, len(g.before)-maxMessage):]
		return len(p), nil
	}
	g.open = true
	if len(rest) == 0 {
		return len(p), nil
	}
	_, err := g.to.Write(rest)
	return len(p), err
}

// capped keeps the start of what is written to it.
type capped struct {
	limit      int
	kept       []byte
	overflowed bool
	// watch, if set, sees all that is kept after each write.
	watch func([]byte)
}

func (c *capped) Write(p []byte) (int, error) {
	room := c.limit - len(c.kept)
	c.overflowed = c.overflowed || len(p) > room
	c.kept = append(c.kept, p[:min(len(p), room)]...)
	if c.watch != nil {
		c.watch(c.kept)
	}
	return len(p), nil
}

func (c *capped) bytes() []byte { return c.kept }
