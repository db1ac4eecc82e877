package lab

import (
	"fmt"
	"strings"
	"testing"
)

// Namespace makes a namespace.
func (k *Kubernetes) Namespace(t testing.TB, name string) {
	t.Helper()
	k.Create(t, "/api/v1/namespaces", "metadata: {name: "+name+"}")
}

// Deployment makes a Deployment of two replicas, with labels such as "app: web".
func (k *Kubernetes) Deployment(t testing.TB, namespace, name, labels string) {
	t.Helper()
	k.Create(t, "/apis/apps/v1/namespaces/"+namespace+"/deployments", fmt.Sprintf(`
metadata: {name: %[1]s, labels: {%[2]s}}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: main, image: example.test/main}]}`, name, labels))
}

// RollOut gives the first generation of a Deployment of two replicas the status
// that its controller would, with that many of them ready.
func (k *Kubernetes) RollOut(t testing.TB, namespace, name string, ready int) {
	t.Helper()
	available := `"status": "True", "reason": "MinimumReplicasAvailable"`
	if ready < 2 {
		available = `"status": "False", "reason": "MinimumReplicasUnavailable", "message": "Deployment does not have minimum availability."`
	}
	k.Patch(t, "/apis/apps/v1/namespaces/"+namespace+"/deployments/"+name+"/status", fmt.Sprintf(`{"status": {
		"observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "readyReplicas": %[1]d, "availableReplicas": %[1]d,
		"conditions": [{"type": "Available", %s}, {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]}}`,
		ready, available))
}

// Node adds a node with that status of its Ready condition, or with none.
func (k *Kubernetes) Node(t testing.TB, name, ready string) {
	t.Helper()
	status := ""
	if ready != "" {
		status = fmt.Sprintf("\nstatus: {conditions: [{type: Ready, status: %q, message: kubelet says %s}]}", ready, ready)
	}
	k.Create(t, "/api/v1/nodes", "metadata: {name: "+name+"}"+status)
}

// Define makes a namespaced custom resource with a status and no schema, and
// waits until it is served.
func (k *Kubernetes) Define(t testing.TB, groupVersion, kind, plural string) {
	t.Helper()
	group, version, _ := strings.Cut(groupVersion, "/")
	k.Create(t, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions:
  - {name: %[2]s, served: true, storage: true, subresources: {status: {}},
     schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, group, version, kind, plural))
	Eventually(t, plural+" to be served", func() bool {
		return k.Has("/apis/"+group) && k.Has("/apis/"+groupVersion) && k.Has("/apis/"+groupVersion+"/"+plural)
	})
}

// The collections of Flux's objects, in the namespace flux-system. HelmRelease
// has a beta version, as on an older cluster.
const (
	GitRepositories = "/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/gitrepositories"
	Kustomizations  = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations"
	HelmReleases    = "/apis/helm.toolkit.fluxcd.io/v2beta2/namespaces/flux-system/helmreleases"
)

// InstallFlux defines Flux's kinds, and makes two controllers that are available.
func (k *Kubernetes) InstallFlux(t testing.TB) {
	t.Helper()
	k.Namespace(t, "flux-system")
	k.Define(t, "source.toolkit.fluxcd.io/v1", "GitRepository", "gitrepositories")
	k.Define(t, "kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations")
	k.Define(t, "helm.toolkit.fluxcd.io/v2beta2", "HelmRelease", "helmreleases")
	for _, name := range []string{"source-controller", "kustomize-controller"} {
		k.Deployment(t, "flux-system", name, "app.kubernetes.io/part-of: flux")
		k.RollOut(t, "flux-system", name, 2)
	}
}

// Sync makes a Flux object Ready for that generation, at that revision.
func (k *Kubernetes) Sync(t testing.TB, path string, generation int, revision string) {
	t.Helper()
	field := `"lastAppliedRevision": %q`
	if strings.HasPrefix(path, GitRepositories) {
		field = `"artifact": {"revision": %q}`
	} else if strings.HasPrefix(path, HelmReleases) {
		field = `"history": [{"chartVersion": %q}]`
	}
	k.Patch(t, path+"/status", fmt.Sprintf(`{"status": {"observedGeneration": %[1]d, %s,
		"conditions": [{"type": "Ready", "status": "True", "reason": "Succeeded", "observedGeneration": %[1]d}]}}`,
		generation, fmt.Sprintf(field, revision)))
}
