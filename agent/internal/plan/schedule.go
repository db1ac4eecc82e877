package plan

import "slices"

// Stage is what scheduling needs to know of a configured step or check.
type Stage struct {
	Name string
	// Type is the step's type, or CheckType.
	Type string
	On   []string
}

func (s Stage) queue(work Work) *RunStep {
	work.Step = s.Name
	return &RunStep{Work: work, Type: s.Type, Result: Queued}
}

// Schedule turns a plan into a run: the remove pass, then the other steps and
// the checks. The stages are in file order.
func Schedule(plan *Plan, stages []Stage) *Run {
	run := &Run{Kind: ChangeRun, Events: plan.Events, Digest: plan.Digest, HostsDigest: plan.HostsDigest, Drained: plan.Drained}
	removePass := map[string]Work{}
	secondPass := map[string]Work{}
	for _, work := range plan.Work {
		if work.Is(Remove) {
			removePass[work.Step] = work
		} else {
			secondPass[work.Step] = work
		}
	}
	for _, stage := range stages {
		if work, due := removePass[stage.Name]; due && stage.Type != CheckType {
			run.Steps = append(run.Steps, stage.queue(work))
		}
	}
	for _, stage := range stages {
		if stage.Type == CheckType {
			run.Steps = append(run.Steps, stage.queue(plan.Checked))
		} else if work, due := secondPass[stage.Name]; due {
			run.Steps = append(run.Steps, stage.queue(work))
		}
	}
	return run
}

// ScheduleDrain gives the run of the drain steps for some hosts.
func ScheduleDrain(plan *Plan, stages []Stage, hosts []string) *Run {
	work := Work{Events: []string{Drain}, Removed: hosts}
	return &Run{Kind: DrainRun, Events: work.Events, Drained: plan.Drained, Steps: stepsOn(stages, work)}
}

// ScheduleRepair gives the run of the unhealthy steps, which the failing checks gate.
func ScheduleRepair(plan *Plan, stages []Stage, checks, hosts []string) *Run {
	work := Work{Events: []string{Unhealthy}}
	run := &Run{Kind: RepairRun, Events: work.Events, Drained: plan.Drained, Unhealthy: hosts, Steps: stepsOn(stages, work)}
	for _, name := range checks {
		run.Steps = append(run.Steps, Stage{Name: name, Type: CheckType}.queue(Work{}))
	}
	return run
}

// ScheduleChecks gives the checks alone.
func ScheduleChecks(plan *Plan, stages []Stage) *Run {
	run := &Run{Drained: plan.Drained}
	for _, stage := range stages {
		if stage.Type == CheckType {
			run.Steps = append(run.Steps, stage.queue(Work{}))
		}
	}
	return run
}

func stepsOn(stages []Stage, work Work) []*RunStep {
	var steps []*RunStep
	for _, stage := range stages {
		if slices.ContainsFunc(stage.On, work.Is) {
			steps = append(steps, stage.queue(work))
		}
	}
	return steps
}
