package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/test/lab"
)

func clusterExample(t *testing.T, name string, c clusterResource) clusterOperator {
	m := newClusterOperator(t, nil, c)
	lab.Must(t, os.CopyFS(m.Dir, os.DirFS(filepath.Join(lab.Root(), "docs", "examples", name))))
	return m
}

// awaitWhileRunning waits for something that a run in the background must bring about.
func awaitWhileRunning(t *testing.T, run *lab.Process, what string, holds func() bool) {
	t.Helper()
	lab.Eventually(t, what, func() bool {
		select {
		case <-run.Done:
			t.Fatalf("the run ended before %s", what)
		default:
		}
		return holds()
	})
}

func awaitComplaint(t *testing.T, run *lab.Process, complaint string) {
	t.Helper()
	awaitWhileRunning(t, run, "the message "+complaint, func() bool { return strings.Contains(run.Output(), complaint) })
}

func awaitSuccess(t *testing.T, run *lab.Process) string {
	t.Helper()
	ran := run.Wait()
	if ran.Code != 0 {
		t.Fatalf("exit code %d", ran.Code)
	}
	return ran.Output()
}

func testTerraformerExample(t *testing.T, k *lab.Kubernetes) {
	c := gkeCluster(k)
	hcp := lab.NewHCP(t)
	m := clusterExample(t, "gke-terraformer", c)
	home := t.TempDir()
	m.Write(t, "generated/terraform.tfstate", terraformerState(c))
	exported := m.Expect(t, 0, "hosts", "generated").Output()
	lab.Contains(t, exported, c.address(), k.Address)

	lab.Must(t, os.WriteFile(filepath.Join(home, ".terraformrc"), []byte(hcp.Credentials(lab.HCPToken)), 0o600))
	m.Env = append(append(m.Env, hcp.Env...), "HOME="+home, "MUSTER_SOURCE="+hcp.URL("gke"))
	hcp.Put("gke", []byte(terraformerState(c)))
	k.Namespace(t, "shop")
	k.Deployment(t, "shop", "cart", "")
	k.RollOut(t, "shop", "cart", 2)
	applied := m.Expect(t, 0, "apply").Output()

	// Terraform's first write turns the state into version 4, and the cluster is the same.
	hcp.Put("gke", []byte(clusterState(2, c)))
	m.Expect(t, 0, "apply")

	m.Write(t, "update.json", clusterPlan(c, "update"))
	m.Write(t, "replace.json", clusterPlan(c, "delete", "create"))
	harmless := m.Expect(t, 0, "plan", "update.json").Output()
	harmful := m.Expect(t, 3, "plan", "replace.json").Output()
	lab.Contains(t, harmful, c.address())
	m.leaksNothing(t, c, exported, applied, harmless, harmful)

	hcp.Put("gke", nil)
	m.Expect(t, 3, "apply")
	lab.Contains(t, strings.Join(strings.Fields(m.Expect(t, 0, "status", "--json").Stdout), ""), `"phase":"held"`)
}

func testFluxExample(t *testing.T, k *lab.Kubernetes) {
	const repository, kustomization = lab.GitRepositories + "/flux-system", lab.Kustomizations + "/flux-system"
	const revision = "main@sha1:1234567890abcdef1234567890abcdef12345678"
	c := gkeCluster(k)
	m := clusterExample(t, "gke-flux", c)
	m.Write(t, "terraform/terraform.tfstate", clusterState(1, c))
	m.Env = append(m.Env, "GITHUB_TOKEN=CANARY-github")
	m.install(t, "flux", `#!/bin/sh
echo "$* $GITHUB_TOKEN" | tee -a "$0.calls" >&2
kubectl apply --validate=false -n flux-system -f - <<EOF
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux-system}
EOF
`)
	k.InstallFlux(t)

	run := m.Background(t, "apply")
	awaitComplaint(t, run, "gitrepository/flux-system in flux-system: not reconciled yet")
	k.Sync(t, repository, 1, revision)
	k.Sync(t, kustomization, 1, revision)
	first := awaitSuccess(t, run)
	m.leaksNothing(t, c, first, m.Expect(t, 0, "apply").Output())
	if calls := m.calls("flux"); calls != "bootstrap github --owner acme --repository fleet --branch main --path clusters/shop CANARY-github\n" {
		t.Errorf("flux had the calls %q, want one bootstrap", calls)
	}

	k.Patch(t, kustomization, `{"spec": {"suspend": true}}`)
	lab.Contains(t, m.Expect(t, 1, "check").Output(), "kustomization/flux-system in flux-system: suspended; `flux resume` starts it again")
}

func testYandexExample(t *testing.T, k *lab.Kubernetes) {
	c := yandexCluster(k, k.Server, "")
	m := clusterExample(t, "yandex-kubernetes", c)
	m.Write(t, "terraform/terraform.tfstate", clusterState(1, c))

	// The manifest fixes the port, so the load balancer gets a loopback address of its own.
	address := fmt.Sprintf("127.250.%d.%d", rand.IntN(256), 1+rand.IntN(254))
	listener, err := net.Listen("tcp", address+":8080")
	lab.Must(t, err)
	var requests atomic.Int32
	balancer := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	})}}
	balancer.Start()
	defer balancer.Close()

	run := m.Background(t, "apply")
	awaitComplaint(t, run, "service/hello in default: its external address is <pending>")
	lab.Contains(t, run.Output(), "deployment/hello in default: 0/2 ready")
	k.RollOut(t, "default", "hello", 2)
	k.Patch(t, "/api/v1/namespaces/default/services/hello/status", fmt.Sprintf(`{"status": {"loadBalancer": {"ingress": [{"ip": %q}]}}}`, address))
	awaitSuccess(t, run)
	if requests.Load() < 2 {
		t.Error("the run passed before the load balancer answered 200")
	}

	m.Write(t, "manifests/more.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: more}\n")
	m.Expect(t, 0, "apply")
	if !k.Has("/api/v1/namespaces/default/configmaps/more") {
		t.Error("a new manifest was not applied")
	}
}
