package lab

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// NewFakeGCS is the gcs backend on fake-gcs-server. That takes any credentials,
// so the front refuses those that Google would.
func NewFakeGCS(t testing.TB) *Backend {
	const token = "lab-secret"
	b := &Backend{Env: []string{"GOOGLE_OAUTH_ACCESS_TOKEN=" + token}, WrongEnv: []string{"GOOGLE_OAUTH_ACCESS_TOKEN=" + WrongSecret}}
	b.admits = func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+token }
	port := freePorts(t, 1)[0]
	front := b.frontHTTP(t, loopback(port))
	cmd := exec.Command(Program(t, "fake-gcs-server"), "-host", "127.0.0.1", "-port", strconv.Itoa(port), "-scheme", "http",
		"-backend", "memory", "-public-host", front, "-external-url", "http://"+front)
	cmd.Env = Env(t.TempDir())
	buckets := "http://" + loopback(port) + "/storage/v1/b"
	startBackendServer(t, cmd, syscall.SIGKILL, func() bool { return succeeds(newRequest(t, http.MethodPost, buckets, `{"name": "state"}`)) })
	b.DeleteState = func() bool {
		return succeeds(newRequest(t, http.MethodDelete, buckets+"/state/o/live%2Finfra%2Fdefault.tfstate", ""))
	}

	endpoint := "http://" + front + "/storage/v1/"
	b.URL = "gs://state/live/infra?storage_custom_endpoint=" + endpoint
	b.WrongURL = b.URL
	b.Block = fmt.Sprintf(`backend "gcs" {
  bucket                  = "state"
  prefix                  = "/live/infra"
  access_token            = %q
  storage_custom_endpoint = %q
}`, token, endpoint)
	return b
}

// NewAzurite is the azurerm backend on Azurite, which checks signatures. It is
// in a cloud of its own, azure.test, that a proxy leads to. The block has the
// account's key, and Env a token that can only read.
func NewAzurite(t testing.TB) *Backend {
	key := base64.StdEncoding.EncodeToString([]byte("lab-secret"))
	port := freePorts(t, 1)[0]
	cmd := exec.Command(Program(t, "azurite/bin/node"), Program(t, "azurite/bin/azurite-blob"), "--blobHost", "127.0.0.1",
		"--blobPort", strconv.Itoa(port), "--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence", "--silent")
	cmd.Dir = t.TempDir()
	cmd.Env = append(Env(cmd.Dir), "AZURITE_ACCOUNTS=lab:"+key)
	container := "http://" + loopback(port) + "/lab/state"
	startBackendServer(t, cmd, syscall.SIGKILL, func() bool {
		return succeeds(newRequest(t, http.MethodPut, container+"?restype=container&"+azureSignature("c"), ""))
	})

	b := &Backend{}
	b.DeleteState = func() bool {
		return succeeds(newRequest(t, http.MethodDelete, container+"/live/my%20infra.tfstate?"+azureSignature("d"), ""))
	}
	cloud := http.NewServeMux()
	cloud.Handle("lab.blob.azure.test/", b.front(loopback(port)))
	cloud.HandleFunc("GET management.azure.test/metadata/endpoints", AzureMetadata)
	b.Reach = NewProxy(t, cloud, "lab.blob.azure.test", "management.azure.test")
	b.Env = append([]string{"ARM_SAS_TOKEN=" + azureSignature("r")}, b.Reach...)
	b.WrongEnv = append([]string{"ARM_ACCESS_KEY=" + base64.StdEncoding.EncodeToString([]byte(WrongSecret))}, b.Reach...)
	b.URL = "azurerm://lab/state/live/my%20infra.tfstate?metadata_host=management.azure.test"
	b.WrongURL = b.URL
	b.Block = fmt.Sprintf(`backend "azurerm" {
  storage_account_name = "lab"
  container_name       = "state"
  key                  = "live/my infra.tfstate"
  metadata_host        = "management.azure.test"
  access_key           = %q
}`, key)
	return b
}

// AzureMetadata answers for the metadata_host of the cloud azure.test.
func AzureMetadata(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprint(w, `{"resourceManager": "https://management.azure.test/", "suffixes": {"storage": "azure.test"},
		"authentication": {"loginEndpoint": "https://login.azure.test", "audiences": ["https://management.azure.test"]}}`)
}

// azureSignature is a SAS token for NewAzurite's account, with permissions such as "r".
func azureSignature(permissions string) string {
	const version = "2019-12-12"
	expiry := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	mac := hmac.New(sha256.New, []byte("lab-secret"))
	fmt.Fprintf(mac, "lab\n%s\nb\nco\n\n%s\n\n\n%s\n", permissions, expiry, version)
	return url.Values{
		"sv": {version}, "ss": {"b"}, "srt": {"co"}, "sp": {permissions}, "se": {expiry},
		"sig": {base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}.Encode()
}

// NewProxy answers for any host itself, over TLS for these names, and forwards
// nothing. It gives the variables that make a program use it.
func NewProxy(t testing.TB, handler http.Handler, names ...string) []string {
	authority := NewAuthority(t)
	issued := authority.ForServer(t, names...)
	pair, err := tls.X509KeyPair([]byte(issued.PEM), []byte(issued.Key))
	Must(t, err)
	secure := httptest.NewUnstartedServer(handler)
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	secure.StartTLS()
	t.Cleanup(secure.Close)

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			handler.ServeHTTP(w, r)
			return
		}
		server, err := net.Dial("tcp", secure.Listener.Addr().String())
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		relay(client, server, func() {})
	}))
	t.Cleanup(proxy.Close)

	trusted := filepath.Join(t.TempDir(), "authority.pem")
	Must(t, os.WriteFile(trusted, []byte(authority.PEM), 0o644))
	return []string{"HTTPS_PROXY=" + proxy.URL, "HTTP_PROXY=" + proxy.URL, "SSL_CERT_FILE=" + trusted}
}

func newRequest(t testing.TB, method, address, body string) *http.Request {
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	Must(t, err)
	return request
}
