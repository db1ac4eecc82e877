package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/inventory"
)

// The types of step.
const (
	Ansible = "ansible"
	Bash    = "bash"
	Python  = "python"
	Reboot  = "reboot"
)

// Stage is a step or a check, before evaluation.
type Stage struct {
	Name    string
	IsCheck bool
	// Type is Ansible, Bash, Python or Reboot, and empty for a check.
	Type string
	// On lists the events that start a step. It is empty for a check.
	On []string
	// Batch is zero when all hosts go at once.
	Batch, Tolerate Amount
	// Parallel is how many hosts are worked on at once; zero leaves it open.
	Parallel int
	// Gate names the checks that must pass on each batch.
	Gate            []string
	Once, Sensitive bool
	// StoreResult is the option store_result.
	StoreResult bool
	// PerHost is set when the stage's expressions use `host`.
	PerHost bool
	// UsesRunGroups is set when they may use a muster_* group.
	UsesRunGroups bool

	// Timeout is how long a check is retried in a run, and Period how often the
	// daemon repeats it: the shortest period of its probes.
	Timeout, Period time.Duration
	// The thresholds are how many results in a row change a check's health.
	FailureThreshold, SuccessThreshold int

	node *hclsyntax.Block
	dir  string
	// ansibleIsLocal is set when a playbook is read from this machine.
	ansibleIsLocal bool
}

func (p *Pipeline) decodeStage(r reader) *Stage {
	s := &Stage{
		Name:           r.node.Labels[0],
		IsCheck:        r.node.Type == "check",
		Tolerate:       r.amount("tolerate", Amount{}),
		Parallel:       r.integer("parallel", 0, 1, noLimit),
		Sensitive:      r.flag("sensitive", false),
		PerHost:        refersTo("host", expressionsOf(r.node.Body)...),
		UsesRunGroups:  usesRunGroups(expressionsOf(r.node.Body)),
		node:           r.node,
		dir:            p.Dir,
		ansibleIsLocal: p.Bastion != OnBastion,
	}
	if s.IsCheck {
		s.decodeCheck(r)
	} else {
		s.decodeStep(r)
	}
	s.checkHostUse(r)
	return s
}

func (s *Stage) decodeStep(r reader) {
	events := []string{"create", "add", "update", "remove", "drain", "unhealthy"}
	s.On = r.choices("on", events[:3], events)
	s.Gate = r.texts("gate")
	unset := Amount{Count: -1}
	switch s.Batch = r.amount("batch", unset); s.Batch {
	case unset:
		s.Batch = Amount{}
	case Amount{}:
		r.invalid("batch", "must be more than zero; leave it out to work on all hosts at once")
	}
	s.Once = r.block("options").flag("once", false)
	s.StoreResult = r.block("options").flag("store_result", true)

	r.require("type")
	if s.Type = r.choice("type", "", Ansible, Bash, Python, Reboot); s.Type == "" {
		return
	}
	for _, attribute := range attributesOf(r.node.Body) {
		if types := typesThatTake(attribute.Name); types != nil && !slices.Contains(types, s.Type) {
			r.fail(attribute.NameRange, "Unsupported argument", "%s is for steps of type %s, and this one is %s.%s",
				attribute.Name, alternatives(types), s.Type, map[string]string{
					Bash: " Its script goes in content.", Python: " Its script goes in content.",
				}[s.Type])
		}
	}
	if s.Type == Reboot && !r.has("hosts") {
		r.fail(r.node.DefRange(), "Missing required argument", "A reboot needs hosts; without it, the machine that runs Ansible would go down.")
	}
}

// typesThatTake is nil for an attribute that every step takes.
func typesThatTake(attribute string) []string {
	switch attribute {
	case "content":
		return []string{Bash, Python}
	case "playbook", "extra_vars", "tags", "args":
		return []string{Ansible}
	case "command":
		return []string{Reboot}
	}
	return nil
}

