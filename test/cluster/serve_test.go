package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	lab.Must(t, err)
	return string(content)
}

// shippedImage is what the Containerfile would build, made of this machine's
// files, under the name that the manifests give.
func shippedImage(t *testing.T, shipped, binary string) lab.Image {
	setting := func(file, name string) string {
		match := regexp.MustCompile(`(?m)^ *` + name + ` (.*)$`).FindStringSubmatch(contentOf(t, filepath.Join(shipped, file)))
		if match == nil {
			t.Fatalf("%s has no %s", file, name)
		}
		return match[1]
	}
	image := lab.Image{Name: setting("serve.yaml", "image:"), User: setting("Containerfile", "USER")}
	lab.Must(t, json.Unmarshal([]byte(setting("Containerfile", "ENTRYPOINT")), &image.Entrypoint))
	image.Files = map[string]string{
		"/usr/bin/muster": contentOf(t, binary),
		"/usr/bin/tini":   contentOf(t, lab.Program(t, "tini")),
		"/etc/passwd":     fmt.Sprintf("muster:x:%[1]s:%[1]s::/var/lib/muster:/bin/sh\n", image.User),
	}
	return image
}

const servedPipeline = `
source "infra" {
  from = "/etc/muster/terraform.tfstate"
}
ssh {
  user = env("LOGIN")
  port = %d
  key  = file("${env("CREDENTIALS_DIRECTORY")}/ssh_key")
}
step "site" {
  type     = "ansible"
  playbook = "site.yml"
}
runner "pool" {
  image = %q
}
step "far" {
  type     = "ansible"
  upload   = "."
  playbook = "far.yml"
  runner   = "pool"
}
step "linger" {
  type    = "bash"
  content = "echo lingering; sleep infinity"
}
`

func TestTheShippedManifestsServe(t *testing.T) {
	c := shared(t)
	t.Parallel()
	namespace := c.Restricted(t)
	l := lab.New(t, lab.Options{Nodes: 1})
	node := l.Nodes[0]
	lab.Must(t, c.Reach(node))
	m := lab.NewMuster(t, l)
	shipped := filepath.Join(lab.Root(), "systemd", "kubernetes")
	image := shippedImage(t, shipped, m.Binary)
	lab.Must(t, c.Import(image))
	kubectl := func(args ...string) string {
		return c.Kubectl(t, append([]string{"--namespace", namespace}, args...)...)
	}
	inPod := func(args ...string) string {
		output, err := c.TryKubectl("", append([]string{"exec", "--namespace", namespace, "muster-0", "--", "muster"}, args...)...)
		return fmt.Sprint(output, err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.Get("/api/v1/namespaces/" + namespace + "/pods/muster-0/log"))
		}
	})

	m.WriteState(t, &lab.State{Machines: []lab.Machine{node.Machine("node")}})
	m.Write(t, "site.hcl", fmt.Sprintf(servedPipeline, l.Port, image.Name))
	const play = "- hosts: all\n  gather_facts: false\n  tasks:\n"
	m.Write(t, "site.yml", play+"    - raw: echo site >>~/runs\n")
	m.Write(t, "far.yml", play+"    - raw: echo far >>~/runs\n"+stallTask)
	lab.Must(t, os.WriteFile(node.Path("stall"), nil, 0o600))
	kubectl("create", "configmap", "muster", "--from-file", m.Dir)
	kubectl("create", "secret", "generic", "muster-credentials", "--from-file", "ssh_key="+l.KeyFile)
	kubectl("create", "secret", "generic", "muster-environment", "--from-literal", "LOGIN="+l.User)
	c.Volume(t, namespace, "home-muster-0")
	kubectl("apply", "--filename", shipped)
	kubectl("rollout", "status", "statefulset/muster", "--timeout=3m")

	// A runner uses the pod's own account, and its playbook outlives the pod.
	lab.Eventually(t, "the runner's playbook to stall", func() bool { return node.Read("stalled") != "" })
	kubectl("delete", "pod/muster-0")
	lab.Must(t, os.Remove(node.Path("stall")))
	lab.Eventually(t, "the last step to start", func() bool { return strings.Contains(inPod("logs"), "lingering") })

	// A step that runs in the pod does not.
	kubectl("delete", "pod/muster-0")
	lab.Eventually(t, "the new pod to hold the step", func() bool { return strings.Contains(inPod("status", "--json"), `"unknown_outcome"`) })
	if runs := node.Read("runs"); runs != "site\nfar\n" {
		t.Errorf("the playbooks left %q, want one line each", runs)
	}
	lab.Contains(t, inPod("logs"), "PLAY RECAP")
}
