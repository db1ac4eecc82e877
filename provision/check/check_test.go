package check_test

import (
	"net"
	"strings"
	"testing"

	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/provision/local"
	"github.com/muster/muster/test/lab"
)

func here(t *testing.T) check.From {
	return check.From{Executor: local.New(t.TempDir(), t.TempDir())}
}

func passes(t *testing.T, from check.From, probe check.Probe) {
	t.Helper()
	if err := probe.Probe(t.Context(), from); err != nil {
		t.Errorf("%+v: %v", probe, err)
	}
}

// fails also requires that the message is one printable line with no secret.
func fails(t *testing.T, from check.From, probe check.Probe, parts ...string) {
	t.Helper()
	err := probe.Probe(t.Context(), from)
	if err == nil {
		t.Errorf("%+v passed, want %q", probe, parts)
		return
	}
	t.Log(err)
	lab.Contains(t, err.Error(), parts...)
	if strings.Contains(err.Error(), "CANARY") || strings.ContainsAny(err.Error(), "\n\x1b") {
		t.Errorf("the message is not safe to print: %q", err)
	}
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

func TestPort(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	from, probe := here(t), check.Port{Port: portOf(listener)}
	passes(t, from, probe)
	listener.Close()
	fails(t, from, probe, "port "+listener.Addr().String()+": connection refused")
}

func TestValidate(t *testing.T) {
	for want, probe := range map[string]interface{ Validate() error }{
		"port is 0":                   check.Port{},
		"a port belongs in port":      check.Port{Host: "web:80", Port: 80},
		"port is 70000":               check.HTTP{Port: 70000},
		`host "a/b"`:                  check.HTTP{Host: "a/b"},
		`protocol is "ftp"`:           check.HTTP{Protocol: "ftp"},
		"url must look like":          check.HTTP{URL: "http:///path"},
		`method is "FETCH"`:           check.HTTP{Method: "FETCH"},
		"http_codes has 20;":          check.HTTP{Codes: []int{20}},
		"body_match":                  check.HTTP{BodyMatch: "("},
		"insecure would ignore":       check.HTTP{Insecure: true, CAFile: "ca.crt"},
		"script is empty":             check.Script{},
		"min_nodes is -1":             check.Kubernetes{MinNodes: -1},
		"write KIND/NAME":             check.Kubernetes{Objects: []string{"deployment/a/b"}},
		"is not a label selector":     check.Kubernetes{Selector: "a b"},
		"set service or ingress":      check.Kubernetes{HTTP: check.HTTP{Path: "/"}},
		"namespace belongs in":        check.Kubernetes{Service: "shop/web"},
		"would select nothing, since": check.Flux{Objects: []string{"kustomization/apps"}, Selector: "a=b"},
	} {
		if err := probe.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", probe, err, want)
		}
	}
}
