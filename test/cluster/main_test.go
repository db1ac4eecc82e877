// Package cluster tests the built binary against a real Kubernetes node, which
// its tests share.
package cluster

import (
	"sync"
	"testing"

	"github.com/muster/muster/test/lab"
)

var (
	started *lab.Cluster
	start   = sync.OnceFunc(func() { started, errStart = lab.StartCluster() })

	errStart error
)

func TestMain(m *testing.M) {
	m.Run()
	if started != nil {
		started.Close()
	}
}

// shared is the package's cluster. A test keeps to a namespace of its own, and
// one that stops the API server is not parallel.
func shared(t *testing.T) *lab.Cluster {
	t.Helper()
	lab.NeedCluster(t)
	start()
	lab.Must(t, errStart)
	return started
}
