package config

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/check"
)

// Probes evaluates a check for a host, which is nil when it runs on none.
func (s *Stage) Probes(scope *Scope, host *inventory.Host) ([]check.Probe, error) {
	r := s.reader(scope, host)
	probes := s.readProbes(r)
	if err := errorOf(r, host); err != nil {
		return nil, err
	}
	return probes, nil
}

// Secrets lists the sensitive texts in the stage's values for a host, to mask
// in whatever it prints.
//
// Deprecated: This is for muster's own use. The agent masks a step's output.
func (s *Stage) Secrets(scope *Scope, host *inventory.Host) []string {
	r := s.reader(scope, host)
	r.Eval.AllowUnknown = true
	s.evaluateAll(r.Eval)
	return r.Eval.Secrets
}

func (s *Stage) readProbes(r reader) []check.Probe {
	var probes []check.Probe
	for _, block := range r.Blocks() {
		unknowns := r.Eval.Unknowns
		problems := len(r.Eval.Problems)
		secrets := len(r.Eval.Secrets)
		probe := s.readProbe(block)
		probes = append(probes, probe)
		// Validate would report an unknown or invalid value as a missing one.
		validator, ok := probe.(interface{ Validate() error })
		if !ok || r.Eval.Unknowns > unknowns || len(r.Eval.Problems) > problems {
			continue
		}
		if err := validator.Validate(); err != nil {
			message := err.Error()
			if len(r.Eval.Secrets) > secrets {
				var masker secret.Masker
				masker.Add(r.Eval.Secrets)
				message = masker.Hide(message)
			}
			r.Fail(block.Node.DefRange(), "Invalid "+block.Node.Type, "%s.", message)
		}
	}
	return probes
}

func (s *Stage) readProbe(r reader) check.Probe {
	timeout := r.Limit("timeout", 0)
	switch r.Node.Type {
	case "port_health":
		r.Require("port")
		return check.Port{Host: r.Text("host"), Port: r.Integer("port", 0, 1, 65535), Timeout: timeout, FromOutside: readFrom(r)}
	case "http_health":
		probe := readRequest(r)
		probe.URL = r.Text("url")
		probe.Host = r.Text("host")
		probe.Timeout = timeout
		probe.FromOutside = readFrom(r)
		return probe
	case "script_health":
		// The gate and the thresholds already do the retrying.
		step := readOptions(r.Block("options"), 1, time.Minute)
		step.Interpreter = r.Choice("type", Bash, Bash, Python)
		step.Script = r.Filled("script")
		step.Sensitive = s.Sensitive
		return check.Script{Step: step}
	case "kubernetes_health":
		return check.Kubernetes{
			MinNodes:  r.Integer("min_nodes", 0, 0, attr.NoLimit),
			Namespace: r.Text("namespace"),
			Objects:   r.Texts("objects"),
			Selector:  r.Text("selector"),
			Service:   r.Text("service"),
			Ingress:   r.Text("ingress"),
			HTTP:      readRequest(r),
			Timeout:   timeout,
		}
	}
	return check.Flux{
		Namespace:   r.Text("namespace"),
		Controllers: r.Texts("controllers"),
		Objects:     r.Texts("objects"),
		Selector:    r.Text("selector"),
		Revision:    r.Text("revision"),
		Timeout:     timeout,
	}
}

func readFrom(r reader) (outside bool) {
	return r.Choice("from", "host", "host", "ansible") == "ansible"
}

// ProbesOnlyPorts reports whether the stage is a check that needs nothing of its
// hosts but their ports, so that it can be tried from outside them.
func (s *Stage) ProbesOnlyPorts() bool {
	return s.IsCheck && !slices.ContainsFunc(s.node.Body.Blocks, func(block *hclsyntax.Block) bool {
		return block.Type != "port_health" && block.Type != "http_health"
	})
}

func readRequest(r reader) check.HTTP {
	r.Exclusive("ca", "ca_file")
	return check.HTTP{
		Protocol:     r.Choice("protocol", "", "http", "https"),
		Port:         r.Integer("port", 0, 1, 65535),
		Path:         r.Text("path"),
		Method:       strings.ToUpper(r.Text("method")),
		Headers:      r.TextMap("headers"),
		RequestBody:  r.Text("request_body"),
		Codes:        r.Integers("http_codes", nil, 100, 599),
		BodyContains: r.Text("body_contains"),
		BodyMatch:    r.Text("body_match"),
		CAFile:       r.Path("ca_file"),
		CA:           r.Text("ca"),
		ServerName:   r.Text("server_name"),
		Insecure:     r.Flag("insecure", false),
	}
}
