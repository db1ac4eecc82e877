package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// A container that ended within shortRun of its start may be in a crash loop,
// in which it is Ready between the crashes. It is believed once it has outlasted
// that run by outlastBy.
const (
	shortRun  = time.Minute
	outlastBy = 10 * time.Second
)

// judgeWithPods is judge by unhealthy, but also asks the pods of workloads. A
// workload's status hides a crash loop, and never says why a pod is not ready.
func (f *failures) judgeWithPods(ctx context.Context, c *cluster, objects []*object) {
	pods, err := c.podsOf(ctx, objects)
	f.add(err)
	f.judge(objects, func(o *object) error {
		if err := unhealthy(o); err != nil {
			if cause := firstComplaint(pods[o], whyUnready); cause != "" {
				return fmt.Errorf("%w (%s)", err, cause)
			}
			return err
		}
		looping := func(pod *object) string { return crashLoop(pod, c.now) }
		// A workload's status lags behind that of its pods.
		if cause := cmp.Or(looping(o), firstComplaint(pods[o], whyUnready), firstComplaint(pods[o], looping)); cause != "" {
			return fmt.Errorf("%s, but %s", readyCounts(o), cause)
		}
		return nil
	})
}

// podsOf gives the live pods of each workload among the objects, newest first,
// with one list for each namespace. A user who may not list pods gets none.
func (c *cluster) podsOf(ctx context.Context, objects []*object) (map[*object][]*object, error) {
	workloads := map[string][]*object{}
	for _, o := range objects {
		if o.GroupVersionKind().Group == "apps" && readyCounts(o) != "" {
			workloads[o.GetNamespace()] = append(workloads[o.GetNamespace()], o)
		}
	}
	owned := map[*object][]*object{}
	for _, namespace := range slices.Sorted(maps.Keys(workloads)) {
		pods, err := c.find(ctx, selection{resource: builtIn("v1", "Pod", "pods"), namespace: namespace, selector: sharedLabels(workloads[namespace])})
		if err != nil && !hasStatus(err, http.StatusForbidden) {
			return nil, err
		}
		slices.SortStableFunc(pods, func(a, b *object) int { return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time) })
		byOwner := map[string][]*object{}
		for _, pod := range pods {
			if phase := text(pod.Object, "status", "phase"); pod.GetDeletionTimestamp() == nil && phase != "Failed" && phase != "Succeeded" {
				for _, owner := range ownersOf(pod) {
					byOwner[owner] = append(byOwner[owner], pod)
				}
			}
		}
		for _, workload := range workloads[namespace] {
			owned[workload] = byOwner[workload.GetKind()+"/"+workload.GetName()]
		}
	}
	return owned, nil
}

// sharedLabels is a selector that matches the pods of all the workloads.
func sharedLabels(workloads []*object) string {
	var shared labels.Set
	for i, workload := range workloads {
		own, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
		if i == 0 {
			shared = own
		}
		maps.DeleteFunc(shared, func(name, value string) bool { return !labels.Set(own).Has(name) || own[name] != value })
	}
	return shared.String()
}

// ownersOf gives a pod's controller as KIND/NAME, and the Deployment behind it.
func ownersOf(pod *object) []string {
	controller := metav1.GetControllerOf(pod)
	if controller == nil {
		return nil
	}
	owners := []string{controller.Kind + "/" + controller.Name}
	// A Deployment names each ReplicaSet for itself and the template.
	if name, found := strings.CutSuffix(controller.Name, "-"+pod.GetLabels()["pod-template-hash"]); found && controller.Kind == "ReplicaSet" {
		owners = append(owners, "Deployment/"+name)
	}
	return owners
}

func firstComplaint(pods []*object, complaint func(*object) string) string {
	for _, pod := range pods {
		if words := complaint(pod); words != "" {
			return "pod/" + pod.GetName() + ": " + words
		}
	}
	return ""
}

func whyUnready(pod *object) string {
	if conditionOf(pod, "Ready").status == "True" {
		return ""
	}
	return explanation(pod)
}

// crashLoop describes a container that runs again after a short run, and has not outlasted it.
func crashLoop(pod *object, now time.Time) string {
	for _, container := range containersOf(pod) {
		since := moment(container, "state", "running", "startedAt")
		if since.IsZero() || number(container, "restartCount") == 0 {
			continue
		}
		// The kubelet may have no record of the last run, or of its start.
		var lasted time.Duration
		if began := moment(container, "lastState", "terminated", "startedAt"); began.Unix() > 0 {
			lasted = max(0, moment(container, "lastState", "terminated", "finishedAt").Sub(began))
		}
		if needed := lasted + outlastBy; lasted <= shortRun && now.Sub(since) < needed {
			ending := "container " + text(container, "name") + " was restarted"
			if exit := lastExit(container); exit != "" {
				ending = fmt.Sprintf("%s after %s", exit, lasted)
			}
			return fmt.Sprintf("%s, and has not yet run for %s since", ending, needed)
		}
	}
	return ""
}

// moment is the zero time if the field is not there.
func moment(fields map[string]any, path ...string) time.Time {
	parsed, _ := time.Parse(time.RFC3339, text(fields, path...))
	return parsed
}
