package check_test

import (
	"testing"

	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/test/lab"
)

func testFlux(t *testing.T, k *lab.Kubernetes) {
	const (
		commit                  = "1234567890abcdef1234567890abcdef12345678"
		revision                = "release/1@sha1:" + commit
		repository, apps, chart = lab.GitRepositories + "/flux-system", lab.Kustomizations + "/apps", lab.HelmReleases + "/redis"
	)
	from, all := as(t, k, admin), check.Flux{}
	fails(t, from, all, "no Flux controllers found")
	k.InstallFlux(t)
	fails(t, from, all, "no gitrepositories, kustomizations or helmreleases found in any namespace")
	fails(t, from, check.Flux{Objects: []string{"kustomization/apps"}}, "kustomization/apps in flux-system: not found")
	fails(t, from, check.Flux{Objects: []string{"ocirepository"}}, `doesn't have a resource type "ocirepository"`)

	k.Create(t, lab.GitRepositories, "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-system}}")
	k.Create(t, lab.Kustomizations, "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps, labels: {team: a}}}")
	k.Create(t, lab.HelmReleases, "{apiVersion: helm.toolkit.fluxcd.io/v2beta2, kind: HelmRelease, metadata: {name: redis}}")
	fails(t, from, all, "gitrepository/flux-system in flux-system: not reconciled yet", "kustomization/apps", "helmrelease/redis")
	k.Patch(t, repository+"/status", `{"status": {"observedGeneration": -1, "conditions": [
		{"type": "Ready", "status": "False", "observedGeneration": 1, "reason": "GitOperationFailed", "message": "authentication required"}]}}`)
	k.Patch(t, chart+"/status", `{"status": {"observedGeneration": 1}}`)
	fails(t, from, all, "not ready: GitOperationFailed: authentication required", "helmrelease/redis in flux-system: not ready: it has no Ready condition yet")

	k.Sync(t, apps, 1, revision)
	passes(t, from, check.Flux{Selector: "team=a"})
	k.Sync(t, repository, 1, "release/1/"+commit)
	k.Sync(t, chart, 1, "7.1.0")
	passes(t, from, all)
	fails(t, from, check.Flux{Namespace: "other"}, "found in other")

	for _, wanted := range []string{revision, "release/1", commit, commit[:7], "sha1:" + commit, "release/1@sha1:" + commit[:8]} {
		passes(t, from, check.Flux{Revision: wanted})
	}
	for _, wanted := range []string{"main", "release", commit[:6], "abcdef1", "main@sha1:" + commit, "release/1@sha1:abcdef1"} {
		fails(t, from, check.Flux{Revision: wanted}, "kustomization/apps in flux-system: at revision "+revision+", expected "+wanted)
	}
	passes(t, from, check.Flux{Objects: []string{"helmrelease/redis"}, Revision: "7.1.0"})
	fails(t, from, check.Flux{Objects: []string{"helmrelease/redis"}, Revision: "7.2.0"}, "at revision 7.1.0, expected 7.2.0")

	k.Patch(t, apps, `{"spec": {"suspend": true}}`)
	k.Sync(t, apps, 2, revision)
	fails(t, from, all, "kustomization/apps in flux-system: suspended")
	k.Patch(t, apps, `{"spec": {"suspend": false}}`)
	fails(t, from, all, "stale status: generation 3 has not been observed yet, only 2")
	k.Patch(t, apps+"/status", `{"status": {"observedGeneration": 3}}`)
	fails(t, from, all, "stale status: generation 3 has not been observed yet, only 2")
	k.Patch(t, apps+"/status", `{"status": {"conditions": [{"type": "Ready", "status": "False", "observedGeneration": 3},
		{"type": "Stalled", "status": "True", "observedGeneration": 3, "message": "invalid path"}]}}`)
	fails(t, from, all, "kustomization/apps in flux-system: stalled: invalid path")
	k.Sync(t, apps, 3, revision)

	testFluxWithoutStatus(t, k, revision)

	passes(t, from, check.Flux{Controllers: []string{"source-controller"}})
	fails(t, from, check.Flux{Controllers: []string{"helm-controller"}}, "deployment/helm-controller: not found")
	k.RollOut(t, "flux-system", "source-controller", 0)
	fails(t, from, all, "deployment/source-controller in flux-system: 0/2 ready")
	k.Patch(t, "/apis/apps/v1/namespaces/flux-system/deployments/source-controller", `{"spec": {"replicas": 0}}`)
	fails(t, from, all, "scaled to zero")
}

func testFluxWithoutStatus(t *testing.T, k *lab.Kubernetes, revision string) {
	const (
		notification = "/apis/notification.toolkit.fluxcd.io/v1beta3"
		alerts       = notification + "/namespaces/flux-system/alerts"
		artifacts    = "/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/externalartifacts"
	)
	k.Create(t, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `
metadata: {name: alerts.notification.toolkit.fluxcd.io}
spec:
  group: notification.toolkit.fluxcd.io
  scope: Namespaced
  names: {kind: Alert, plural: alerts}
  versions:
  - {name: v1beta3, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`)
	from := as(t, k, admin)
	alert := check.Flux{Objects: []string{"alert/slack"}}
	lab.Eventually(t, "alerts to be served", func() bool { return k.Has(notification) && k.Has(alerts) })
	k.Create(t, alerts, "{apiVersion: notification.toolkit.fluxcd.io/v1beta3, kind: Alert, metadata: {name: slack}}")
	lab.Eventually(t, "the alert to pass", func() bool { return alert.Probe(t.Context(), from) == nil })
	fails(t, from, check.Flux{Objects: []string{"alert/other"}}, "not found")
	passes(t, from, check.Flux{Objects: []string{"alert/slack", "kustomization/apps"}, Revision: revision})
	fails(t, from, check.Flux{Objects: alert.Objects, Revision: revision}, "alert/slack in flux-system has none")
	k.Patch(t, alerts+"/slack", `{"spec": {"suspend": true}}`)
	fails(t, from, alert, "suspended")

	k.Define(t, "source.toolkit.fluxcd.io/v1", "ExternalArtifact", "externalartifacts")
	k.Create(t, artifacts, "{apiVersion: source.toolkit.fluxcd.io/v1, kind: ExternalArtifact, metadata: {name: built}}")
	artifact := check.Flux{Objects: []string{"externalartifact/built"}}
	k.Patch(t, artifacts+"/built/status", `{"status": {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}}`)
	lab.Eventually(t, "the artifact to pass", func() bool { return artifact.Probe(t.Context(), from) == nil })
	k.Patch(t, artifacts+"/built", `{"spec": {"changed": true}}`)
	fails(t, from, artifact, "stale status")
}
