package config

import (
	"strings"
	"time"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/check"
)

// Probes evaluates a check for a host, which is nil when it runs on none.
func (s *Stage) Probes(scope *Scope, host *inventory.Host) ([]check.Probe, error) {
	r := s.reader(scope, host)
	probes := s.readProbes(r)
	if err := r.err(); err != nil {
		return nil, err
	}
	return probes, nil
}

// Secrets lists the sensitive texts in the stage's values for a host, to mask
// in whatever it prints.
func (s *Stage) Secrets(scope *Scope, host *inventory.Host) []string {
	r := s.reader(scope, host)
	r.rehearsal = true
	s.rehearse(r.evaluation)
	return r.secrets
}

func (s *Stage) readProbes(r reader) []check.Probe {
	var probes []check.Probe
	for _, block := range r.blocks() {
		unknowns, problems, secrets := r.unknowns, len(r.diags), len(r.secrets)
		probe := s.readProbe(block)
		probes = append(probes, probe)
		// A probe with a gap in it would be faulted for that gap.
		validator, ok := probe.(interface{ Validate() error })
		if !ok || r.unknowns > unknowns || len(r.diags) > problems {
			continue
		}
		if err := validator.Validate(); err != nil {
			message := err.Error()
			if len(r.secrets) > secrets {
				for _, secret := range r.secrets {
					message = strings.ReplaceAll(message, secret, inventory.Masked)
				}
			}
			r.fail(block.node.DefRange(), "Invalid "+block.node.Type, "%s.", message)
		}
	}
	return probes
}

func (s *Stage) readProbe(r reader) check.Probe {
	timeout := r.limit("timeout", 0)
	switch r.node.Type {
	case "port_health":
		r.require("port")
		return check.Port{Host: r.text("host"), Port: r.integer("port", 0, 1, 65535), Timeout: timeout}
	case "http_health":
		probe := readRequest(r)
		probe.URL, probe.Host, probe.Timeout = r.text("url"), r.text("host"), timeout
		return probe
	case "script_health":
		// The gate and the thresholds already do the retrying.
		step := readOptions(r.block("options"), 1, time.Minute)
		step.Interpreter = r.choice("type", Bash, Bash, Python)
		step.Script = r.filled("script")
		step.Sensitive = s.Sensitive
		return check.Script{Step: step}
	case "kubernetes_health":
		return check.Kubernetes{
			MinNodes:  r.integer("min_nodes", 0, 0, noLimit),
			Namespace: r.text("namespace"),
			Objects:   r.texts("objects"),
			Selector:  r.text("selector"),
			Service:   r.text("service"),
			Ingress:   r.text("ingress"),
			HTTP:      readRequest(r),
			Timeout:   timeout,
		}
	}
	return check.Flux{
		Namespace:   r.text("namespace"),
		Controllers: r.texts("controllers"),
		Objects:     r.texts("objects"),
		Selector:    r.text("selector"),
		Revision:    r.text("revision"),
		Timeout:     timeout,
	}
}

func readRequest(r reader) check.HTTP {
	r.exclusive("ca", "ca_file")
	return check.HTTP{
		Protocol:     r.choice("protocol", "", "http", "https"),
		Port:         r.integer("port", 0, 1, 65535),
		Path:         r.text("path"),
		Method:       strings.ToUpper(r.text("method")),
		Headers:      r.textMap("headers"),
		RequestBody:  r.text("request_body"),
		Codes:        r.integers("http_codes", nil, 100, 599),
		BodyContains: r.text("body_contains"),
		BodyMatch:    r.text("body_match"),
		CAFile:       r.path("ca_file"),
		CA:           r.text("ca"),
		ServerName:   r.text("server_name"),
		Insecure:     r.flag("insecure", false),
	}
}
