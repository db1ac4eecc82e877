package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// shownFailures keeps a message readable when a whole cluster is down.
const shownFailures = 5

// failures is all that one try found wrong, on one line.
type failures []error

func (f failures) Error() string {
	var messages []string
	for _, err := range f {
		if message := err.Error(); len(messages) > shownFailures || !slices.Contains(messages, message) {
			messages = append(messages, message)
		}
	}
	if more := len(messages) - shownFailures; more > 0 {
		messages = append(messages[:shownFailures], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(messages, "; ")
}

func (f failures) Unwrap() []error { return f }

func (f *failures) add(err error) {
	if err != nil {
		*f = append(*f, err)
	}
}

// judge adds what is wrong with each object, under the object's name.
func (f *failures) judge(objects []*object, problem func(*object) error) {
	for _, o := range objects {
		if err := problem(o); err != nil {
			f.add(fmt.Errorf("%s: %w", title(o), err))
		}
	}
}

func (f failures) orNil() error {
	if len(f) == 0 {
		return nil
	}
	return f
}

func title(o *object) string {
	name := strings.ToLower(o.GetKind()) + "/" + o.GetName()
	if o.GetNamespace() == "" {
		return name
	}
	return name + " in " + o.GetNamespace()
}

// notCurrent says why kstatus does not call the object Current: its counts, the
// verdict, and the message of the condition that tells most.
func notCurrent(o *object) error {
	result, err := status.Compute(o)
	if err != nil {
		return fmt.Errorf("its status cannot be read: %w", err)
	}
	if result.Status == status.CurrentStatus {
		return nil
	}
	state := "not ready"
	counts := readyCounts(o)
	switch {
	case result.Status == status.TerminatingStatus:
		return errors.New("terminating")
	case staleness(o) != "":
		return errors.New(joinParts(", ", counts, staleness(o)))
	case result.Status == status.FailedStatus && conditionOf(o, "Stalled").status == "True":
		state = "stalled"
	case result.Status == status.FailedStatus:
		state = "failed"
	case counts != "":
		state = ""
	}
	return errors.New(joinParts(": ", joinParts(", ", counts, state), cmp.Or(explanation(o), result.Message)))
}

func joinParts(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// staleness is empty unless the status describes an older spec.
func staleness(o *object) string {
	observed, found, _ := unstructured.NestedInt64(o.Object, "status", "observedGeneration")
	if !found || observed == o.GetGeneration() {
		return ""
	}
	return staleGeneration(o, observed)
}

func staleGeneration(o *object, observed int64) string {
	if observed < 1 {
		return "not reconciled yet"
	}
	return fmt.Sprintf("stale status: generation %d has not been observed yet, only %d", o.GetGeneration(), observed)
}

// readyCounts gives the READY column of kubectl get.
func readyCounts(o *object) string {
	switch o.GetKind() {
	case "Deployment", "StatefulSet", "ReplicaSet", "ReplicationController":
		return fmt.Sprintf("%d/%d ready", number(o.Object, "status", "readyReplicas"), number(o.Object, "spec", "replicas"))
	case "DaemonSet":
		return fmt.Sprintf("%d/%d ready", number(o.Object, "status", "numberReady"), number(o.Object, "status", "desiredNumberScheduled"))
	case "Job":
		return fmt.Sprintf("%d/%d completed", number(o.Object, "status", "succeeded"), max(1, number(o.Object, "spec", "completions")))
	case "Pod":
		ready := 0
		for _, container := range items(o.Object, "status", "containerStatuses") {
			if container["ready"] == true {
				ready++
			}
		}
		return fmt.Sprintf("%d/%d ready", ready, len(items(o.Object, "spec", "containers")))
	}
	return ""
}

type condition struct {
	status, reason, message string
	generation              int64
}

// String is the reason and the message, on one line.
func (c condition) String() string {
	return strings.Join(strings.Fields(joinParts(": ", c.reason, c.message)), " ")
}

// conditionOf returns the zero value when the object has no such condition.
func conditionOf(o *object, kind string) condition {
	for _, c := range items(o.Object, "status", "conditions") {
		if c["type"] == kind {
			return condition{text(c, "status"), text(c, "reason"), text(c, "message"), number(c, "observedGeneration")}
		}
	}
	return condition{}
}

// explanation is the most specific complaint in the object's status.
func explanation(o *object) string {
	if complaint := containerComplaint(o); complaint != "" {
		return complaint
	}
	for _, bad := range [...]struct{ kind, status string }{
		{"Stalled", "True"}, {"Failed", "True"}, {"ReplicaFailure", "True"}, {"Progressing", "False"}, {"PodScheduled", "False"},
		{"Ready", "False"}, {"Ready", "Unknown"}, {"Available", "False"}, {"Reconciling", "True"},
	} {
		if c := conditionOf(o, bad.kind); c.status == bad.status && c.reason+c.message != "" {
			return c.String()
		}
	}
	return ""
}

// containerComplaint is why a pod's container does not run. Init containers
// come first, because the others only wait for them.
func containerComplaint(pod *object) string {
	for _, container := range containersOf(pod) {
		reason := text(container, "state", "waiting", "reason")
		if reason == "CrashLoopBackOff" && lastExit(container) != "" {
			return reason + ": " + lastExit(container)
		}
		if reason != "" && reason != "PodInitializing" {
			return joinParts(": ", reason, text(container, "state", "waiting", "message"))
		}
		if code := number(container, "state", "terminated", "exitCode"); code != 0 {
			return joinParts(": ", text(container, "state", "terminated", "reason"), fmt.Sprintf("container %s exited with code %d", text(container, "name"), code))
		}
	}
	return ""
}

func containersOf(pod *object) []map[string]any {
	return slices.Concat(items(pod.Object, "status", "initContainerStatuses"), items(pod.Object, "status", "containerStatuses"))
}

// lastExit says how a container's previous run ended, if it had one.
func lastExit(container map[string]any) string {
	code, found, _ := unstructured.NestedInt64(container, "lastState", "terminated", "exitCode")
	if !found {
		return ""
	}
	words := fmt.Sprintf("container %s exited with code %d", text(container, "name"), code)
	if text(container, "lastState", "terminated", "reason") == "OOMKilled" {
		words += " (OOMKilled)"
	}
	return words
}

func text(fields map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(fields, path...)
	return value
}

func number(fields map[string]any, path ...string) int64 {
	value, _, _ := unstructured.NestedInt64(fields, path...)
	return value
}

func items(fields map[string]any, path ...string) []map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	list, _ := value.([]any)
	var maps []map[string]any
	for _, item := range list {
		if fields, ok := item.(map[string]any); ok {
			maps = append(maps, fields)
		}
	}
	return maps
}
