package lab

import (
	"os"
	"testing"
)

// NodeDir makes a folder that the test and the node have at the same path, and
// that a pod can write to as a hostPath. It goes with the cluster.
func (c *Cluster) NodeDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(c.daemons.machine.Home, "shared")
	Must(t, err)
	return dir
}
