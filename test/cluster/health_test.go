package cluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/test/lab"
)

func TestHealthFollowsARealDeployment(t *testing.T) {
	c := shared(t)
	t.Parallel()
	namespace := c.Restricted(t)
	m := lab.NewMuster(t, nil)
	m.WriteState(t, &lab.State{})
	m.Write(t, "kubeconfig", c.Kubeconfig("{token: "+lab.AdminToken+"}"))
	m.Write(t, "muster.hcl", fmt.Sprintf(`
kubernetes {
  kubeconfig = "kubeconfig"
}
check "web" {
  timeout = "3m"
  kubernetes_health {
    min_nodes = 1
    namespace = %q
    objects   = ["deployment/web"]
  }
}`, namespace))
	deploy := func(image, script string) {
		spec := strings.Replace(fmt.Sprintf(restrictedPod, image, script), "containers: [{",
			"volumes: [{name: v, emptyDir: {}}], containers: [{volumeMounts: [{name: v, mountPath: /kept}], ", 1)
		c.Apply(t, namespace, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: `+spec+`}`)
	}
	container := func(field string) string {
		return c.Kubectl(t, "get", "pods", "--namespace", namespace, "--output", "jsonpath={.items[*].status.containerStatuses[0]."+field+"}")
	}

	// The gate waits for the rollout.
	deploy(lab.ShellImage, "sleep infinity")
	m.Expect(t, 0, "apply")
	if ready := container("ready"); ready != "true" {
		t.Fatalf("the gate passed while the pod's readiness was %q", ready)
	}

	// The old pod serves on, so every try sees one of one ready.
	deploy("lab.test/missing:1", "sleep infinity")
	lab.Eventually(t, "the check to name the image", func() bool {
		return strings.Contains(m.Expect(t, 1, "check").Output(), `"lab.test/missing:1"`)
	})

	// This one crashes once and then stays up. It has no readiness probe, so it is Ready whenever it runs.
	deploy(lab.ShellImage, "echo >>/kept/starts; [ $(wc -l </kept/starts) -gt 1 ] || exit 3; sleep infinity")
	lab.Eventually(t, "the new pod alone to be left, and restarted", func() bool { return container("restartCount") == "1" })
	var failures string
	lab.Eventually(t, "the check to pass again", func() bool {
		ran, err := m.Run("check")
		lab.Must(t, err)
		failures += ran.Output()
		return ran.Code == 0
	})
	started, err := time.Parse(time.RFC3339, container("state.running.startedAt"))
	lab.Must(t, err)
	if up := time.Since(started); up < 10*time.Second {
		t.Errorf("the check passed %s after a crash:\n%s", up, failures)
	}

	// This one never stays up.
	c.Kubectl(t, "delete", "deployment/web", "--namespace", namespace)
	deploy(lab.ShellImage, "exit 3")
	lab.Eventually(t, "the check to give the exit code", func() bool {
		ran, err := m.Run("check")
		lab.Must(t, err)
		return ran.Code == 1 && strings.Contains(ran.Output(), "0/1 ready") && strings.Contains(ran.Output(), "container main exited with code 3")
	})
}
