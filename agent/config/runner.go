package config

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/provision/ansible"
	"github.com/muster/muster/provision/kube"
)

// mostSlices bounds the pods of one step, each of which muster keeps a connection to.
const mostSlices = 200

// Runner is a runner block.
type Runner struct {
	// Options has an absolute Kubeconfig, or none.
	kube.Options
	Image string
	Pod   kube.Overlay
	// Wait is how long a pod may take to start.
	Wait time.Duration
	// KeepFor is how long a pod keeps an outcome that no muster comes for.
	KeepFor time.Duration
}

func runnerSchema() schema {
	return schema{
		naming: named, repeats: true,
		attributes: seeing(seesState, "kubeconfig", "context", "namespace", "image", "pod", "wait", "keep_for"),
		hints: map[string]string{
			"slices":    "It belongs in a step.",
			"pod_spec":  `Did you mean "pod"?`,
			"resources": `Set them in pod, on the container "ansible".`,
		},
	}
}

// readRunners is nil when the file has no runner block.
func readRunners(file reader) (runners map[string]*Runner) {
	for _, r := range file.Blocks() {
		if r.Node.Type != "runner" {
			continue
		}
		if runners == nil {
			runners = map[string]*Runner{}
		}
		runners[r.Node.Labels[0]] = readRunner(r)
	}
	return runners
}

func readRunner(r reader) *Runner {
	for _, name := range []string{"namespace", "image", "pod"} {
		if secret.IsIn(r.Marked(name)) {
			r.Invalid(name, "would show a sensitive value to whoever can read the Job. Pass it in environment_variables, or wrap it in nonsensitive()")
			return &Runner{}
		}
	}
	runner := &Runner{
		Options: kube.Options{Kubeconfig: r.Path("kubeconfig"), Context: r.Text("context"), Namespace: r.Text("namespace")},
		Image:   strings.TrimSpace(r.Filled("image")),
		Wait:    r.DurationAtLeast("wait", 5*time.Minute, time.Second),
		KeepFor: r.DurationAtLeast("keep_for", time.Hour, 10*time.Second),
	}
	if runner.Namespace != "" && len(validation.IsDNS1123Label(runner.Namespace)) > 0 {
		r.Invalid("namespace", "must be a name of lower-case letters, digits and hyphens")
	}
	var err error
	if runner.Pod, err = kube.ParseOverlay(r.Text("pod")); err != nil {
		r.Invalid("pod", "%v", err)
	}
	return runner
}

// decodeRunner reads where a step runs, and refuses what cannot work in a pod.
func (s *Stage) decodeRunner(r reader) {
	s.Runner = r.Text("runner")
	s.Slices = r.Integer("slices", 1, 1, mostSlices)
	if s.Runner == "" {
		if s.Slices > 1 {
			r.Invalid("slices", "deals the hosts among pods, so it needs runner. To work on fewer hosts at a time, use batch")
		}
		return
	}
	s.ansibleIsLocal = false
	if s.Type != Ansible && r.Has("hosts") {
		r.Invalid("runner", "is for a script with no hosts: one that has hosts runs on them")
	}
	options := r.Block("options")
	for _, name := range []string{"user", "group"} {
		if options.Has(name) {
			options.Invalid(name, "needs sudo, which a runner's pod cannot use. Set securityContext in the runner's pod")
		}
	}
	if s.Slices == 1 {
		return
	}
	const noResult = "cannot go with slices, since each slice would have a result of its own"
	s.StoreResult = options.Flag("store_result", false)
	if s.StoreResult {
		options.Invalid("store_result", noResult)
	}
	if options.Has("structured_result_file") {
		options.Invalid("structured_result_file", noResult)
	}
}

// checkPlaybookInPod refuses a playbook that is on this machine, and that nothing sends.
func (s *Stage) checkPlaybookInPod(r reader, step *Step) {
	inImage := filepath.IsAbs(step.Playbook) || r.Block("options").Has("cwd") || ansible.IsCollectionPlaybook(step.Playbook)
	if s.Runner != "" && step.Playbook != "" && !r.Has("upload") && !inImage {
		r.Invalid("playbook", `would not be in the runner's pod. Send its folder with upload = "FOLDER", or give its absolute path in the image`)
	}
}

// checkOwnInventory refuses slices for hosts that muster does not know, and so cannot deal.
func (s *Stage) checkOwnInventory(r reader, step *Step) {
	if s.Slices > 1 && !r.Has("hosts") && ansiblecfg.NamesInventory(step.Args) {
		r.Invalid("slices", "deals only muster's hosts, and args names another inventory. Give its hosts a step with no slices, and this one hosts")
	}
}

// checkRunnerUse finds steps that name no runner block.
func (p *Pipeline) checkRunnerUse() (diags hcl.Diagnostics) {
	var names []string
	for _, block := range p.file.Blocks {
		if block.Type == "runner" {
			names = append(names, block.Labels[0])
		}
	}
	for _, stage := range p.Stages {
		if stage.Runner != "" && !slices.Contains(names, stage.Runner) {
			diags = append(diags, attr.Problem(stage.node.Body.Attributes["runner"].Expr.Range(), "Unknown runner",
				"No runner block is named %q. %s", stage.Runner, attr.Suggest(stage.Runner, names)))
		}
	}
	return diags
}
