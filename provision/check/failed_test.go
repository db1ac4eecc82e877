package check_test

import (
	"fmt"
	"path"
	"testing"

	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/test/lab"
)

// kstatus calls each object Current with the good status, and with the bad one too.
func testFailedThoughCurrent(t *testing.T, k *lab.Kubernetes) {
	const (
		pod      = "{restartPolicy: Never, containers: [{name: c, image: c}]}"
		template = "template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: c}]}}"
		noon     = `"2024-01-01T12:00:00Z"`
	)
	condition := func(kind, status, reason string) string {
		return fmt.Sprintf(`"conditions": [{"type": %q, "status": %q, "reason": %q, "lastTransitionTime": %s}]`, kind, status, reason, noon)
	}
	k.Namespace(t, "ended")
	k.Define(t, "ended.test/v1", "Backup", "backups")
	from := as(t, k, admin)
	for i, c := range []struct{ api, kind, spec, good, bad, message string }{
		{"v1/pods", "Pod", pod, `"phase": "Running", ` + condition("Ready", "True", ""),
			`"phase": "Failed", "reason": "Evicted", "message": "low on memory"`, "failed: Evicted: low on memory"},
		{"v1/pods", "Pod", pod, `"phase": "Succeeded"`,
			`"phase": "Failed", "containerStatuses": [{"name": "c", "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}]`,
			"failed: OOMKilled: container c exited with code 137"},
		{"batch/v1/jobs", "Job", "{template: {spec: " + pod + "}}", `"startTime": ` + noon,
			condition("FailureTarget", "True", "BackoffLimitExceeded"), "failed: BackoffLimitExceeded"},
		{"batch/v1/cronjobs", "CronJob", "{schedule: '@daily', jobTemplate: {spec: {template: {spec: " + pod + "}}}}",
			`"lastScheduleTime": ` + noon + `, "lastSuccessfulTime": ` + noon, `"lastScheduleTime": "2024-01-02T12:00:00Z"`,
			"failed: its job of 2024-01-02T12:00:00Z did not succeed"},
		{"apps/v1/statefulsets", "StatefulSet", "{replicas: 2, updateStrategy: {type: OnDelete}, selector: {matchLabels: {a: b}}, " + template + "}",
			`"replicas": 2, "readyReplicas": 2`, `"readyReplicas": 1`, "1/2 ready"},
		{"v1/replicationcontrollers", "ReplicationController", "{replicas: 2, " + template + "}",
			`"replicas": 2, "readyReplicas": 2`, `"readyReplicas": 0`, "0/2 ready"},
		{"policy/v1/poddisruptionbudgets", "PodDisruptionBudget", "{minAvailable: 2}",
			`"observedGeneration": 1, "currentHealthy": 2, "desiredHealthy": 2`, `"currentHealthy": 1`, "1/2 healthy"},
		{"policy/v1/poddisruptionbudgets", "PodDisruptionBudget", "{minAvailable: 2}",
			`"observedGeneration": 1`, condition("DisruptionAllowed", "False", "SyncFailed"), "failed: SyncFailed"},
		{"autoscaling/v2/horizontalpodautoscalers", "HorizontalPodAutoscaler", "{maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}",
			condition("ScalingActive", "False", "ScalingDisabled"), condition("ScalingActive", "False", "FailedGetResourceMetric"), "failed: FailedGetResourceMetric"},
		{"ended.test/v1/backups", "Backup", "{}", `"phase": "Completed"`, `"phase": "Failed"`, "failed: its phase is Failed"},
		{"ended.test/v1/backups", "Backup", "{}", condition("Available", "True", ""), condition("Available", "False", ""), "failed: Available is False"},
	} {
		version, plural := path.Dir(c.api), path.Base(c.api)
		collection := "/apis/" + version + "/namespaces/ended/" + plural
		if version == "v1" {
			collection = "/api/v1/namespaces/ended/" + plural
		}
		name := fmt.Sprint("o", i)
		k.Create(t, collection, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: %s}", version, c.kind, name, c.spec))
		probe := check.Kubernetes{Namespace: "ended", Objects: []string{plural + "/" + name}}
		k.Patch(t, collection+"/"+name+"/status", `{"status": {`+c.good+`}}`)
		passes(t, from, probe)
		k.Patch(t, collection+"/"+name+"/status", `{"status": {`+c.bad+`}}`)
		fails(t, from, probe, name+" in ended: "+c.message)
	}
}
