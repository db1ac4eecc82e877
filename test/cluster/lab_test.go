package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// restrictedPod is a pod's spec that the restricted level admits. It takes the
// image and a shell command.
const restrictedPod = `{terminationGracePeriodSeconds: 0,
  securityContext: {runAsNonRoot: true, runAsUser: 4321, seccompProfile: {type: RuntimeDefault}},
  containers: [{name: main, image: %q, command: [sh, -c, %q],
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}`

func TestTheLabsPodsAreRestrictedAndReachItsHosts(t *testing.T) {
	c := shared(t)
	t.Parallel()
	namespace := c.Restricted(t)
	l := lab.New(t, lab.Options{Nodes: 1})
	lab.Must(t, c.Reach(l.Bastion))

	_, err := c.TryKubectl("", "run", "root", "--namespace", namespace, "--image", lab.ShellImage)
	lab.Contains(t, fmt.Sprint(err), "violates PodSecurity")

	const greet = `python3 -c 'import socket; print(socket.create_connection(("%s", %d)).recv(7))'`
	script := strings.Join([]string{
		"id", "export HOME=/tmp", "ansible-playbook --version", "ansible-galaxy --version", "ssh -V",
		fmt.Sprintf(greet, l.Bastion.Address, l.Port), fmt.Sprintf(greet, l.Nodes[0].Address, l.Port), "echo the end", "sleep infinity",
	}, "; ")
	c.Create(t, "/api/v1/namespaces/"+namespace+"/pods", "metadata: {name: probe}\nspec: "+fmt.Sprintf(restrictedPod, lab.AnsibleImage, script))
	var log string
	lab.Eventually(t, "the pod's script to end", func() bool {
		log, _ = c.Get("/api/v1/namespaces/" + namespace + "/pods/probe/log")
		return strings.Contains(log, "the end")
	})
	lab.Contains(t, log, "uid=4321 ", "ansible-playbook [core", "ansible-galaxy [core", "No user exists for uid 4321", "b'SSH-2.0'", "ConnectionRefusedError")
}
