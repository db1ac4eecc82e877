package check_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/provision/local"
	"github.com/muster/muster/test/lab"
)

// privileged passes only for a user who may read namespaces.
func privileged() check.Probe { return check.Kubernetes{Objects: []string{"namespace/default"}} }

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		lab.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
}

func testCredentials(t *testing.T, k *lab.Kubernetes) {
	powerless := as(t, k, "{token: "+lab.PowerlessToken+"}")
	fails(t, powerless, privileged(), "forbidden: ", `User "nobody" cannot get resource "namespaces"`)
	fails(t, powerless, check.Kubernetes{MinNodes: 1}, "forbidden: ")
	fails(t, powerless, check.Flux{}, "forbidden: ")
	fails(t, as(t, k, "{token: CANARY-old}"), check.Kubernetes{}, "401 Unauthorized", "expired")
	passes(t, using(t, check.Kubeconfig{Content: []byte(k.Kubeconfig("{token: old}")), Token: lab.AdminToken + "\n"}), privileged())

	stranger := *k
	stranger.Authority = lab.NewAuthority(t)
	fails(t, as(t, &stranger, admin), check.Kubernetes{}, "untrusted CA: the certificate of "+k.Server)

	unready := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed", http.StatusInternalServerError)
	}))
	stranger.Server = unready.URL
	fails(t, as(t, &stranger, admin), check.Kubernetes{}, "is not ready: etcd failed")
	unready.Close()
	fails(t, as(t, &stranger, admin), check.Kubernetes{}, "cannot reach the API at "+unready.URL+": connection refused")
}

func pluginUser(command string) string {
	return fmt.Sprintf("{exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: %q, args: [get, 'a token']}}", command)
}

func testPlugins(t *testing.T, k *lab.Kubernetes) {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{
		"good": lab.CredentialPlugin(lab.AdminToken), "revoked": lab.CredentialPlugin("CANARY-old"),
		"expiring": strings.Replace(lab.CredentialPlugin(lab.AdminToken), `"token"`, `"expirationTimestamp":"2020-01-01T00:00:00Z","token"`, 1),
		"fails":    "#!/bin/sh\necho CANARY; echo 'run gcloud auth login' >&2; exit 1",
		"babbles":  "#!/bin/sh\necho CANARY",
		"hangs":    "#!/bin/sh\nexec sleep 600",
	})
	logins := &check.Logins{}
	with := func(name string) check.From {
		from := as(t, k, pluginUser(filepath.Join(dir, name)))
		from.Logins = logins
		return from
	}
	for range 2 {
		passes(t, with("good"), privileged())
		passes(t, with("expiring"), privileged())
		fails(t, with("revoked"), privileged(), "401 Unauthorized")
	}
	for name, want := range map[string]int{"good": 1, "expiring": 2, "revoked": 2} {
		if calls, _ := os.ReadFile(filepath.Join(dir, name+".calls")); string(calls) != strings.Repeat("get a token\n", want) {
			t.Errorf("the plugin %s had the calls %q, want %d", name, calls, want)
		}
	}
	fails(t, as(t, k, pluginUser("muster-absent-plugin")), privileged(), "the credential plugin muster-absent-plugin is not installed where muster runs")
	fails(t, with("fails"), privileged(), "failed: run gcloud auth login")
	fails(t, with("babbles"), privileged(), "printed no ExecCredential")
	fails(t, with("hangs"), check.Kubernetes{Timeout: 100 * time.Millisecond}, "no answer within 100ms")
}

func testKubeconfigFiles(t *testing.T, k *lab.Kubernetes) {
	dir := t.TempDir()
	valid, expired := k.Authority.ForAdministrator(t, time.Hour), k.Authority.ForAdministrator(t, -time.Hour)
	writeFiles(t, dir, map[string]string{
		"valid.crt": valid.PEM, "valid.key": valid.Key, "expired.crt": expired.PEM, "expired.key": expired.Key,
		"valid":   k.Kubeconfig("{client-certificate: valid.crt, client-key: valid.key}"),
		"expired": k.Kubeconfig("{client-certificate: expired.crt, client-key: expired.key}"),
		"plugin":  k.Kubeconfig(pluginUser("./issue")), "issue": lab.CredentialPlugin(lab.AdminToken),
		"absent-plugin": k.Kubeconfig(pluginUser("muster-absent-plugin")),
		"broken":        "users: CANARY",
	})
	file := func(name string) check.From { return using(t, check.Kubeconfig{Path: filepath.Join(dir, name)}) }
	passes(t, file("valid"), privileged())
	fails(t, file("expired"), privileged(), "the client certificate expired on ")
	fails(t, file("broken"), privileged(), "broken is not valid")
	fails(t, file("none"), privileged(), "reading the kubeconfig", "no such file")
	fails(t, using(t, check.Kubeconfig{Path: filepath.Join(dir, "valid"), Context: "prod"}), privileged(), `has no context "prod"`, `["lab"]`)

	// These relative paths exist only in the other machine's home.
	remote := func(name string) check.From {
		return using(t, check.Kubeconfig{Path: name, Remote: local.New(t.TempDir(), dir)})
	}
	passes(t, remote("valid"), privileged())
	passes(t, remote("plugin"), privileged())
	fails(t, remote("absent-plugin"), privileged(), "is not installed on the machine that holds the kubeconfig")
}
