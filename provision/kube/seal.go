package kube

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/provision"
)

// When the API loses its link to a node, it may report that a command has passed. So
// a command ends both its outputs with a seal and its exit code, and only those count.
// The seal's first byte is not in the arguments, which a job might print.
const (
	sealScript = `"$@"; code=$?; printf '\036%s%s.' "$0" $code; printf '\036%s%s.' "$0" $code >&2`
	sealStart  = "\036"
	// killed is a shell's code for SIGKILL, which every process gets when its pod ends.
	killed = 137
)

var errCutShort = errors.New("a command in the pod was cut short")

// run runs a command to its end. It waits for a cluster that is out of reach. An error
// before the command could read anything is a provision.ErrNotStarted.
func (p *Pod) run(ctx context.Context, command []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	seal := rand.Text()
	conn, err := p.connect(ctx, slices.Concat([]string{"sh", "-c", sealScript, seal}, command))
	if err != nil {
		return 0, err
	}
	out := &unsealer{to: stdout, seal: []byte(sealStart + seal)}
	errOut := &unsealer{to: stderr, seal: out.seal}
	if _, err := p.converse(ctx, conn, stdin, out, errOut); err != nil {
		return 0, err
	}
	code, whole := out.code()
	if _, alsoWhole := errOut.code(); !whole || !alsoWhole || code == killed {
		return 0, p.broken(ctx, errCutShort)
	}
	return code, nil
}

// succeed is run for a script that must exit with 0.
func (p *Pod) succeed(ctx context.Context, script string, arguments []string, stdin io.Reader, stdout io.Writer) error {
	var complaint bytes.Buffer
	code, err := p.run(ctx, slices.Concat([]string{"sh", "-c", script, "sh"}, arguments), stdin, stdout, &complaint)
	if unstarted, isUnstarted := errors.AsType[undialled](err); isUnstarted {
		// This is no job, so its start says nothing of a step's.
		return unstarted.cause
	}
	if err == nil && code != 0 {
		return &provision.ScriptError{Code: code, Stderr: complaint.String()}
	}
	return err
}

// script gives the output of one that holds no secret and is safe to repeat.
func (p *Pod) script(ctx context.Context, script string, arguments ...string) ([]byte, error) {
	var output bytes.Buffer
	err := persist(ctx, func() error {
		output.Reset()
		return p.succeed(ctx, script, arguments, strings.NewReader(""), &output)
	})
	return output.Bytes(), err
}

// unsealer passes on what comes before the seal.
type unsealer struct {
	to   io.Writer
	seal []byte
	// held is the seal and what follows it, or what may yet turn out to be.
	held []byte
}

func (u *unsealer) Write(p []byte) (int, error) {
	u.held = append(u.held, p...)
	at := bytes.Index(u.held, u.seal)
	if at < 0 {
		at = bytes.LastIndex(u.held, []byte(sealStart))
		if at < 0 || !bytes.HasPrefix(u.seal, u.held[at:]) {
			at = len(u.held)
		}
	}
	if at == 0 {
		return len(p), nil
	}
	_, err := u.to.Write(u.held[:at])
	u.held = slices.Delete(u.held, 0, at)
	return len(p), err
}

func (u *unsealer) code() (code int, whole bool) {
	rest, sealed := bytes.CutPrefix(u.held, u.seal)
	digits, _, ended := strings.Cut(string(rest), ".")
	code, err := strconv.Atoi(digits)
	return code, sealed && ended && err == nil
}
