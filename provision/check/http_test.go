package check_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/test/lab"
)

// echo answers with what it was asked.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s %s key=%s body=%s\n", r.Method, r.Host, r.URL, r.Header.Get("X-Key"), body)
}

func newTLSServer(t *testing.T, certificate *lab.Certificate) *httptest.Server {
	pair, err := tls.X509KeyPair([]byte(certificate.PEM), []byte(certificate.Key))
	lab.Must(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(echo))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func TestHTTP(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/", echo)
	mux.Handle("/moved", http.RedirectHandler("/login", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.HandleFunc("/away", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://localhost"+r.Host[len("127.0.0.1"):], http.StatusFound)
	})
	mux.HandleFunc("/down", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "etcd\x1b[2J\nfailed", http.StatusServiceUnavailable)
	})
	mux.HandleFunc("/hangs", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<16))
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	from, port, address := here(t), portOf(server.Listener), server.Listener.Addr().String()

	passes(t, from, check.HTTP{Port: port, BodyMatch: "^GET " + address + " / key= body=$"})
	passes(t, from, check.HTTP{Port: port, Path: "no/slash?q=1", BodyContains: " /no/slash?q=1 "})
	passes(t, from, check.HTTP{URL: server.URL + "/wins", Host: "localhost", Port: port, Path: "/loses", BodyContains: address + " /wins "})
	passes(t, from, check.HTTP{
		Port: port, Method: "put", Headers: map[string]string{"x-key": "k", "host": "shop.example.test"}, RequestBody: "b",
		BodyContains: "PUT shop.example.test / key=k body=b",
	})
	passes(t, from, check.HTTP{Port: port, Path: "/down", Codes: []int{200, 503}})
	passes(t, from, check.HTTP{Port: port, Path: "/moved", BodyContains: " /login "})
	passes(t, from, check.HTTP{Port: port, Path: "/moved", Codes: []int{302}})
	passes(t, from, check.HTTP{Port: port, Path: "/endless"})

	fails(t, from, check.HTTP{URL: "http://me:CANARY@" + address + "/down?token=CANARY"},
		"GET "+server.URL+"/down: got 503 Service Unavailable, expected 200; the server said: etcd")
	fails(t, from, check.HTTP{Port: port, Codes: []int{201, 204}}, "got 200 OK, expected 201 or 204")
	fails(t, from, check.HTTP{Port: port, BodyContains: "ready"}, `the body does not contain "ready"`)
	fails(t, from, check.HTTP{Port: port, BodyMatch: "^ok$"}, `the body does not match "^ok$"`)
	fails(t, from, check.HTTP{Port: port, Path: "/endless", BodyContains: "ready"}, "does not contain")
	fails(t, from, check.HTTP{Port: port, Path: "/away"}, "got 302 Found", "redirects to localhost")
	fails(t, from, check.HTTP{Port: port, Path: "/loop"}, "more than 10 redirects")
	fails(t, from, check.HTTP{Port: port, Path: "/hangs", Timeout: 50 * time.Millisecond}, "no answer within 50ms")
	server.Close()
	fails(t, from, check.HTTP{URL: server.URL + "/?token=CANARY"}, "/: connection refused")
}

func TestHTTPSTrust(t *testing.T) {
	authority := lab.NewAuthority(t)
	server := newTLSServer(t, authority.ForServer(t, "api.example.test"))
	from, dir := here(t), t.TempDir()
	file, junk := filepath.Join(dir, "ca.crt"), filepath.Join(dir, "junk")
	lab.Must(t, os.WriteFile(file, []byte(authority.PEM), 0o600))
	lab.Must(t, os.WriteFile(junk, []byte("junk"), 0o600))
	const name = "api.example.test"

	passes(t, from, check.HTTP{Protocol: "https", Port: portOf(server.Listener), CAFile: file, ServerName: name})
	passes(t, from, check.HTTP{URL: server.URL, CA: authority.PEM, Headers: map[string]string{"Host": name}})
	passes(t, from, check.HTTP{URL: server.URL, Insecure: true})
	fails(t, from, check.HTTP{URL: server.URL, ServerName: name}, "not signed by a trusted authority; give that authority in ca_file")
	fails(t, from, check.HTTP{URL: server.URL, ServerName: name, CA: lab.NewAuthority(t).PEM}, "not signed by a trusted authority")
	fails(t, from, check.HTTP{URL: server.URL, CAFile: file}, "set server_name")
	fails(t, from, check.HTTP{URL: server.URL, CAFile: junk}, "holds no PEM certificate")
	fails(t, from, check.HTTP{URL: server.URL, CAFile: file + ".gone"}, "exists neither where muster runs nor on the probing machine")
}
