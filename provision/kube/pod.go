package kube

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/internal/shell"
)

type machine = shell.Machine

// Pod is the running pod of a Job, as a provision.Executor. Once it has ended, every
// call gives ErrPodLost.
type Pod struct {
	machine
	cluster *Cluster
	name    string
	home    atomic.Pointer[string]
}

var _ provision.Executor = (*Pod)(nil)

func (c *Cluster) pod(name string) *Pod {
	p := &Pod{cluster: c, name: name}
	// keep.sh knows this folder.
	p.machine = machine{JobsDir: ".jobs", Session: p.session}
	return p
}

// Name is the one that kubectl takes.
func (p *Pod) Name() string { return p.name }

// undialled is a provision.ErrNotStarted whose cause can be had again.
type undialled struct{ cause error }

func (e undialled) Error() string   { return e.cause.Error() }
func (e undialled) Unwrap() []error { return []error{e.cause, provision.ErrNotStarted} }

// connect is dial, through an outage.
func (p *Pod) connect(ctx context.Context, command []string) (conn *websocket.Conn, err error) {
	err = persist(ctx, func() (err error) {
		conn, err = p.dial(ctx, command)
		return err
	})
	if err != nil {
		return nil, undialled{err}
	}
	return conn, nil
}

// session is a shell.Session whose shell leads no process group, so it is for all but Start.
func (p *Pod) session(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	return p.run(ctx, []string{"sh"}, stdin, stdout, stderr)
}

// Start implements provision.Executor.
func (p *Pod) Start(ctx context.Context, id string, job provision.Job) error {
	starter := p.machine
	starter.Session = p.leadingSession
	return starter.Start(ctx, id, job)
}

// leadingSession does without a seal, since the shell that adds one would lead the group.
func (p *Pod) leadingSession(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	conn, err := p.connect(ctx, []string{"sh"})
	if err != nil {
		return 0, err
	}
	var said bytes.Buffer
	code, err := p.converse(ctx, conn, stdin, io.MultiWriter(stdout, &said), stderr)
	// The shell greets first of all, so silence does not show that nothing was started.
	if err == nil && (said.Len() == 0 || code == killed && !bytes.HasSuffix(said.Bytes(), []byte("started\n"))) {
		return 0, p.broken(ctx, errCutShort)
	}
	return code, err
}

// Output implements provision.Executor.
func (p *Pod) Output(ctx context.Context, script string) (output []byte, err error) {
	err = persist(ctx, func() (err error) {
		output, err = p.machine.Output(ctx, script)
		return err
	})
	return output, err
}

// Home implements provision.Executor.
func (p *Pod) Home(ctx context.Context) (string, error) {
	if home := p.home.Load(); home != nil {
		return *home, nil
	}
	output, err := p.script(ctx, `printf %s "$HOME"`)
	if err != nil {
		return "", err
	}
	p.home.Store(new(string(output)))
	return string(output), nil
}

// Dial is the one method of provision.Executor that a pod lacks. It would take one more permission.
func (p *Pod) Dial(context.Context, string, string) (net.Conn, error) {
	return nil, errors.New("no connection can be made from a runner's pod")
}
