package provision_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/provision/kube"
	"github.com/muster/muster/test/lab"
)

// podMachine is a real pod that shares a folder with the test, and so must be root.
func podMachine(t *testing.T) *machine {
	c := lab.NewCluster(t)
	shared := c.NodeDir(t)
	home := filepath.Join(shared, "home")
	overlay, err := kube.ParseOverlay(fmt.Sprintf(`spec:
  securityContext: {runAsNonRoot: false, runAsUser: 0}
  volumes: [{name: shared, hostPath: {path: %[1]q}}]
  containers: [{name: ansible, env: [{name: HOME, value: %[2]q}], volumeMounts: [{name: shared, mountPath: %[1]q}]}]`, shared, home))
	lab.Must(t, err)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	write(t, kubeconfig, c.Kubeconfig("{token: "+lab.AdminToken+"}"))
	cluster, err := kube.Connect(kube.Options{Kubeconfig: kubeconfig, Namespace: "default"})
	lab.Must(t, err)
	pod, err := cluster.Launch(t.Context(), kube.Spec{ID: t.Name(), Image: lab.ShellImage, Overlay: overlay, Wait: 5 * time.Minute, Idle: time.Hour})
	lab.Must(t, err)
	return &machine{Executor: pod, home: home, scratch: shared, bare: true, hasWC: true, cannotDial: true}
}
