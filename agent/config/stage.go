package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/timetable"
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
	// Schedule is set for a step that the event schedule starts.
	Schedule *timetable.Schedule
	// Batch is zero when all hosts go at once.
	Batch, Tolerate Amount
	// MaxUnavailable is how many hosts may be in a batch or failing the gate at
	// once. Zero sets no limit.
	MaxUnavailable Amount
	// Parallel is how many hosts are worked on at once; zero leaves it open.
	Parallel int
	// Runner names the runner block in whose pods the step runs, or is empty.
	Runner string
	// Slices is how many pods share the hosts of a batch: one by default.
	Slices int
	// Ignore is patterns, in gitignore syntax, for the files of upload and watch.
	Ignore []string
	// Gate names the checks that must pass on each batch.
	Gate            []string
	Once, Sensitive bool
	// StoreResult is the option store_result.
	StoreResult bool
	// PerHost is set when the stage's expressions use `host`.
	PerHost bool
	// UsesRunGroups is set when they may use a muster_* group.
	UsesRunGroups bool
	// UsesResults is set when they use `step`.
	UsesResults bool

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
		Name:           r.Node.Labels[0],
		IsCheck:        r.Node.Type == "check",
		Tolerate:       readAmount(r, "tolerate", Amount{}),
		Parallel:       r.Integer("parallel", 0, 1, attr.NoLimit),
		Sensitive:      r.Flag("sensitive", false),
		PerHost:        refersTo("host", expressionsOf(r.Node.Body)...),
		UsesRunGroups:  usesRunGroups(expressionsOf(r.Node.Body)),
		UsesResults:    refersTo("step", expressionsOf(r.Node.Body)...),
		node:           r.Node,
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
	events := []string{"create", "add", "update", "remove", "after_remove", "drain", "unhealthy", "manual", "schedule"}
	s.On = r.Choices("on", events[:3], events)
	s.Gate = r.Texts("gate")
	s.Ignore = readIgnore(r)
	s.Batch = readLimit(r, "batch", "leave it out to work on all hosts at once")
	s.MaxUnavailable = readLimit(r, "max_unavailable", "leave it out to set no limit")
	if s.Batch.IsZero() {
		s.Batch = s.MaxUnavailable
	}
	s.Once = r.Block("options").Flag("once", false)
	s.StoreResult = r.Block("options").Flag("store_result", true)
	s.decodeSchedule(r)

	r.Require("type")
	s.Type = r.Choice("type", "", Ansible, Bash, Python, Reboot)
	if s.Type == "" {
		return
	}
	for _, attribute := range attributesOf(r.Node.Body) {
		if types := typesThatTake(attribute.Name); types != nil && !slices.Contains(types, s.Type) {
			r.Fail(attribute.NameRange, "Unsupported argument", "%s is for steps of type %s, and this one is %s.%s",
				attribute.Name, attr.Alternatives(types), s.Type, map[string]string{
					Bash: " Its script goes in content.", Python: " Its script goes in content.",
				}[s.Type])
		}
	}
	if s.Type != Reboot {
		s.decodeRunner(r)
	}
	if s.Type == Reboot && !r.Has("hosts") {
		r.Fail(r.Node.DefRange(), "Missing required argument", "A reboot needs hosts; without it, the machine that runs Ansible would go down.")
	}
}

// readLimit reads an amount that is zero only when it is left out.
func readLimit(r reader, name, advice string) Amount {
	unset := Amount{Count: -1}
	limit := readAmount(r, name, unset)
	if limit == unset {
		return Amount{}
	}
	if limit.IsZero() {
		r.Invalid(name, "must be more than zero; %s", advice)
	}
	return limit
}

// typesThatTake is nil for an attribute that every step takes.
func typesThatTake(attribute string) []string {
	switch attribute {
	case "content":
		return []string{Bash, Python}
	case "playbook", "extra_vars", "tags", "args", "slices":
		return []string{Ansible}
	case "runner":
		return []string{Ansible, Bash, Python}
	case "command":
		return []string{Reboot}
	}
	return nil
}

