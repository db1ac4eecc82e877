package lab

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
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

// Kubernetes is a real kube-apiserver on a real etcd. Unless it is a Cluster's,
// no controller or kubelet runs, so the test sets every status.
type Kubernetes struct {
	// Address is 127.0.0.1:PORT, and Server the URL for it.
	Address, Server string
	// Authority signs the server's certificate and its clients'.
	Authority *Certificate

	client   *http.Client
	daemons  *daemons
	apiFlags []string
}

// NewKubernetes starts a server that ends with the test. Its certificate is also
// good for otherAddresses, from which a test may forward to it.
func NewKubernetes(t testing.TB, otherAddresses ...string) *Kubernetes {
	t.Helper()
	Program(t, "etcd")
	Program(t, "kube-apiserver")
	addresses := unusedAddresses(t, 3)
	k := &Kubernetes{Address: addresses[0], daemons: newDaemons(&Lab{Dir: t.TempDir()})}
	t.Cleanup(k.daemons.machine.lab.Close)
	Must(t, k.certify(otherAddresses...))
	Must(t, k.startServers(addresses[1], addresses[2], "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		"--secure-port="+strings.TrimPrefix(k.Address, "127.0.0.1:"), "--disable-admission-plugins=ServiceAccount"))
	Must(t, k.awaitAPI())
	return k
}

// certify writes the server's certificates and tokens, and makes a client that trusts it.
func (k *Kubernetes) certify(otherAddresses ...string) (err error) {
	k.Server = "https://" + k.Address
	k.Authority, err = sign(nil, authorityTemplate())
	if err != nil {
		return err
	}
	serving, err := sign(k.Authority, k.Authority.serverTemplate(append(otherAddresses, "127.0.0.1")))
	if err != nil {
		return err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(k.Authority.parsed)
	k.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}
	return writeFiles(k.daemons.machine.Home, 0o600, map[string]string{
		"ca.crt": k.Authority.PEM, "server.crt": serving.PEM, "server.key": serving.Key,
		"tokens.csv": AdminToken + ",admin,1,system:masters\n" + PowerlessToken + ",nobody,2\n",
	})
}

// startServers starts etcd at two addresses, and the API server with more flags.
func (k *Kubernetes) startServers(store, peer string, flags ...string) error {
	store = "http://" + store
	peer = "http://" + peer
	k.apiFlags = append(flags, "--etcd-servers="+store, "--endpoint-reconciler-type=none",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer=https://localhost", "--service-account-key-file=server.key",
		"--service-account-signing-key-file=server.key", "--service-cluster-ip-range=10.96.0.0/24")
	err := k.daemons.start("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+store, "--advertise-client-urls="+store,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	if err != nil {
		return err
	}
	return k.daemons.start("kube-apiserver", k.apiFlags...)
}

func (k *Kubernetes) awaitAPI() error {
	return k.daemons.await("kube-apiserver to be ready", func() bool { return k.Has("/readyz") && k.Has("/api/v1/namespaces/default") })
}

// StopAPI kills the API server. Everything else runs on.
func (k *Kubernetes) StopAPI() { k.daemons.stop("kube-apiserver") }

// StartAPI undoes StopAPI, and waits until the server is ready.
func (k *Kubernetes) StartAPI() error {
	if err := k.daemons.start("kube-apiserver", k.apiFlags...); err != nil {
		return err
	}
	return k.awaitAPI()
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
func (k *Kubernetes) Kubeconfig(user string) string { return k.kubeconfigAt(k.Server, user) }

func (k *Kubernetes) kubeconfigAt(server, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
clusters: [{name: lab, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: lab, user: %s}]
`, server, base64.StdEncoding.EncodeToString([]byte(k.Authority.PEM)), user)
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

func (k *Kubernetes) send(method, path, contentType, body string) (string, error) {
	request, err := http.NewRequest(method, k.Server+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+AdminToken)
	request.Header.Set("Content-Type", contentType)
	response, err := k.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return "", fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return string(answer), err
}

// Get is what the API serves at that path. It costs far less than kubectl.
func (k *Kubernetes) Get(path string) (string, error) { return k.send(http.MethodGet, path, "", "") }

// Has reports whether the API serves that path.
func (k *Kubernetes) Has(path string) bool {
	_, err := k.Get(path)
	return err == nil
}

// Create adds an object, in YAML or JSON, to the collection at that path.
func (k *Kubernetes) Create(t testing.TB, collection, object string) {
	t.Helper()
	_, err := k.send(http.MethodPost, collection, "application/yaml", object)
	Must(t, err)
}

// Patch merges JSON into the object at that path, which may end in /status.
func (k *Kubernetes) Patch(t testing.TB, path, patch string) {
	t.Helper()
	_, err := k.send(http.MethodPatch, path, "application/merge-patch+json", patch)
	Must(t, err)
}
