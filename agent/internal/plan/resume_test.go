package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/plan"
)

// runOf reads steps written as "NAME DIGEST RESULT HOST=RESULT...". A name that
// starts with "-" is in the remove pass.
func runOf(result string, steps ...string) *plan.Run {
	run := &plan.Run{Result: result, HostsDigest: "hosts"}
	for _, text := range steps {
		words := strings.Fields(text)
		name, removes := strings.CutPrefix(words[0], "-")
		step := &plan.RunStep{Work: plan.Work{Step: name, Digest: words[1]}, Type: "bash", Result: plan.Queued}
		if removes {
			step.Work.Events = []string{plan.Remove}
		}
		if len(words) > 2 {
			step.Result = words[2]
			for _, word := range words[3:] {
				host, result, _ := strings.Cut(word, "=")
				step.Tasks = append(step.Tasks, &plan.Task{Target: host, Result: result})
			}
		}
		run.Steps = append(run.Steps, step)
	}
	return run
}

func TestResume(t *testing.T) {
	failed := runOf(plan.Failed, "a 1 passed x=passed y=passed", "b 1 failed x=passed y=failed", "c 1")
	otherHosts := runOf(plan.Failed, "a 1 passed x=passed")
	otherHosts.HostsDigest = "others"
	playbook := func(task plan.Task) *plan.Run {
		run := runOf(plan.Failed, "a 1 failed")
		task.Hosts = []string{"x", "y"}
		task.FailedHosts = map[string]string{"y": "it broke"}
		run.Steps[0].Tasks = []*plan.Task{&task}
		return run
	}

	for _, c := range []struct {
		name   string
		failed *plan.Run
		steps  []string
		// want is the hosts that each step is spared, or empty for a run that starts afresh.
		want string
	}{
		{"at the failed host", failed, []string{"a 1", "b 1", "c 1"}, "[[x y] [x] []]"},
		{"the failed step was mended", failed, []string{"a 1", "b 2", "c 1"}, "[[x y] [] []]"},
		{"a later step changed", failed, []string{"a 1", "b 1", "c 2", "d 1"}, "[[x y] [x] [] []]"},
		{"a step that passed is gone", failed, []string{"b 1", "c 1"}, "[[x] []]"},
		{"a step that passed changed", failed, []string{"a 2", "b 1", "c 1"}, ""},
		{"a new step comes before", failed, []string{"a 1", "new 1", "b 1"}, ""},
		{"other hosts", otherHosts, []string{"a 1"}, ""},
		{"no run before", nil, []string{"a 1"}, ""},
		{"a run that passed", runOf(plan.Passed, "a 1 passed x=passed"), []string{"a 1"}, ""},
		{"a run that is open", runOf(plan.Running, "a 1 passed x=passed"), []string{"a 1"}, ""},
		{"in the remove pass", runOf(plan.Failed, "-a 1 failed x=passed y=failed", "a 1"), []string{"-a 1", "a 1"}, "[[x] []]"},
		{"after the remove pass", runOf(plan.Failed, "-a 1 passed y=passed", "a 1 failed x=passed y=failed"), []string{"a 1"}, "[[x]]"},
		{"a playbook that failed", playbook(plan.Task{Result: plan.Failed}), []string{"a 1"}, "[[]]"},
		{"a playbook that was tolerated", playbook(plan.Task{Result: plan.Failed, Tolerated: true}), []string{"a 1"}, "[[x]]"},
	} {
		run := runOf("", c.steps...)
		resumed := plan.Resume(run, c.failed)
		var spared [][]string
		anySpared := false
		for _, step := range run.Steps {
			spared = append(spared, step.Work.Done)
			anySpared = anySpared || len(step.Work.Done) > 0
		}
		if resumed != (c.want != "") || resumed && fmt.Sprint(spared) != c.want || !resumed && anySpared {
			t.Errorf("%s: resumed is %t, sparing %v; want %q", c.name, resumed, spared, c.want)
		}
	}
}
