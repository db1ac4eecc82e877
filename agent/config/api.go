package config

import (
	"errors"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/templates"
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

	// Timeout is how long a check is retried in a run, and Period how often the
	// daemon repeats it: the shortest period of its probes.
	Timeout, Period time.Duration
	// The thresholds are how many results in a row change a check's health.
	FailureThreshold, SuccessThreshold int
}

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
	// RebootCommand is empty for the default.
	RebootCommand string
	// Secrets are the sensitive texts that went into the step, to mask in logs.
	Secrets []string
}

// Access is the evaluated ssh, bastion, ansible and kubernetes blocks. Local
// paths are absolute. What was not set is zero.
type Access struct {
	SSH SSH
	// Bastion is nil when there is no bastion block.
	Bastion *Bastion
	Ansible AnsibleSetup
	// Kubernetes is nil when there is no kubernetes block.
	Kubernetes *Kubernetes
	// Clusters are all those in the inventory.
	Clusters []*inventory.Cluster
	// Secrets are the sensitive texts in all of them, to mask in logs.
	Secrets []string
}

// Login is who connects, and with which key.
type Login struct {
	User string
	Port int
	// Key is the text of a private key.
	Key                      []byte
	KeyFile, CertificateFile string
}

// SSH is the ssh block.
type SSH struct {
	Login
	KnownHosts string
	// Strict is host_keys = "strict".
	Strict bool
}

// Bastion is the bastion block.
type Bastion struct {
	// Login holds only what the block itself overrides.
	Login
	Mode    BastionMode
	Address string
	// Host is the inventory's host with that address, or nil.
	Host *inventory.Host
	// Dir is on the bastion; a relative one starts at the login's home.
	Dir             string
	CopyCredentials bool
}

// AnsibleSetup is the ansible block.
type AnsibleSetup struct {
	// Venv and Requirements are as written, since they may be on the bastion.
	Venv, Requirements            string
	VaultPassword, BecomePassword string
}

// Kubernetes is the kubernetes block.
type Kubernetes struct {
	// Cluster is the one that the block picks, or nil.
	Cluster *inventory.Cluster
	// Kubeconfig is a local file, or with Remote a file on the bastion.
	Kubeconfig, Context string
	Remote              bool
	// Private asks for the cluster's private endpoint; the default with a bastion.
	Private bool
	Token   string
}

// Scope is what expressions see. It is safe for concurrent use.
type Scope struct{}

// Results are the steps' last good results, by step name.
type Results map[string]StepResult

// StepResult is one step's last good result. Values are as in inventory.Vars.
type StepResult struct {
	Result, Structured any
	// Hosts holds the result on each host, by inventory name.
	Hosts map[string]StepResult
}

// Error is a mistake in a configuration.
type Error struct{ Diagnostics hcl.Diagnostics }

func (e *Error) Error() string { return e.Diagnostics.Error() }

var errUnfinished = errors.New("config: unfinished")

// Load reads a file, or each *.hcl in a folder. Every error is an *Error.
func Load(path string) ([]*Pipeline, error) { return nil, errUnfinished }

// Empty is the pipeline of someone who has no configuration.
func Empty(dir string) *Pipeline {
	r, _ := rules.Decode(nil, dir, templates.Env())
	return &Pipeline{Name: "muster", Dir: dir, Rules: r}
}

// NewScope makes a scope on inv. With nil results, step.* is unknown.
func NewScope(built *rules.Result, inv *inventory.Inventory, results Results) *Scope { return &Scope{} }

// Workspaces lists the workspaces to reconcile: [""] when the source decides.
func (p *Pipeline) Workspaces() []string { return []string{""} }

// Expressions lists every expression outside the inventory block that can see the state.
func (p *Pipeline) Expressions() []hcl.Expression { return nil }

// Step returns the step with that name, or nil.
func (p *Pipeline) Step(name string) *Stage { return nil }

// Check returns the check with that name, or nil. It may share its name with a step.
func (p *Pipeline) Check(name string) *Stage { return nil }

// In returns the pipeline as it is in a workspace.
func (p *Pipeline) In(workspace string) (*Pipeline, error) { return p, nil }

// Access evaluates the ssh, bastion, ansible and kubernetes blocks.
func (p *Pipeline) Access(*Scope) (*Access, error) { return nil, errUnfinished }

// NeedsApproval evaluates guard's approve.
func (p *Pipeline) NeedsApproval(*Scope) (bool, error) { return false, errUnfinished }

// Pattern evaluates hosts. It is empty when that was left out.
func (s *Stage) Pattern(*Scope) (string, error) { return "", errUnfinished }

// When evaluates the condition. It is not known while it waits for a result.
func (s *Stage) When(*Scope, *inventory.Host) (run, known bool, err error) {
	return false, false, errUnfinished
}

// Step evaluates a step for a host, which is nil when it runs on none.
func (s *Stage) Step(*Scope, *inventory.Host) (*Step, error) { return nil, errUnfinished }

// Probes evaluates a check for a host, which is nil when it runs on none.
func (s *Stage) Probes(*Scope, *inventory.Host) ([]check.Probe, error) { return nil, errUnfinished }

// Definition is the evaluated definition in a canonical form, for hashing. It holds secrets.
func (s *Stage) Definition(*Scope, *inventory.Host) ([]byte, error) { return nil, errUnfinished }

// Files lists the absolute local paths whose content is part of the step.
func (s *Stage) Files(*Scope) ([]string, error) { return nil, errUnfinished }
