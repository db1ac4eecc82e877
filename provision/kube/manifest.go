package kube

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed keep.sh
var keepScript string

const (
	container = "ansible"
	// defaultUser is the one that Ansible's execution environments are built for.
	defaultUser = 1000
	// launchLabel tells a Job's pod from that of an earlier Job of the same name.
	launchLabel = "muster/launch"
	// nameLabel is put on a pod by Kubernetes.
	nameLabel        = "batch.kubernetes.io/job-name"
	passwdAnnotation = "muster/passwd"
	// preparation is how long a pod waits for its first job, besides Spec.Idle.
	preparation = 15 * time.Minute
	// longestAfterlife is how long a Job that has ended still shows why.
	longestAfterlife = 10 * time.Minute
)

// Spec describes a pod, and how long it may live.
type Spec struct {
	// ID must be unique to the work, since the Job is named after it.
	ID    string
	Image string
	// Overlay is laid over the Pod, and may be nil.
	Overlay Overlay
	// Purpose is for whoever looks at the Job.
	Purpose string
	// Programs must be in the image.
	Programs []string

	// Wait is how long the pod may take to start.
	Wait time.Duration
	// Idle is how long it stays once no job is running in it.
	Idle time.Duration
	// Jobs is how many it will run at most, and Longest how long each may take.
	Jobs    int
	Longest time.Duration
	// Report, if set, is told of each reason why the pod has not started yet.
	Report func(obstacle string)
}

type object = map[string]any

func jobName(id string) string {
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("muster-%x", sum[:10])
}

func seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// job is the Job's manifest.
func (s Spec) job(launch string) object {
	labels := object{"app.kubernetes.io/managed-by": "muster", launchLabel: launch}
	annotations := object{"muster/purpose": s.Purpose}
	pod := merge(s.pod(), object(s.Overlay))
	pod = merge(pod, object{"metadata": object{"labels": labels, "annotations": annotations}})
	pod = merge(pod, account(pod))
	return object{
		"apiVersion": "batch/v1", "kind": "Job",
		"metadata": object{"name": jobName(s.ID), "labels": labels, "annotations": annotations},
		"spec": object{
			"backoffLimit": 0, "podReplacementPolicy": "Failed",
			// This is for a pod that never starts, or that cannot end itself.
			"activeDeadlineSeconds":   seconds(s.Wait+preparation+s.Idle) + int64(s.Jobs)*seconds(s.Longest+s.Idle),
			"ttlSecondsAfterFinished": seconds(min(s.Idle, longestAfterlife)),
			"template":                pod,
		},
	}
}

// pod meets the restricted level of the Pod Security Standards.
func (s Spec) pod() object {
	// Kubernetes expands $(NAME) in a command, and reads $$ as $.
	script := strings.ReplaceAll(keepScript, "$", "$$")
	count := func(d time.Duration) string { return strconv.FormatInt(seconds(d), 10) }
	return object{
		"metadata": object{"annotations": object{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}},
		"spec": object{
			"restartPolicy": "Never", "terminationGracePeriodSeconds": 5,
			"automountServiceAccountToken": false, "enableServiceLinks": false,
			"securityContext": object{"runAsNonRoot": true, "runAsUser": defaultUser, "seccompProfile": object{"type": "RuntimeDefault"}},
			"containers": []any{object{
				"name": container, "image": s.Image,
				"command":         []any{"sh", "-c", script, "muster", count(preparation + s.Idle), count(s.Idle)},
				"env":             []any{object{"name": "HOME", "value": "/muster/home"}},
				"securityContext": object{"allowPrivilegeEscalation": false, "capabilities": object{"drop": []any{"ALL"}}},
				"volumeMounts":    []any{object{"name": "muster", "mountPath": "/muster"}, object{"name": "tmp", "mountPath": "/tmp"}},
			}},
			// In memory, so that no key is ever on the node's disk.
			"volumes": []any{object{"name": "muster", "emptyDir": object{"medium": "Memory"}}, object{"name": "tmp", "emptyDir": object{}}},
		},
	}
}

// account is an overlay that gives the pod's user a line in /etc/passwd, without which
// ssh does not start. It is empty if the cluster picks the user, or the pod has such a file.
func account(pod object) object {
	main := find(field(pod, "spec", "containers"), "name", container)
	user := field(main, "securityContext", "runAsUser")
	if user == nil {
		user = field(pod, "spec", "securityContext", "runAsUser")
	}
	if user == nil || find(main["volumeMounts"], "mountPath", "/etc/passwd") != nil {
		return nil
	}
	home := find(main["env"], "name", "HOME")["value"]
	passwd := fmt.Sprintf("muster:x:%v:0::%v:/bin/sh\nroot:x:0:0::/root:/bin/sh\n", user, home)
	item := object{"path": "passwd", "fieldRef": object{"fieldPath": "metadata.annotations['" + passwdAnnotation + "']"}}
	mount := object{"name": "passwd", "mountPath": "/etc/passwd", "subPath": "passwd", "readOnly": true}
	return object{
		"metadata": object{"annotations": object{passwdAnnotation: passwd}},
		"spec": object{
			"containers": []any{object{"name": container, "volumeMounts": []any{mount}}},
			"volumes":    []any{object{"name": "passwd", "downwardAPI": object{"items": []any{item}}}},
		},
	}
}

// field follows names through objects, and is nil where one is missing.
func field(value any, names ...string) any {
	for _, name := range names {
		parent, _ := value.(object)
		value = parent[name]
	}
	return value
}

// find gives the item of a list whose key has that value, or nil.
func find(list any, key, value string) object {
	items, _ := list.([]any)
	at := slices.IndexFunc(items, func(item any) bool { return field(item, key) == value })
	if at < 0 {
		return nil
	}
	return items[at].(object)
}
