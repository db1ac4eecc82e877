package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/inventory"
)

// podView is what matters of a Pod.
type podView struct {
	Metadata struct {
		Name              string
		DeletionTimestamp string
	}
	Status struct {
		explanation
		Phase      string
		Conditions []struct {
			explanation
			Type, Status string
		}
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type containerStatus struct {
	Name  string
	State struct {
		Running    *struct{}
		Waiting    *explanation
		Terminated *struct {
			explanation
			ExitCode int
		}
	}
}

// explanation is how Kubernetes says why.
type explanation struct{ Reason, Message string }

func (e explanation) String() string {
	return inventory.Printable(strings.Trim(e.Reason+": "+strings.Join(strings.Fields(e.Message), " "), ": "))
}

func (c *Cluster) listPods(ctx context.Context, query url.Values) ([]podView, error) {
	var list struct{ Items []podView }
	err := c.call(ctx, http.MethodGet, c.corePath("pods"), query, nil, &list)
	return list.Items, err
}

func labelled(name, value string) url.Values {
	return url.Values{"labelSelector": {name + "=" + value}}
}

func (p podView) main() containerStatus {
	for _, status := range p.Status.ContainerStatuses {
		if status.Name == container {
			return status
		}
	}
	return containerStatus{}
}

func (p podView) isRunning() bool { return p.end() == "" && p.main().State.Running != nil }

// end says how the pod has ended. It is empty for one that has not, and is not about to.
func (p podView) end() string {
	ended := p.main().State.Terminated
	if p.Metadata.DeletionTimestamp == "" && ended == nil && p.Status.Phase != "Failed" && p.Status.Phase != "Succeeded" {
		return ""
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == "DisruptionTarget" && condition.Status == "True" {
			return "was evicted (" + condition.String() + ")"
		}
	}
	switch {
	case p.Metadata.DeletionTimestamp != "":
		return "was deleted"
	case p.Status.Reason != "":
		return "was stopped (" + p.Status.String() + ")"
	case ended == nil:
		return "has failed"
	case ended.ExitCode == 0:
		return "has expired, since no muster came for it within keep_for"
	}
	return fmt.Sprintf("has ended with exit code %d (%s)", ended.ExitCode, ended)
}

// obstacle is what the pod's status says of why it is not running, if anything. With hopeless, waiting will not help.
func (p podView) obstacle() (text string, hopeless bool) {
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if why := status.State.Waiting; why != nil && why.Reason != "ContainerCreating" && why.Reason != "PodInitializing" {
			return why.String(), why.Reason == "InvalidImageName" || why.Reason == "ErrImageNeverPull"
		}
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == "PodScheduled" && condition.Status == "False" {
			return condition.String(), false
		}
	}
	return "", false
}

// warning is the latest about an object, or empty. Only events tell of a quota or a missing volume.
func (c *Cluster) warning(ctx context.Context, name string) string {
	type event struct {
		explanation
		LastTimestamp time.Time
	}
	var list struct{ Items []event }
	query := url.Values{"fieldSelector": {"type=Warning,involvedObject.name=" + name}}
	if c.call(ctx, http.MethodGet, c.corePath("events"), query, nil, &list) != nil || len(list.Items) == 0 {
		return ""
	}
	latest := slices.MaxFunc(list.Items, func(a, b event) int {
		return cmp.Or(a.LastTimestamp.Compare(b.LastTimestamp), cmp.Compare(a.Message, b.Message))
	})
	return latest.String()
}
