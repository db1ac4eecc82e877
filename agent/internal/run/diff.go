package run

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/ansible"
)

// InCheckMode gives the pipeline with every playbook on all its hosts at once. Nothing
// changes in check mode, so no batch needs a gate.
func InCheckMode(pipeline *config.Pipeline) *config.Pipeline {
	for _, stage := range pipeline.Stages {
		if stage.Type == config.Ansible {
			whole := *stage
			whole.Batch = config.Amount{}
			whole.MaxUnavailable = config.Amount{}
			whole.Tolerate = config.Amount{}
			whole.Gate = nil
			pipeline = pipeline.WithStep(&whole)
		}
	}
	return pipeline
}

// Diff runs the playbooks of a DiffRun in check mode, and goes on after one that fails.
// The options' pipeline is from InCheckMode. Nothing is recorded.
func Diff(ctx context.Context, options Options, run *plan.Run, record *plan.Record) ([]plan.StepDiff, error) {
	observe := options.Observe
	// Whoever counts steps must not take these for ones that have run.
	options.Observe = func(event progress.Event) {
		switch event.Kind {
		case progress.Warning:
			observe(event)
		case progress.StepStarted:
			observe.Notice("trying step " + event.Step + " in check mode on " + plan.Summarise(event.Hosts))
		}
	}
	r := newUnrecordedRunner(ctx, options, run, record, inRun)
	r.forecasts = map[int]ansible.Forecast{}
	defer r.sharedLook.close()

	var diffs []plan.StepDiff
	for i, step := range run.Steps {
		output := &lastLines{}
		r.recorder.log = output
		failed := r.takeStep(ctx, i)
		if ctx.Err() != nil {
			break
		}
		diffs = append(diffs, r.diffOf(step, r.forecasts[i], failed, output))
	}
	tidy, stop := tidying(ctx)
	defer stop()
	// There is no copy to write, so this only releases.
	_ = r.releases.pushAndRelease(tidy)
	r.releases.wait()
	if err := options.Hosts.Finish(tidy, false); err != nil {
		observe.Warn("the diff's files could not be removed: " + err.Error())
	}
	return diffs, context.Cause(ctx)
}

func (r *runner) diffOf(step *plan.RunStep, found ansible.Forecast, failed *failure, output *lastLines) plan.StepDiff {
	diff := plan.StepDiff{Name: step.Name(), Changes: found.Changes, Unjudged: found.Unjudged, Ran: found.Ran}
	if r.options.Pipeline.Step(step.Name()).Sensitive {
		withholdNotes(diff.Changes)
	}
	onlyHostsFailed := step.HasTask(plan.Failed)
	for _, task := range step.Tasks {
		diff.Judged = append(diff.Judged, task.PassedHosts...)
		for _, host := range slices.SortedFunc(maps.Keys(task.FailedHosts), inventory.NaturalCompare) {
			diff.Failed = append(diff.Failed, plan.Note{Host: host, Reason: task.FailedHosts[host]})
		}
		onlyHostsFailed = onlyHostsFailed && (task.Tolerable || task.Result == plan.Passed || task.Result == plan.Skipped)
	}
	slices.SortFunc(diff.Judged, inventory.NaturalCompare)
	switch {
	case failed != nil && !onlyHostsFailed:
		diff.Problem = r.options.Secrets.All.Hide(failed.message)
		if len(diff.Failed) == 0 {
			diff.Problem += output.text()
		}
	case failed == nil && !step.HasTask(plan.Passed):
		diff.Skipped = step.Message
	}
	return diff
}

// askForDiff turns a task into its preview.
func (s *stepRun) askForDiff(job *steps.Task) {
	job.Compare = s.runner.options.Secrets.All.Diff
	if job.Step.Sensitive {
		job.Compare = withholdDiff
	}
	job.Step.Attempts = 1
	job.Step.PauseBefore = 0
	job.Step.PauseAfter = 0
	// A failure that a run would excuse still leaves a host unjudged.
	job.Step.ExitCodes = []int{0}
	job.Step.StoreResult = false
	job.Step.StructuredResultFile = ""
}

func withholdDiff(before, after string) string {
	if before == after {
		return ""
	}
	return inventory.Masked + "\n"
}

// withholdNotes is needed since a module may put the text that it compared in a note.
func withholdNotes(changes []ansible.TaskForecast) {
	for _, change := range changes {
		for i, file := range change.Files {
			if file.Note != "" {
				change.Files[i].Note = inventory.Masked
			}
		}
	}
}

// lastLines is a log that keeps enough to say why Ansible stopped.
type lastLines struct {
	discard
	mu    sync.Mutex
	lines []string
}

func (l *lastLines) Append(origin journal.Origin, lines ...string) error {
	const kept = 20
	l.mu.Lock()
	defer l.mu.Unlock()
	if origin.Stream != "" {
		l.lines = append(l.lines, lines...)
		l.lines = l.lines[max(0, len(l.lines)-kept):]
	}
	return nil
}

func (l *lastLines) text() string {
	if len(l.lines) == 0 {
		return ""
	}
	return "\n" + strings.TrimSpace(strings.Join(l.lines, "\n"))
}
