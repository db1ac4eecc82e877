package check_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/test/lab"
)

func testPodsOfWorkloads(t *testing.T, k *lab.Kubernetes) {
	const pods = "/api/v1/namespaces/loops/pods"
	k.Namespace(t, "loops")
	for _, name := range []string{"cart", "cart-admin"} {
		k.Deployment(t, "loops", name, "")
		k.RollOut(t, "loops", name, 2)
		k.Create(t, pods, fmt.Sprintf(`
metadata:
  name: %[1]s-5d8-x
  labels: {app: %[1]s, pod-template-hash: 5d8}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[1]s-5d8, uid: "1", controller: true}]
spec: {containers: [{name: main, image: example.test/main}]}`, name))
	}
	at := func(offset time.Duration) string { return time.Now().Add(offset).UTC().Format(time.RFC3339) }
	// restart gives a pod a container that is in that state after a run of that length.
	restart := func(pod, state string, lasted time.Duration) {
		began := time.Now().Add(-24 * time.Hour).UTC()
		k.Patch(t, pods+"/"+pod+"/status", fmt.Sprintf(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}],
			"containerStatuses": [{"name": "main", "ready": true, "restartCount": 1, "state": {%s}, "lastState": {"terminated":
			{"exitCode": 137, "reason": "OOMKilled", "startedAt": %q, "finishedAt": %q}}}]}}`,
			state, began.Format(time.RFC3339), began.Add(lasted).Format(time.RFC3339)))
	}
	// A start that lies ahead stays recent however slowly the test runs.
	justNow := fmt.Sprintf(`"running": {"startedAt": %q}`, at(time.Hour))
	from := as(t, k, admin)
	named := func(objects ...string) check.Kubernetes {
		return check.Kubernetes{Namespace: "loops", Objects: objects}
	}

	restart("cart-admin-5d8-x", justNow, 2*time.Second)
	const looping = "container main exited with code 137 (OOMKilled) after 2s, and has not yet run for 12s since"
	fails(t, from, named("deploy"), "deployment/cart-admin in loops: 2/2 ready, but pod/cart-admin-5d8-x: "+looping)
	fails(t, from, named("pod/cart-admin-5d8-x"), "1/1 ready, but "+looping)
	passes(t, from, named("deploy/cart"))

	k.Create(t, "/apis/rbac.authorization.k8s.io/v1/namespaces/loops/roles",
		"metadata: {name: r}\nrules: [{apiGroups: [apps], resources: [deployments], verbs: [get, list]}]")
	k.Create(t, "/apis/rbac.authorization.k8s.io/v1/namespaces/loops/rolebindings",
		"metadata: {name: r}\nroleRef: {kind: Role, name: r}\nsubjects: [{kind: User, name: nobody}]")
	lab.Eventually(t, "a user who may not list pods to pass", func() bool {
		return named("deploy").Probe(t.Context(), as(t, k, "{token: "+lab.PowerlessToken+"}")) == nil
	})

	restart("cart-admin-5d8-x", fmt.Sprintf(`"running": {"startedAt": %q}`, at(-13*time.Second)), 2*time.Second)
	restart("cart-5d8-x", justNow, time.Hour)
	passes(t, from, named("deploy"))

	k.Patch(t, pods+"/cart-5d8-x/status", `{"status": {"containerStatuses": [{"name": "main", "restartCount": 1, "state": {`+justNow+`}}]}}`)
	fails(t, from, named("deploy/cart"), "container main was restarted, and has not yet run for 10s since")

	restart("cart-5d8-x", `"waiting": {"reason": "CrashLoopBackOff"}`, time.Second)
	k.Patch(t, pods+"/cart-5d8-x/status", `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`)
	fails(t, from, named("deploy/cart"), "2/2 ready, but pod/cart-5d8-x: CrashLoopBackOff")
	k.RollOut(t, "loops", "cart", 1)
	fails(t, from, named("deploy/cart"), "1/2 ready", "(pod/cart-5d8-x: CrashLoopBackOff: container main exited with code 137 (OOMKilled))")
}
