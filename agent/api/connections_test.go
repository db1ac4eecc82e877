package api

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/muster/muster/test/lab"
)

// dial opens a connection and sends the start of a request.
func (d *daemon) dial(sent string) net.Conn {
	conn, err := net.Dial("tcp", d.Address())
	lab.Must(d.t, err)
	d.t.Cleanup(func() { conn.Close() })
	// This is less than any of the server's own timeouts.
	lab.Must(d.t, conn.SetDeadline(time.Now().Add(9*time.Second)))
	_, err = io.WriteString(conn, sent)
	lab.Must(d.t, err)
	return conn
}

func statusOn(t *testing.T, conn net.Conn) int {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	lab.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

const askHealth = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"

func TestOldConnectionsGiveWayToAProbe(t *testing.T) {
	t.Parallel()
	for name, sent := range map[string]string{
		"silent":       "",
		"kept alive":   askHealth,
		"half a head":  "GET /healthz HTTP/1.1\r\n",
		"with no body": "POST /api/v1/hooks/web/hcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			d := startDaemon(t, plain)
			first := d.dial("")
			for range maxConnections {
				d.dial(sent)
			}
			if code := statusOn(t, d.dial(askHealth)); code != http.StatusOK {
				t.Errorf("/healthz gave %d", code)
			}
			if _, err := io.ReadAll(first); err != nil {
				t.Errorf("the oldest connection was left open: %v", err)
			}
		})
	}
}

func TestARequestWithTheTokenKeepsItsConnection(t *testing.T) {
	t.Parallel()
	d := startDaemon(t, plain)
	head := fmt.Sprintf("POST /api/v1/pipelines/web/approve HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"+
		"Content-Type: application/json\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n", d.token)
	var slow []net.Conn
	for range maxConnections + 1 {
		conn := d.dial(head)
		if code := statusOn(t, conn); code != http.StatusContinue {
			t.Fatalf("status %d, before the body was sent", code)
		}
		slow = append(slow, conn)
	}
	if code := statusOn(t, d.dial(askHealth)); code != http.StatusOK {
		t.Errorf("/healthz gave %d", code)
	}
	_, err := io.WriteString(slow[0], "{}")
	lab.Must(t, err)
	if code := statusOn(t, slow[0]); code != http.StatusConflict {
		t.Errorf("approving nothing gave %d", code)
	}
}
