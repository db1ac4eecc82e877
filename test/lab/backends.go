package lab

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// Backend is one place for a state, on a real server. Tests reach the server
// through a front that can fail, and that records HTTP requests.
type Backend struct {
	// Block is the Terraform backend block; empty is the local backend.
	Block string
	// URL is the same state as a source, to be read with Env.
	URL string
	Env []string
	// WrongURL with WrongEnv has credentials that are refused. They hold WrongSecret.
	WrongURL string
	WrongEnv []string
	// Reach has the variables that any program needs to reach the server.
	Reach []string
	// DeleteState is set where init stores an empty state. It reports whether it deleted the default one.
	DeleteState func() bool

	// admits, if set, checks credentials for a server that does not.
	admits   func(*http.Request) bool
	down     atomic.Bool
	mu       sync.Mutex
	requests []Request
}

// WrongSecret is the password that no server takes.
const WrongSecret = "not-the-secret-4711"

// Request is one answered HTTP request.
type Request struct {
	Method, Path, Query string
	// Operation is DynamoDB's, whose method is always POST.
	Operation string
	Status    int
	// ByMuster is false for Terraform's and OpenTofu's own requests.
	ByMuster bool
}

// Writes is whether the request could change anything.
func (r Request) Writes() bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead && !strings.HasSuffix(r.Operation, ".GetItem")
}

// Downloads is whether the answer held an object. Cloud Storage's JSON API only
// describes one, unless it is asked for the media.
func (r Request) Downloads() bool {
	describes := strings.HasPrefix(r.Path, "/storage/v1/") && !strings.Contains(r.Query, "alt=media")
	return r.Method == http.MethodGet && r.Status == http.StatusOK && !describes
}

// SetDown starts or ends an outage, in which every connection is dropped.
func (b *Backend) SetDown(down bool) { b.down.Store(down) }

// Requests are those so far, oldest first.
func (b *Backend) Requests() []Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests)
}

// frontHTTP gives the address of a front for the HTTP server at target.
func (b *Backend) frontHTTP(t testing.TB, target string) string {
	front := httptest.NewServer(b.front(target))
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	return front.Listener.Addr().String()
}

func (b *Backend) front(target string) http.Handler {
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: target})
			r.Out.Host = r.In.Host // it is part of an S3 signature
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ModifyResponse: func(response *http.Response) error {
			r := response.Request
			b.mu.Lock()
			defer b.mu.Unlock()
			b.requests = append(b.requests, Request{
				Method: r.Method, Path: r.URL.Path, Query: r.URL.RawQuery, Operation: r.Header.Get("X-Amz-Target"), Status: response.StatusCode,
				ByMuster: strings.Contains(r.UserAgent(), "muster"),
			})
			return nil
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.down.Load() {
			panic(http.ErrAbortHandler)
		}
		if b.admits != nil && !b.admits(r) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	})
}

// frontTCP gives the address of a front for any server.
func (b *Backend) frontTCP(t testing.TB, target string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go serveEach(listener, func(client net.Conn) {
		defer client.Close()
		if b.down.Load() {
			return
		}
		if server, err := net.Dial("tcp", target); err == nil {
			defer server.Close()
			relay(client, server, func() {})
		}
	})
	return listener.Addr().String()
}

// NewHTTPBackend serves the http backend's protocol, with basic authentication
// and locking, as GitLab does.
func NewHTTPBackend(t testing.TB) *Backend {
	var (
		mu          sync.Mutex
		state, lock []byte
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		switch user, password, _ := r.BasicAuth(); {
		case user != "lab" || password != "lab-secret":
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodGet && state == nil:
			w.WriteHeader(http.StatusNotFound)
		case r.Method == http.MethodGet:
			_, _ = w.Write(state)
		case r.Method == http.MethodPost:
			state = body
		case r.Method == "LOCK" && lock != nil:
			w.WriteHeader(http.StatusLocked)
			_, _ = w.Write(lock)
		case r.Method == "LOCK":
			lock = body
		case r.Method == "UNLOCK":
			lock = nil
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	}))
	t.Cleanup(server.Close)

	b := &Backend{
		Env:      []string{"TF_HTTP_USERNAME=lab", "TF_HTTP_PASSWORD=lab-secret"},
		WrongEnv: []string{"TF_HTTP_USERNAME=lab", "TF_HTTP_PASSWORD=" + WrongSecret},
	}
	b.URL = "http://" + b.frontHTTP(t, server.Listener.Addr().String()) + "/state"
	b.WrongURL = b.URL + "?private_token=" + WrongSecret
	b.Block = fmt.Sprintf(`backend "http" {
  address        = %[1]q
  lock_address   = %[1]q
  unlock_address = %[1]q
  username       = "lab"
  password       = "lab-secret"
}`, b.URL)
	return b
}

// freePorts gives ports below the range that the kernel hands out by itself, so
// that no connection takes one before its server has started.
func freePorts(t testing.TB, count int) (ports []int) {
	for len(ports) < count {
		port := 20000 + rand.N(12000)
		if listener, err := net.Listen("tcp", loopback(port)); err == nil {
			defer listener.Close()
			ports = append(ports, port)
		}
	}
	return ports
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// startBackendServer runs cmd until the test ends, and waits until it is ready.
func startBackendServer(t testing.TB, cmd *exec.Cmd, stop syscall.Signal, ready func() bool) {
	t.Helper()
	var output SharedBuffer
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.WaitDelay = 5 * time.Second
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = tiedToParent()
	}
	Must(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(stop)
		<-ended
	})
	Eventually(t, cmd.Path+" to start", func() bool {
		select {
		case <-ended:
			t.Fatalf("%s ended:\n%s", cmd.Path, output.String())
		default:
		}
		return ready()
	})
}

// succeeds sends a request, and reports whether it was carried out.
func succeeds(request *http.Request) bool {
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode < http.StatusMultipleChoices
}
