package lab

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The tokens that the lab's API server knows. Each holds CANARY, which no
// output may.
const (
	AdminToken = "CANARY-admin-token"
	// PowerlessToken logs in as "nobody", who may read nothing.
	PowerlessToken = "CANARY-powerless-token"
)

// Kubernetes is a real kube-apiserver on a real etcd. No controller or kubelet
// runs, so the test sets every status.
type Kubernetes struct {
	// Address is 127.0.0.1:PORT, and Server the URL for it.
	Address, Server string
	// Authority signs the server's certificate and its clients'.
	Authority *Certificate

	client *http.Client
}

// NewKubernetes starts a server that ends with the test. Its certificate is also
// good for otherAddresses, from which a test may forward to it.
func NewKubernetes(t testing.TB, otherAddresses ...string) *Kubernetes {
	t.Helper()
	etcd := Program(t, "etcd")
	apiserver := Program(t, "kube-apiserver")
	dir := t.TempDir()
	addresses := unusedAddresses(t, 3)
	k := &Kubernetes{Address: addresses[0], Server: "https://" + addresses[0], Authority: NewAuthority(t)}
	serving := k.Authority.ForServer(t, append(otherAddresses, "127.0.0.1")...)
	for name, content := range map[string]string{
		"ca.crt": k.Authority.PEM, "server.crt": serving.PEM, "server.key": serving.Key,
		"tokens.csv": AdminToken + ",admin,1,system:masters\n" + PowerlessToken + ",nobody,2\n",
	} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(k.Authority.parsed)
	k.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}

	var log SharedBuffer
	ended := make(chan error, 2)
	start := func(program string, args ...string) {
		server := exec.Command(program, args...)
		server.Dir = dir
		server.Env = Env(dir)
		server.SysProcAttr = tiedToParent()
		server.Stderr = &log
		Must(t, server.Start())
		waited := make(chan struct{})
		go func() {
			ended <- server.Wait()
			close(waited)
		}()
		t.Cleanup(func() {
			_ = server.Process.Kill()
			<-waited
		})
	}
	store := "http://" + addresses[1]
	peer := "http://" + addresses[2]
	start(etcd, "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+store, "--advertise-client-urls="+store,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	start(apiserver, "--etcd-servers="+store, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		"--secure-port="+strings.TrimPrefix(k.Address, "127.0.0.1:"), "--endpoint-reconciler-type=none",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount",
		"--service-account-issuer=https://localhost", "--service-account-key-file=server.key",
		"--service-account-signing-key-file=server.key", "--service-cluster-ip-range=10.96.0.0/24")
	Eventually(t, "kube-apiserver to be ready", func() bool {
		if len(ended) > 0 {
			t.Fatalf("etcd or kube-apiserver ended: %v\n%s", <-ended, log.String())
		}
		return k.Has("/readyz") && k.Has("/api/v1/namespaces/default")
	})
	return k
}

func unusedAddresses(t testing.TB, count int) (addresses []string) {
	t.Helper()
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		Must(t, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// Kubeconfig reaches the server as a user written in YAML's flow style, such as
// {token: TOKEN}.
func (k *Kubernetes) Kubeconfig(user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
clusters: [{name: lab, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: lab, user: %s}]
`, k.Server, base64.StdEncoding.EncodeToString([]byte(k.Authority.PEM)), user)
}

// CredentialPlugin is a script that stands in for a cloud's plugin. It notes its
// arguments in the file SCRIPT.calls, and issues the token.
func CredentialPlugin(token string) string {
	return fmt.Sprintf(`#!/bin/sh
case $KUBERNETES_EXEC_INFO in *client.authentication.k8s.io/v1beta1*) ;; *) exit 2 ;; esac
echo "$*" >>"$0.calls"
echo '{"apiVersion":"client.authentication.k8s.io/v1beta1","kind":"ExecCredential","status":{"token":%q}}'
`, token)
}

func (k *Kubernetes) send(method, path, contentType, body string) error {
	request, err := http.NewRequest(method, k.Server+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+AdminToken)
	request.Header.Set("Content-Type", contentType)
	response, err := k.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return err
}

// Has reports whether the API serves that path.
func (k *Kubernetes) Has(path string) bool { return k.send(http.MethodGet, path, "", "") == nil }

// Create adds an object, in YAML or JSON, to the collection at that path.
func (k *Kubernetes) Create(t testing.TB, collection, object string) {
	t.Helper()
	Must(t, k.send(http.MethodPost, collection, "application/yaml", object))
}

// Patch merges JSON into the object at that path, which may end in /status.
func (k *Kubernetes) Patch(t testing.TB, path, patch string) {
	t.Helper()
	Must(t, k.send(http.MethodPatch, path, "application/merge-patch+json", patch))
}
