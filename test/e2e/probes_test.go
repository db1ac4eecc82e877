package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// Each host has its own 127.0.0.1 here, so a probe from the wrong place fails.
func TestProbesStartFromEachHost(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2, Isolated: true})
	serve := func(host *lab.Host) {
		listener, err := host.Listen("127.0.0.1:8080")
		lab.Must(t, err)
		go func() {
			_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, host.Name) }))
		}()
	}
	m := lab.NewMuster(t, l)
	m.WriteState(t, l.State())
	m.Write(t, "muster.hcl", l.SSHBlock()+`
bastion {}
check "port" {
  hosts = "all:!bastions"
  port_health {
    host   = "127.0.0.1"
    port   = 8080
    period = "30s"
  }
}
check "http" {
  hosts = "all:!bastions"
  http_health {
    port       = 8080
    body_match = "^${host.name}$"
  }
}
check "script" {
  hosts = "all:!bastions"
  script_health {
    type   = "python"
    script = "import os, socket; assert os.environ['LAB_HOST'] == os.environ['NAME']; socket.create_connection(('127.0.0.1', 8080))"
    options {
      environment_variables = { NAME = host.name }
    }
  }
}`)
	up := l.Nodes[0]
	down := l.Nodes[1]
	serve(l.Bastion)
	serve(up)
	failed := m.Expect(t, 1, "check").Output()
	lab.Contains(t, failed, down.Name, "port 127.0.0.1:8080: ", "GET http://127.0.0.1:8080/: ", "ConnectionRefusedError")
	for line := range strings.Lines(failed) {
		if strings.Contains(line, up.Name) && strings.Contains(strings.ToLower(line), "refused") {
			t.Errorf("the healthy host is blamed: %s", line)
		}
	}
	t.Log(failed)
	serve(down)
	m.Expect(t, 0, "check")
}
