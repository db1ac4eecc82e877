package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/provision"
)

// ErrPodLost means that a pod has ended or is gone, and with it all that it held.
var ErrPodLost = errors.New("the pod is lost")

// lostError is an ErrPodLost that says how.
type lostError string

func (e lostError) Error() string { return string(e) }
func (lostError) Unwrap() error   { return ErrPodLost }

// usualStart is how long a pod may take before anyone asks why.
const usualStart = 3 * time.Second

// Launch makes a new Job, and waits until its pod runs. It replaces any Job of that
// ID, so it is only for work that is known not to have begun. Whatever the error,
// call Remove.
func (c *Cluster) Launch(ctx context.Context, spec Spec) (*Pod, error) {
	if err := c.deleteJob(ctx, spec.ID); err != nil {
		return nil, err
	}
	launch := strings.ToLower(rand.Text())
	if err := c.createJob(ctx, spec, launch); err != nil {
		return nil, fmt.Errorf("its Job was not made: %w", err)
	}
	name, err := c.awaitPod(ctx, spec, launch)
	if err != nil {
		return nil, err
	}
	pod := c.pod(name)
	return pod, pod.inspect(ctx, spec)
}

// createJob waits for room under a quota on Jobs, which other slices may soon leave.
func (c *Cluster) createJob(ctx context.Context, spec Spec, launch string) error {
	giveUp := time.Now().Add(spec.Wait)
	for first := true; ; first = false {
		var answer error
		err := persist(ctx, func() error {
			answer = c.call(ctx, http.MethodPost, c.jobsPath(), url.Values{"fieldValidation": {"Strict"}}, spec.job(launch), nil)
			// A conflict is with a try whose answer was lost.
			if exceedsQuota(answer) || hasCode(answer, http.StatusConflict) {
				return nil
			}
			return answer
		})
		if err != nil || !exceedsQuota(answer) {
			return err
		}
		if time.Now().After(giveUp) {
			return answer
		}
		if first && spec.Report != nil {
			spec.Report(answer.Error())
		}
		if err := wait.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

func exceedsQuota(err error) bool {
	return hasCode(err, http.StatusForbidden) && strings.Contains(err.Error(), "exceeded quota")
}

func (c *Cluster) awaitPod(ctx context.Context, spec Spec, launch string) (name string, err error) {
	began := time.Now()
	pauses := wait.Doubling(200*time.Millisecond, time.Second)
	var obstacle string
	reported := map[string]bool{"": true}
	for {
		if err := wait.Sleep(ctx, pauses.NextBackOff()); err != nil {
			return "", err
		}
		var pods []podView
		err := persist(ctx, func() (err error) {
			pods, err = c.listPods(ctx, labelled(launchLabel, launch))
			return err
		})
		switch {
		case err != nil:
			return "", err
		case len(pods) == 0 && name != "":
			return "", fmt.Errorf("the pod %s was deleted before it started", name)
		}
		var pod podView
		if len(pods) > 0 {
			pod = pods[0]
			name = pod.Metadata.Name
		}
		found, hopeless := pod.obstacle()
		switch {
		case pod.isRunning():
			return name, nil
		case pod.end() != "":
			return "", fmt.Errorf("the pod %s did not start: it %s", name, pod.end())
		case hopeless:
			return "", fmt.Errorf("the pod %s cannot start: %s", name, found)
		case found == "" && time.Since(began) > min(usualStart, spec.Wait):
			found = c.warning(ctx, cmp.Or(name, jobName(spec.ID)))
		}
		obstacle = cmp.Or(found, obstacle)
		if time.Since(began) > spec.Wait {
			return "", fmt.Errorf("no pod started within %s: %s; mend that, or raise wait in the runner block",
				spec.Wait, cmp.Or(obstacle, "the cluster gives no reason, so it may still be pulling "+spec.Image))
		}
		// The rest of the text changes with each of the cluster's tries.
		if reason, _, _ := strings.Cut(obstacle, ":"); !reported[reason] && spec.Report != nil {
			reported[reason] = true
			spec.Report(obstacle)
		}
	}
}

// inspectScript prints the programs that are missing. The first few are those of any job.
const inspectScript = `for program in cat chmod dd mkdir mkfifo mv rm rmdir sleep tail tee wc "$@"; do
  command -v "$program" >/dev/null || echo "$program"
done
command -v tar >/dev/null || command -v python3 >/dev/null || echo tar`

func (p *Pod) inspect(ctx context.Context, spec Spec) error {
	missing, err := p.script(ctx, inspectScript, spec.Programs...)
	if err != nil {
		return err
	}
	if names := strings.Fields(string(missing)); len(names) > 0 {
		return fmt.Errorf("the image %s has no %s on its PATH; add what is missing, or name another image", spec.Image, strings.Join(names, ", "))
	}
	_, err = p.script(ctx, `umask 077; mkdir -p "$HOME"`)
	return err
}

// Find gives the pod that Launch has made for the ID, in any process. It never makes one.
func (c *Cluster) Find(ctx context.Context, id string) (*Pod, error) {
	var pods []podView
	err := persist(ctx, func() (err error) {
		pods, err = c.listPods(ctx, labelled(nameLabel, jobName(id)))
		return err
	})
	if err != nil {
		return nil, err
	}
	lost := lostError(fmt.Sprintf("the Job %s has no pod in the namespace %s: it was deleted, or has expired", jobName(id), c.namespace))
	for _, pod := range pods {
		// One whose node is starting again may not show as running, and yet be.
		if pod.end() == "" {
			return c.pod(pod.Metadata.Name), nil
		}
		lost = lostError("the pod " + pod.Metadata.Name + " " + pod.end())
	}
	return nil, lost
}

// Remove deletes the ID's Job, if there is one, and waits until its pod has gone.
func (c *Cluster) Remove(ctx context.Context, id string) error {
	if err := c.deleteJob(ctx, id); err != nil {
		return err
	}
	pauses := wait.Doubling(200*time.Millisecond, time.Second)
	for {
		if pods, err := c.listPods(ctx, labelled(nameLabel, jobName(id))); err == nil && len(pods) == 0 {
			return nil
		}
		if err := wait.Sleep(ctx, pauses.NextBackOff()); err != nil {
			return fmt.Errorf("the pod of the Job %s has not gone yet: %w", jobName(id), err)
		}
	}
}

func (c *Cluster) deleteJob(ctx context.Context, id string) error {
	// Without a policy, a Job leaves its pod behind.
	options := object{"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background"}
	err := persist(ctx, func() error { return c.call(ctx, http.MethodDelete, c.jobsPath()+"/"+jobName(id), nil, options, nil) })
	if err != nil && !hasCode(err, http.StatusNotFound) {
		return fmt.Errorf("delete the Job %s: %w", jobName(id), err)
	}
	return nil
}

// diagnose tells a pod that is lost from one that is out of reach.
func (p *Pod) diagnose(ctx context.Context, failure error) error {
	if !errors.Is(failure, provision.ErrLinkLost) {
		return failure
	}
	pods, err := p.cluster.listPods(ctx, url.Values{"fieldSelector": {"metadata.name=" + p.name}})
	if err == nil && len(pods) == 0 {
		return lostError("the pod " + p.name + " was deleted")
	}
	if err == nil && pods[0].end() != "" {
		return lostError("the pod " + p.name + " " + pods[0].end())
	}
	return failure
}
