package cluster

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// It stops the API server, so it is not parallel.
func TestALostPodIsHeldAndTheOtherSlicesFinishOnce(t *testing.T) {
	r := newRunnerRig(t, 6)
	nodes := r.lab.Nodes
	// Each pod prints more than the kubelet would keep of its log, before the kill and after it.
	const lines = lab.ContainerLogSize / 16
	flood := func(word string) string {
		return fmt.Sprintf("    - debug: {msg: \"{{ range(%d) | map('string') | map('regex_replace', '^', '%s-' ~ inventory_hostname ~ '-') | list }}\"}\n", lines, word)
	}
	r.configure(r.play("site", "nodes", countTask+flood("before")+stallTask+flood("after")+"    - raw: echo >~/done\n", "slices = 3"))
	r.touch("stall", nodes...)
	apply := r.Background(t, "apply")
	r.awaitStalled(nodes...)
	apply.Stop(syscall.SIGKILL)

	// The first slice ends with neither muster nor the API there.
	r.cluster.StopAPI()
	r.clear("stall", nodes[0], nodes[3])
	lab.Eventually(t, "the first slice to end", func() bool { return nodes[0].Read("done") != "" && nodes[3].Read("done") != "" })
	apply = r.Background(t, "apply")
	lab.Eventually(t, "the run to be picked up", func() bool { return strings.Contains(apply.Output(), "reattached") })
	lab.Must(t, r.cluster.StartAPI())
	lab.Eventually(t, "its outcome", func() bool { return strings.Contains(apply.Output(), "node4 passed") })

	// The other two are being followed when the API goes again.
	r.cluster.StopAPI()
	lab.Must(t, r.cluster.StartAPI())
	pod := regexp.MustCompile(`slice 2: runs in the pod (\S+)`).FindStringSubmatch(r.Expect(t, 0, "logs").Stdout)[1]
	r.cluster.Kubectl(t, "delete", "pod", pod, "--namespace", r.namespace)
	r.clear("stall", nodes[1], nodes[2], nodes[4], nodes[5])
	lab.Contains(t, r.wantCode(apply, 3).Output(), "slice 2 (node2, node5)", "unknown")

	r.wantCounts("111111")
	if lost := r.hostsThat(agent.ResultUnknown); !slices.Equal(lost, []string{"node2", "node5"}) || len(r.hostsThat(agent.ResultPassed)) != 4 {
		t.Errorf("the outcome is unknown on %v, and it passed on %v", lost, r.hostsThat(agent.ResultPassed))
	}
	printed := map[string]int{}
	for _, line := range regexp.MustCompile(`"(before|after)-node[1346]-\d+"`).FindAllString(r.Expect(t, 0, "logs").Stdout, -1) {
		if printed[line]++; printed[line] > 1 {
			t.Fatalf("the log has %s twice", line)
		}
	}
	if len(printed) != 4*2*lines {
		t.Errorf("the log has %d lines of %d", len(printed), 4*2*lines)
	}
	r.wantNothingLeft()

	r.Expect(t, 3, "apply")
	r.wantCounts("111111")
	r.Expect(t, 0, "approve", r.status().Held.ID)
	r.Expect(t, 0, "apply")
	r.wantCounts("121121")
	r.wantNothingLeft()
}