// decodeCheck reads period and the thresholds from the check or, as in ivkcs, from
// its probes. The probes are tried together, so the shortest period and the
// highest thresholds apply.
func (s *Stage) decodeCheck(r reader) {
	s.Timeout = r.Limit("timeout", 5*time.Minute)
	probes := r.Blocks()
	if len(probes) == 0 {
		r.Fail(r.Node.DefRange(), "Empty check",
			"Give %s a port_health, http_health, script_health, kubernetes_health or flux_health block.", attr.Title(r.Node))
	}
	for _, block := range append(probes, r) {
		if period := block.Limit("period", 0); period > 0 && (s.Period == 0 || period < s.Period) {
			s.Period = period
		}
		s.FailureThreshold = max(s.FailureThreshold, block.Integer("failure_threshold", 0, 1, attr.NoLimit))
		s.SuccessThreshold = max(s.SuccessThreshold, block.Integer("success_threshold", 0, 1, attr.NoLimit))
	}
	s.Period = cmp.Or(s.Period, 30*time.Second)
	s.FailureThreshold = cmp.Or(s.FailureThreshold, 3)
	s.SuccessThreshold = cmp.Or(s.SuccessThreshold, 1)
}

// checkHostUse refuses `host` in a stage that does not run for each host.
func (s *Stage) checkHostUse(r reader) {
	switch options := r.Block("options"); {
	case !s.PerHost:
	case s.Type != Ansible && !r.Has("hosts"):
		r.Fail(firstReference("host", expressionsOf(r.Node.Body)...).SourceRange(), "No host here",
			"%s has no hosts, so it runs where Ansible does. Add hosts = \"PATTERN\" to run it on each of them.", attr.Title(r.Node))
	case s.Type == Ansible && options.Present():
		if reference := firstReference("host", expressionsOf(options.Node.Body)...); reference != nil {
			r.Fail(reference.SourceRange(), "No host here",
				"A playbook is started once for all its hosts. Give each its own values with host_vars in the inventory block.")
		}
	}
}

// evaluateAll evaluates every attribute of the stage, only to find problems and
// secrets.
func (s *Stage) evaluateAll(e *attr.Evaluation) {
	r := e.Block(s.node)
	if readPattern(r) == inventory.Removed && slices.Equal(s.On, []string{"after_remove"}) {
		r.Invalid("hosts", `names hosts that an after_remove step no longer has. Name those that stay, or use on = ["remove"]`)
	}
	r.Flag("when", true)
	r.Texts("watch")
	if s.IsCheck {
		s.readProbes(r)
	} else if s.Type != "" {
		s.readStep(r)
	}
}

// Rehearse finds what is wrong with the stage on this state, passing over what
// waits for a result, or for a host when that is nil. It lets a mistake in a
// late step stop a run before the first step.
//
// Deprecated: This is for muster's own use. The agent calls it before a run.
func (s *Stage) Rehearse(scope *Scope, host *inventory.Host) error {
	if run, known, err := s.When(scope, host); err != nil || !run || !known {
		return err
	}
	r := s.reader(scope, host)
	r.Eval.AllowUnknown = true
	s.evaluateAll(r.Eval)
	return errorOf(r, host)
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
	return scope.evaluation(s.dir, host, expressions...).Block(s.node)
}

// Pattern evaluates hosts. It is empty when that was left out.
func (s *Stage) Pattern(scope *Scope) (string, error) {
	r := s.reader(scope, nil, "hosts")
	return readPattern(r), errorOf(r, nil)
}

// readPattern takes a pattern, or a list of patterns or of hosts.
func readPattern(r reader) string {
	value := r.Value("hosts")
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
	patterns := r.TextsOf("hosts", value)
	pattern := strings.TrimSpace(strings.Join(patterns, ","))
	if patterns != nil && pattern == "" {
		// If this counted as left out, the step would run where Ansible does.
		r.Invalid("hosts", "is empty. Name some hosts, or use when to pass over this while there are none")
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
	r.Eval.AllowUnknown = true
	run = r.Flag("when", true)
	return run, r.Eval.Unknowns == 0, errorOf(r, host)
}
