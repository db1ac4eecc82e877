package kube

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/test/lab"
)

// podThatSays answers an exec with frames, in which SEAL stands for the command's own.
func podThatSays(t *testing.T, status string, frames ...string) *Pod {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/exec") {
			fmt.Fprintf(w, `{"items": [{"status": %s}]}`, status)
			return
		}
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer conn.Close(websocket.StatusNormalClosure, "")
		for _, frame := range frames {
			_ = conn.Write(r.Context(), websocket.MessageBinary, []byte(strings.ReplaceAll(frame, "SEAL", sealStart+r.URL.Query()["command"][3])))
		}
	}))
	t.Cleanup(server.Close)
	return (&Cluster{server: server.URL, namespace: "n", client: server.Client()}).pod("p")
}

func TestOnlyASealedCommandHasEnded(t *testing.T) {
	const success = "\x03" + `{"status": "Success"}`
	for name, c := range map[string]struct {
		status string
		frames []string
		want   error
	}{
		"no status":         {`{}`, []string{"\x01half"}, provision.ErrLinkLost},
		"a false success":   {`{}`, []string{"\x01half", success}, provision.ErrLinkLost},
		"one stream is cut": {`{}`, []string{"\x01half", "\x02SEAL0.", success}, provision.ErrLinkLost},
		"an evicted pod":    {`{"phase": "Failed", "reason": "Evicted"}`, []string{"\x01halfSEAL137.", "\x02SEAL137.", success}, ErrPodLost},
		"whole":             {`{}`, []string{"\x01halfSEAL7.", "\x02SEAL7.", success}, nil},
	} {
		var output bytes.Buffer
		code, err := podThatSays(t, c.status, c.frames...).run(t.Context(), []string{"sh"}, strings.NewReader(""), &output, io.Discard)
		if !errors.Is(err, c.want) || errors.Is(err, provision.ErrNotStarted) || errors.Is(err, io.EOF) || output.String() != "half" || err == nil && code != 7 {
			t.Errorf("%s: %q, code %d, %v; want %v", name, &output, code, err, c.want)
		}
	}
}

func TestASealIsFoundHoweverTheOutputIsCut(t *testing.T) {
	const text = "a\036b\036KEz\036"
	for size := 1; size < 20; size++ {
		var passed bytes.Buffer
		filter := &unsealer{to: &passed, seal: []byte("\036KEY")}
		_, err := io.CopyBuffer(filter, io.LimitReader(strings.NewReader(text+"\036KEY12."), 100), make([]byte, size))
		lab.Must(t, err)
		if code, whole := filter.code(); passed.String() != text || code != 12 || !whole {
			t.Errorf("in pieces of %d: %q, code %d, whole %v", size, &passed, code, whole)
		}
	}
}