func TestAScriptTimesOutAndItsPodExpiresWhileMusterIsAway(t *testing.T) {
	t.Parallel()
	r := newRunnerRig(t, 1)
	r.Write(t, "project/greeting", "hello")
	script := func(content, options string) string {
		return fmt.Sprintf("step \"s\" {\ntype = \"bash\"\nrunner = \"pool\"\nupload = \"project\"\ncontent = %q\noptions {\n%s\n}\n}", content, options)
	}
	// The pod's home lasts from one try to the next.
	r.configure(script(`[ -e ~/tried ] || { touch ~/tried; exit 1; }; echo $(cat greeting) $(id -u) $(grep -c '^node1 ' $MUSTER_INVENTORY)`, `attempt_pause = 0`))
	r.Expect(t, 0, "apply")
	lab.Contains(t, r.Expect(t, 0, "result", "s").Stdout, "hello 1000 1")
	r.wantNothingLeft()

	r.runner += "\nkeep_for = \"10s\""
	// Were it not stopped, it would keep the pod for an hour.
	r.configure(script("echo begun; sleep 3600", "attempts = 1\ntimeout = \"25s\""))
	apply := r.Background(t, "apply")
	lab.Eventually(t, "the script to begin", func() bool { return strings.Contains(apply.Output(), "| begun") })
	apply.Stop(syscall.SIGKILL)
	lab.Eventually(t, "the pod to end", func() bool { return !strings.Contains(r.list("pods"), `"running"`) })
	lab.Eventually(t, "the Job to expire", func() bool { return len(r.names("jobs"))+len(r.names("pods")) == 0 })
	lab.Contains(t, r.Expect(t, 3, "apply").Output(), "it was deleted, or has expired")
	r.wantNothingLeft()
}

func TestAPodJumpsThroughTheBastionAndATakeoverStartsNothingTwice(t *testing.T) {
	t.Parallel()
	r := newRunnerRigIn(t, lab.New(t, lab.Options{Nodes: 2, BastionWithoutKey: true}))
	nodes := r.lab.Nodes
	r.WriteState(t, r.lab.State())
	lab.Must(t, r.cluster.Reach(r.lab.Bastion))
	r.configure("bastion {}", r.play("site", "nodes", countTask+stallTask+`    - copy: {content: made, dest: "{{ inventory_dir }}/made"}
      delegate_to: localhost
`, "slices = 2\nhosts = \"nodes\""))
	r.touch("stall", nodes[1])
	apply := r.Background(t, "apply")
	r.awaitStalled(nodes...)
	lab.Eventually(t, "the first slice to go", func() bool { return len(r.names("jobs")) == 1 })
	apply.Stop(syscall.SIGKILL)
	lab.Must(t, os.Remove(r.lab.Bastion.Path("muster/muster/default/made")))

	// The bastion's copy knows that both may have begun, and of neither how it ended.
	lab.Must(t, os.RemoveAll(r.Path(".muster")))
	r.clear("stall", nodes[1])
	lab.Eventually(t, "the bastion's lock to be free", func() bool {
		ran, err := r.Run("apply")
		return err == nil && !strings.Contains(ran.Output(), "another muster (")
	})
	if lost, passed := r.hostsThat(agent.ResultUnknown), r.hostsThat(agent.ResultPassed); fmt.Sprint(lost, passed) != "[node1] [node2]" {
		t.Errorf("the outcome is unknown on %v, and it passed on %v", lost, passed)
	}
	r.wantCounts("11")
	if made := r.lab.Bastion.Read("muster/muster/default/made"); made != "made" {
		t.Errorf("the bastion has got %q back", made)
	}
	r.wantNothingLeft()
}

func TestAPodThatCannotBeFollowedGoesBeforeItsStepRunsAgain(t *testing.T) {
	t.Parallel()
	r := newRunnerRigIn(t, lab.New(t, lab.Options{Nodes: -1}))
	state := r.lab.State()
	state.Outputs = map[string]any{"seconds": "3600"}
	r.WriteState(t, state)
	r.configure(`step "s" {
  type    = "bash"
  runner  = "pool"
  content = "echo begun; sleep $PAUSE"
  options {
    timeout               = "2h"
    environment_variables = { PAUSE = output.seconds }
  }
}`)
	apply := r.Background(t, "apply")
	lab.Eventually(t, "the script to begin", func() bool { return strings.Contains(apply.Output(), "| begun") })
	apply.Stop(syscall.SIGKILL)

	// Without the output, the step cannot be evaluated.
	state.Outputs = nil
	r.WriteState(t, state)
	r.Expect(t, 3, "apply")
	if pods := r.names("pods"); len(pods) != 1 {
		t.Errorf("the pods %v are there to be looked at", pods)
	}
	state.Outputs = map[string]any{"seconds": "0"}
	r.WriteState(t, state)
	r.Expect(t, 0, "approve", r.status().Held.ID)
	r.Expect(t, 0, "apply")
	r.wantNothingLeft()
}
