package kube

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/test/lab"
)

func manifestWith(t *testing.T, text string) string {
	t.Helper()
	overlay, err := ParseOverlay(text)
	lab.Must(t, err)
	spec := Spec{ID: "a", Image: "image", Overlay: overlay, Wait: time.Minute, Idle: time.Hour, Jobs: 2, Longest: 2 * time.Hour}
	manifest, err := json.Marshal(spec.job("one"))
	lab.Must(t, err)
	return string(manifest)
}

func TestAJobIsNotRetriedAndOutlivesAllItsTries(t *testing.T) {
	const life = `"activeDeadlineSeconds":26160` // 1m + 15m + 1h + 2 * (2h + 1h)
	lab.Contains(t, manifestWith(t, ""), `"backoffLimit":0`, `"restartPolicy":"Never"`, `"ttlSecondsAfterFinished":600`, life)
}

func TestAnOverlayIsMergedByName(t *testing.T) {
	manifest := manifestWith(t, "\ufeff"+strings.ReplaceAll(`---
# A comment.
apiVersion: v1
kind: Pod
metadata: {labels: {team: ops, muster/launch: mine}}
spec:
  securityContext: {runAsUser: 1000680000}
  volumes: [{name: muster, emptyDir: {}}, {name: ca, configMap: {name: ca}}]
  containers:
    - {name: ansible, resources: {requests: {cpu: 2}}, volumeMounts: [{name: ca, mountPath: /ca}]}
    - {name: proxy, image: proxy}
`, "\n", "\r\n"))
	lab.Contains(t, manifest, `"muster/launch":"one","team":"ops"`, `"runAsNonRoot":true,"runAsUser":1000680000`, "muster:x:1000680000:0::/muster/home:",
		`"image":"image","name":"ansible","resources":{"requests":{"cpu":2}}`, `{"image":"proxy","name":"proxy"}`,
		`{"mountPath":"/muster","name":"muster"}`, `{"mountPath":"/ca","name":"ca"}`, `{"emptyDir":{},"name":"muster"}`)
}

func TestAUserThatTheClusterPicksGetsNoPasswd(t *testing.T) {
	manifest := manifestWith(t, "spec: {securityContext: {runAsUser: null}}")
	if strings.Contains(manifest, "runAsUser") || strings.Contains(manifest, "passwd") {
		t.Error(manifest)
	}
}

func TestAnOverlayThatCannotWorkIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"pod.yaml":                         `file("pod.yaml")`,
		"kind: Job":                        "must be a Pod",
		"spec: {}\n---\nspec: {}":          "several",
		"containers: []":                   "metadata and spec",
		"metadata: {namespace: a}":         "runner block",
		"spec: {restartPolicy: OnFailure}": "never restarted",
		"spec: {containers: [{name: ansible, command: [x]}]}": "command",
	} {
		if _, err := ParseOverlay(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
