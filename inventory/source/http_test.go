package source_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func TestHTTPAnswers(t *testing.T) {
	t.Parallel()
	var sent atomic.Int32
	elsewhere := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "credentials %q", r.Header.Get("Authorization"))
	})
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/no-content":
			w.WriteHeader(http.StatusNoContent)
		case "/locked":
			http.Error(w, `{"Who": "ci\u001b[2J"}`, http.StatusLocked)
		case "/broken":
			http.Error(w, lab.WrongSecret, http.StatusBadGateway)
		case "/cut":
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, `{"version": 4`)
		case "/silent":
			<-r.Context().Done()
		case "/moved":
			http.Redirect(w, r, elsewhere, http.StatusFound)
		case "/user":
			user, password, _ := r.BasicAuth()
			fmt.Fprint(w, user, " ", password)
		case "/tagged":
			if w.Header().Set("ETag", `"1"`); r.Header.Get("If-None-Match") == `"1"` {
				w.WriteHeader(http.StatusNotModified)
				return
			}
			fmt.Fprint(w, "sent ", sent.Add(1))
		}
	})
	at := func(path string) *source.Source {
		return open(t, source.Spec{From: strings.Replace(server, "://", "://me:lab-secret@", 1) + path}, "TF_HTTP_USERNAME=other")
	}
	none := source.Revision{}
	wantAnswer(t, at("/no-content"), none, source.ErrNoState)
	wantAnswer(t, at("/empty"), none, source.ErrNoState)
	wantLocked(t, at("/locked"), none, `by ci\x1b[2J`)
	wantFailure(t, at("/broken"), none, "502")
	wantFailure(t, at("/cut"), none, "broke off")
	wantFailure(t, open(t, source.Spec{From: server + "/silent", Timeout: 50 * time.Millisecond}), none, "within 50ms")
	wantState(t, at("/moved"), none, `credentials ""`)
	wantState(t, at("/user"), none, "me lab-secret")

	tagged := at("/tagged")
	wantAnswer(t, tagged, wantState(t, tagged, none, "sent 1"), source.ErrUnchanged)
	wantState(t, tagged, none, "sent 2")
}

func TestHTTPBackendSettings(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Private-Token"), " with certificates: ", len(r.TLS.PeerCertificates))
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	lab.Must(t, err)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	config, err := json.Marshal(map[string]any{
		"address": server.URL, "headers": map[string]string{"Private-Token": "header"},
		"client_ca_certificate_pem": certificate, "client_certificate_pem": certificate,
		"client_private_key_pem": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	lab.Must(t, err)

	wantFailure(t, open(t, source.Spec{From: server.URL}), source.Revision{}, "SSL_CERT_FILE")
	dir := tree(t, map[string]string{".terraform/terraform.tfstate": initRecord("http", string(config))})
	wantState(t, open(t, source.Spec{From: dir}), source.Revision{}, "header with certificates: 1")
}
