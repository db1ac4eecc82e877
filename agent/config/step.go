package config

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ansible"
)

// Step is an evaluated step. In the embedded Job, Interpreter and Script are
// set for bash and python. Dir is cwd as written, and empty when it was not:
// its default depends on where the step runs.
type Step struct {
	provision.Step
	Name, Type string

	// Playbook is as written: a relative path starts at cwd.
	Playbook  string
	ExtraVars inventory.Vars
	Tags      []string
	Args      []string
	// Upload is an absolute local folder, or empty.
	Upload string
	// Ignore is the patterns of what is not uploaded.
	Ignore []string
	// RebootCommand is empty for the default.
	RebootCommand string
	// Secrets are the sensitive texts that went into the step, to mask in logs.
	Secrets []string
}

// Step evaluates a step for a host, which is nil when it runs on none.
func (s *Stage) Step(scope *Scope, host *inventory.Host) (*Step, error) {
	r := s.reader(scope, host)
	step := s.readStep(r)
	if err := errorOf(r, host); err != nil {
		return nil, err
	}
	return step, nil
}

func (s *Stage) readStep(r reader) *Step {
	step := &Step{Name: s.Name, Type: s.Type, Upload: r.Path("upload"), Ignore: s.Ignore}
	options := r.Block("options")
	switch s.Type {
	case Ansible:
		step.Step = readOptions(options, 1, 2*time.Hour)
		step.Playbook = r.Filled("playbook")
		s.checkPlaybookInPod(r, step)
		step.ExtraVars = readExtraVars(r)
		step.Tags = readArguments(r, "tags")
		step.Args = readArguments(r, "args")
		s.checkOwnInventory(r, step)
		if err := ansible.CheckArgs(step.Args); err != nil {
			r.Invalid("args", "%v", err)
		}
	case Reboot:
		step.Step = readOptions(options, 1, 10*time.Minute)
		step.RebootCommand = r.Text("command")
	default:
		step.Step = readOptions(options, 3, time.Minute)
		step.Interpreter = s.Type
		step.Script = r.Filled("content")
	}
	step.StoreResult = s.StoreResult
	step.Sensitive = s.Sensitive
	step.Secrets = r.Eval.Secrets
	return step
}

// readOptions applies ivkcs's defaults, but for the two that depend on the type.
func readOptions(r reader, attempts int, timeout time.Duration) provision.Step {
	step := provision.Step{
		Job: provision.Job{
			Env:         readEnvironment(r),
			Dir:         r.Text("cwd"),
			User:        readAccount(r, "user"),
			Group:       readAccount(r, "group"),
			Timeout:     r.Limit("timeout", timeout),
			StopSignal:  readSignal(r),
			StopTimeout: r.Duration("stop_timeout", 5*time.Second),
		},
		Attempts:             r.Integer("attempts", attempts, 1, attr.NoLimit),
		AttemptPause:         r.Duration("attempt_pause", 5*time.Second),
		PauseBefore:          r.Duration("pause_before", 0),
		PauseAfter:           r.Duration("pause_after", 0),
		ExitCodes:            r.Integers("exit_codes", []int{0}, -1, 255),
		HaltCodes:            r.Integers("halt_codes", []int{125}, 0, 255),
		StructuredResultFile: r.Text("structured_result_file"),
	}
	// ivkcs writes its default as [0, -1], where -1 stands for failure.
	step.ExitCodes = slices.DeleteFunc(step.ExitCodes, func(code int) bool { return code == -1 })
	if len(step.ExitCodes) == 0 {
		r.Invalid("exit_codes", "must list at least one good code")
	}
	return step
}

func readAccount(r reader, name string) string {
	account := r.Text(name)
	if account != "" && !inventory.ValidUser(account) {
		r.Invalid(name, "must be a name of letters, digits and _ . - @ +")
	}
	return account
}

func readSignal(r reader) syscall.Signal {
	const want = `a signal's number or name, such as 15 or "SIGINT"`
	text, ok := r.Scalar("stop_signal", want)
	if !ok {
		return syscall.SIGTERM
	}
	if number, err := strconv.Atoi(text); err == nil && 1 <= number && number <= 64 {
		return syscall.Signal(number)
	}
	signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG"))
	if signal == 0 {
		r.Invalid("stop_signal", "must be %s", want)
	}
	return signal
}

// readEnvironment takes a map, or ivkcs's list of NAME=value.
func readEnvironment(r reader) map[string]string {
	const name = "environment_variables"
	var env map[string]string
	switch value := r.Value(name).(type) {
	case []any:
		env = map[string]string{}
		for i, item := range r.TextsOf(name, value) {
			key, text, found := strings.Cut(item, "=")
			if !found {
				r.Invalid(name, "must be a map, or a list of NAME=value, and item %d has no equals sign", i+1)
				return nil
			}
			env[key] = text
		}
	default:
		env = r.TextMapOf(name, value)
	}
	for key := range env {
		if !hclsyntax.ValidIdentifier(key) || inventory.GroupName(key) != key {
			r.Invalid(name, "takes names of letters, digits and underscores that do not start with a digit")
			break
		}
	}
	return env
}

func readExtraVars(r reader) inventory.Vars {
	value := r.Marked("extra_vars")
	whole, sensitive := value.(inventory.Secret)
	if sensitive {
		value = inventory.Reveal(whole)
	}
	vars, ok := value.(map[string]any)
	if !ok && value != nil {
		r.Invalid("extra_vars", `must be a map, as in { name = "value" }`)
	}
	if sensitive {
		for key, item := range vars {
			vars[key] = inventory.Secret{Value: item}
		}
	}
	return vars
}

// readArguments reads what ends up on a command line, for any user to see.
func readArguments(r reader, name string) []string {
	value := r.Marked(name)
	if secret.IsIn(value) {
		r.Invalid(name, "would show a sensitive value in the process list. Pass it in extra_vars, or wrap it in nonsensitive()")
		return nil
	}
	if line, ok := value.(string); ok && name == "args" && strings.ContainsAny(line, " \t") {
		r.Invalid(name, `must be a list with one argument in each item, as in ["--forks", "10"]`)
	}
	return r.TextsOf(name, value)
}
