package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"k8s.io/apimachinery/pkg/util/remotecommand"

	"github.com/muster/muster/internal/wait"
)

const (
	// pingInterval keeps a balancer from closing a quiet connection, and finds one that is dead.
	pingInterval = 20 * time.Second
	pingTimeout  = time.Minute
	frameSize    = 32 << 10
)

// dial starts a command in the pod. The command is in the API's audit log, so it must hold no secret.
//
// client-go's own executor takes a connection that ends without a status for a success.
func (p *Pod) dial(ctx context.Context, command []string) (*websocket.Conn, error) {
	c := p.cluster
	query := url.Values{"container": {container}, "command": command, "stdin": {"true"}, "stdout": {"true"}, "stderr": {"true"}}
	limited, stop := context.WithTimeout(ctx, answerTimeout)
	defer stop()
	conn, response, err := websocket.Dial(limited, c.server+c.corePath("pods/"+p.name+"/exec?"+query.Encode()),
		&websocket.DialOptions{HTTPClient: c.client, Subprotocols: []string{remotecommand.StreamProtocolV5Name}})
	if err == nil {
		conn.SetReadLimit(largestAnswer)
		return conn, nil
	}
	if response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		err = refusalIn(response)
	}
	return nil, p.diagnose(ctx, c.linkLost(ctx, err))
}

// converse carries a command's streams until it has ended, and closes the connection.
// It does not wait for stdin to end.
func (p *Pod) converse(ctx context.Context, conn *websocket.Conn, stdin io.Reader, stdout, stderr io.Writer) (code int, err error) {
	// Closing only ends the connection, so a failure leaves nothing to mend.
	defer func() { _ = conn.CloseNow() }()
	talking, stop := context.WithCancel(ctx)
	defer stop()
	go send(talking, conn, stdin)
	go watch(talking, conn)
	streams := map[byte]io.Writer{remotecommand.StreamStdOut: stdout, remotecommand.StreamStdErr: stderr}
	for {
		_, frame, err := conn.Read(talking)
		switch {
		case err != nil:
			return 0, p.broken(ctx, err)
		case len(frame) < 2:
		case frame[0] == remotecommand.StreamErr:
			code, err := exitCode(frame[1:])
			if err != nil {
				return 0, p.broken(ctx, err)
			}
			return code, nil
		case streams[frame[0]] != nil:
			if _, err := streams[frame[0]].Write(frame[1:]); err != nil {
				return 0, err
			}
		}
	}
}

// broken is for a command whose end was not heard.
func (p *Pod) broken(ctx context.Context, cause error) error {
	return p.diagnose(ctx, p.cluster.linkLost(ctx, cause))
}

// send leaves a failure to be found by whoever reads.
func send(ctx context.Context, conn *websocket.Conn, stdin io.Reader) {
	frame := make([]byte, 1+frameSize)
	frame[0] = remotecommand.StreamStdIn
	for {
		n, err := stdin.Read(frame[1:])
		if n > 0 && conn.Write(ctx, websocket.MessageBinary, frame[:1+n]) != nil {
			return
		}
		if err != nil {
			_ = conn.Write(ctx, websocket.MessageBinary, []byte{remotecommand.StreamClose, remotecommand.StreamStdIn})
			return
		}
	}
}

// watch closes a connection that no longer answers.
func watch(ctx context.Context, conn *websocket.Conn) {
	for wait.Sleep(ctx, pingInterval) == nil {
		limited, stop := context.WithTimeout(ctx, pingTimeout)
		err := conn.Ping(limited)
		stop()
		if err != nil {
			_ = conn.CloseNow()
			return
		}
	}
}

// exitCode reads the Status with which an exec ends.
func exitCode(frame []byte) (int, error) {
	var status struct {
		Status, Message string
		Details         struct{ Causes []explanation }
	}
	if err := json.Unmarshal(frame, &status); err != nil || status.Status == "Success" {
		return 0, err
	}
	for _, cause := range status.Details.Causes {
		if cause.Reason == string(remotecommand.ExitCodeCauseType) {
			return strconv.Atoi(cause.Message)
		}
	}
	return 0, errors.New(status.Message)
}
