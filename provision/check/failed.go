package check

import (
	"cmp"
	"errors"
	"fmt"
)

// unhealthy says what is wrong with an object. Current by kstatus is not enough:
// it means that the controller has nothing left to do, however that ended.
func unhealthy(o *object) error {
	if err := notCurrent(o); err != nil {
		return err
	}
	if phase := text(o.Object, "status", "phase"); phase == "Failed" || phase == "Error" {
		own := condition{reason: text(o.Object, "status", "reason"), message: text(o.Object, "status", "message")}
		return failed(cmp.Or(own.String(), explanation(o), "its phase is "+phase))
	}
	return cmp.Or(failedBuiltIn(o), failedCondition(o))
}

func failed(why string) error { return errors.New(joinParts(": ", "failed", why)) }

// failedBuiltIn covers the kinds that kstatus judges in part or not at all.
func failedBuiltIn(o *object) error {
	switch o.GroupVersionKind().GroupKind().String() {
	case "Node":
		return nodeNotReady(o)
	case "StatefulSet.apps", "ReplicationController":
		if number(o.Object, "status", "readyReplicas") < number(o.Object, "spec", "replicas") {
			return errors.New(joinParts(": ", readyCounts(o), explanation(o)))
		}
	case "CronJob.batch":
		// The API writes times in one form and zone, so they sort as text.
		scheduled := text(o.Object, "status", "lastScheduleTime")
		if len(items(o.Object, "status", "active")) == 0 && text(o.Object, "status", "lastSuccessfulTime") < scheduled {
			return failed("its job of " + scheduled + " did not succeed")
		}
	case "PodDisruptionBudget.policy":
		if c := conditionOf(o, "DisruptionAllowed"); c.reason == "SyncFailed" {
			return failed(c.String())
		}
		healthy := number(o.Object, "status", "currentHealthy")
		if desired := number(o.Object, "status", "desiredHealthy"); healthy < desired {
			return fmt.Errorf("%d/%d healthy", healthy, desired)
		}
	case "HorizontalPodAutoscaler.autoscaling":
		for _, kind := range []string{"AbleToScale", "ScalingActive"} {
			// ScalingDisabled means that somebody has scaled the target to zero.
			if c := conditionOf(o, kind); c.status == "False" && c.reason != "ScalingDisabled" {
				return failed(c.String())
			}
		}
	}
	return nil
}

// nodeNotReady also fails a node with no conditions, which kstatus calls Current.
func nodeNotReady(node *object) error {
	if conditionOf(node, "Ready").status == "True" {
		return nil
	}
	return errors.New(joinParts(": ", "NotReady", explanation(node)))
}

// failedCondition reads the conditions by which an object with no Ready reports a failure.
func failedCondition(o *object) error {
	if conditionOf(o, "Ready").status == "True" {
		return nil
	}
	for _, bad := range [...]struct{ kind, status string }{
		{"Failed", "True"}, {"FailureTarget", "True"}, {"Denied", "True"}, {"Degraded", "True"}, {"Available", "False"},
	} {
		if c := conditionOf(o, bad.kind); c.status == bad.status {
			return failed(cmp.Or(c.String(), bad.kind+" is "+bad.status))
		}
	}
	return nil
}