// decodeCheck lets period and the thresholds stand on the check or, as in ivkcs,
// on its probes. The probes are tried together, so the keenest period holds,
// and the most patient thresholds.
func (s *Stage) decodeCheck(r reader) {
	s.Timeout = r.limit("timeout", 5*time.Minute)
	probes := r.blocks()
	if len(probes) == 0 {
		r.fail(r.node.DefRange(), "Empty check",
			"Give %s a port_health, http_health, script_health, kubernetes_health or flux_health block.", titleOf(r.node))
	}
	for _, block := range append(probes, r) {
		if period := block.limit("period", 0); period > 0 && (s.Period == 0 || period < s.Period) {
			s.Period = period
		}
		s.FailureThreshold = max(s.FailureThreshold, block.integer("failure_threshold", 0, 1, noLimit))
		s.SuccessThreshold = max(s.SuccessThreshold, block.integer("success_threshold", 0, 1, noLimit))
	}
	s.Period = cmp.Or(s.Period, 30*time.Second)
	s.FailureThreshold = cmp.Or(s.FailureThreshold, 3)
	s.SuccessThreshold = cmp.Or(s.SuccessThreshold, 1)
}

// checkHostUse refuses `host` where there will be none to give.
func (s *Stage) checkHostUse(r reader) {
	switch options := r.block("options"); {
	case !s.PerHost:
	case s.Type != Ansible && !r.has("hosts"):
		r.fail(firstReference("host", expressionsOf(r.node.Body)...).SourceRange(), "No host here",
			"%s has no hosts, so it runs where Ansible does. Add hosts = \"PATTERN\" to run it on each of them.", titleOf(r.node))
	case s.Type == Ansible && options.present():
		if reference := firstReference("host", expressionsOf(options.node.Body)...); reference != nil {
			r.fail(reference.SourceRange(), "No host here",
				"A playbook is started once for all its hosts. Give each its own values with host_vars in the inventory block.")
		}
	}
}

// rehearse evaluates all of the stage, for the problems that this finds.
func (s *Stage) rehearse(e *evaluation) {
	r := reader{e, s.node}
	readPattern(r)
	r.flag("when", true)
	r.texts("watch")
	if s.IsCheck {
		s.readProbes(r)
	} else if s.Type != "" {
		s.readStep(r)
	}
}

// Rehearse finds what is wrong with the stage on this state, passing over what
// waits for a result, or for a host when that is nil. It lets a mistake in a
// late step stop a run before the first step.
func (s *Stage) Rehearse(scope *Scope, host *inventory.Host) error {
	if run, known, err := s.When(scope, host); err != nil || !run || !known {
		return err
	}
	r := s.reader(scope, host)
	r.rehearsal = true
	s.rehearse(r.evaluation)
	return r.err()
}

// reader prepares to evaluate the named attributes, or with none the whole stage.
func (s *Stage) reader(scope *Scope, host *inventory.Host, names ...string) reader {
	var expressions []hcl.Expression
	for _, name := range names {
		if attribute := s.node.Body.Attributes[name]; attribute != nil {
			expressions = append(expressions, attribute.Expr)
		}
	}
	if len(names) == 0 {
		expressions = expressionsOf(s.node.Body)
	}
	return reader{scope.evaluation(s.dir, host, expressions...), s.node}
}

// Pattern evaluates hosts. It is empty when that was left out.
func (s *Stage) Pattern(scope *Scope) (string, error) {
	r := s.reader(scope, nil, "hosts")
	return readPattern(r), r.err()
}

// readPattern takes a pattern, or a list of patterns or of hosts.
func readPattern(r reader) string {
	value := r.value("hosts")
	if value == nil {
		return ""
	}
	if items, ok := value.([]any); ok {
		for i, item := range items {
			if host, ok := item.(map[string]any); ok {
				items[i] = host["name"]
			}
		}
	}
	patterns := r.textsOf("hosts", value)
	pattern := strings.TrimSpace(strings.Join(patterns, ","))
	if patterns != nil && pattern == "" {
		// Taken as left out, it would move the work to where Ansible runs.
		r.invalid("hosts", "is empty. Name some hosts, or use when to pass over this while there are none")
	}
	return pattern
}

// When evaluates the condition. It is not known while it waits for a result,
// or for a host when that is nil.
func (s *Stage) When(scope *Scope, host *inventory.Host) (run, known bool, err error) {
	if s.node.Body.Attributes["when"] == nil {
		return true, true, nil
	}
	r := s.reader(scope, host, "when")
	r.rehearsal = true
	run = r.flag("when", true)
	return run, r.unknowns == 0, r.err()
}
