package api

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster/muster/agent"
)

// series writes samples under the labels gathered so far.
type series struct {
	out            chan<- prometheus.Metric
	labels, values []string
}

func (s series) with(label, text string) series {
	// A file's name need not be UTF-8, and a label must.
	text = strings.ToValidUTF8(text, "?")
	return series{s.out, append(slices.Clip(s.labels), label), append(slices.Clip(s.values), text)}
}

func (s series) gauge(name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, s.labels, nil), prometheus.GaugeValue, value, s.values...)
}

func (s series) counter(name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, s.labels, nil), prometheus.CounterValue, value, s.values...)
}

func (s series) durations(name, help string, total counts) {
	s.out <- prometheus.MustNewConstSummary(prometheus.NewDesc(name, help, s.labels, nil), uint64(total.events), total.seconds, nil, s.values...)
}

// byResult writes a counter for each result, and returns their sum.
func (c collector) byResult(s series, name, help string, key counterKey, results ...string) (total counts) {
	for _, result := range results {
		key.result = result
		part := c.metrics.countsOf(key)
		s.with("result", result).counter(name, help, part.events)
		total = total.plus(part)
	}
	return total
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func reportStatus(s series, status *agent.Status) {
	for _, phase := range []string{agent.PhaseIdle, agent.PhaseWaiting, agent.PhaseRunning, agent.PhaseFailed, agent.PhaseHeld, agent.PhasePaused} {
		s.with("phase", phase).gauge("muster_pipeline_phase", "1 for the phase that the pipeline is in.", oneIf(status.Phase == phase))
	}
	var hosts, applied, started float64
	if status.Applied != nil {
		hosts = float64(status.Applied.Hosts)
		applied = float64(status.Applied.Time.Unix())
	}
	if status.LastRun != nil {
		started = float64(status.LastRun.Started.Unix())
	}
	s.gauge("muster_applied_hosts", "Hosts that are applied.", hosts)
	s.gauge("muster_pending_hosts", "Hosts that were tolerated and wait to be tried again.", float64(len(status.Pending)))
	s.gauge("muster_skipped_hosts", "Hosts that are stopped, drained or skipped.", float64(len(status.Skipped)))
	s.gauge("muster_applied_timestamp_seconds", "When a state was last carried out in full; 0 for never.", applied)
	s.gauge("muster_last_run_start_timestamp_seconds", "When the latest run started; 0 for never.", started)
	forWindow := status.Phase == agent.PhaseWaiting && status.Held != nil
	s.gauge("muster_waiting_for_window", "1 while a change waits for the window.", oneIf(forWindow))
}

// timestamp is 0 for the zero time.
func timestamp(moment time.Time) float64 { return float64(max(0, moment.Unix())) }

// reportDrift writes nothing for a pipeline with no drift block.
func reportDrift(s series, drift *agent.Drift) {
	if drift == nil {
		return
	}
	hosts := map[string]bool{}
	for _, drifted := range drift.Hosts {
		hosts[drifted.Host] = true
		s.with("host", drifted.Host).with("step", drifted.Step).
			gauge("muster_drifted_tasks", "Tasks of the step that would change a host that has drifted.", float64(len(drifted.Tasks)))
	}
	s.gauge("muster_drifted_hosts", "Hosts that have drifted.", float64(len(hosts)))
	s.gauge("muster_drift_look_failures", "Hosts and whole steps on which the last look for drift failed.", float64(len(drift.Unchecked)))
	s.gauge("muster_drift_last_look_timestamp_seconds", "When drift was last looked for; 0 for never.", timestamp(drift.Checked))
	s.gauge("muster_drift_next_look_timestamp_seconds", "When the next look for drift is due.", timestamp(drift.Next))
}

func (c collector) reportSchedule(s series, status *agent.Status, schedule agent.Schedule) {
	s.gauge("muster_schedule_next_timestamp_seconds", "When the step is next due; in the past while it waits.", timestamp(schedule.Next))
	failed := schedule.LastResult == agent.ResultFailed || schedule.LastResult == agent.ResultUnknown
	s.gauge("muster_schedule_failing", "1 if the schedule's latest run has failed.", oneIf(failed))
	key := counterKey{pipeline: status.Name, workspace: status.Workspace, kind: agent.RunEnded, stage: schedule.Step, cause: bySchedule}
	c.runsByResult(s, "muster_scheduled_runs_total", "Runs that the schedule started and that have ended.", key)
}

func (c collector) runsByResult(s series, name, help string, key counterKey) counts {
	return c.byResult(s, name, help, key, agent.ResultPassed, agent.ResultFailed, agent.ResultCancelled)
}

func (c collector) reportRuns(s series, status *agent.Status) {
	key := counterKey{pipeline: status.Name, workspace: status.Workspace, kind: agent.RunEnded}
	runs := c.runsByResult(s, "muster_runs_total", "Runs that have ended.", key)
	s.durations("muster_run_duration_seconds", "How long runs took.", runs)
	manual := key
	manual.cause = byHand
	c.runsByResult(s, "muster_manual_runs_total", "Runs of one step that were asked for and have ended.", manual)
	key.kind = agent.SourceFailed
	s.counter("muster_source_failures_total", "Times that the state became unreadable, or did so for a new reason.", c.metrics.countsOf(key).events)
}

func (c collector) reportStep(s series, status *agent.Status, name string) {
	key := counterKey{pipeline: status.Name, workspace: status.Workspace, kind: agent.StepEnded, stage: name}
	steps := c.byResult(s, "muster_steps_total", "Steps that have passed or failed.", key, agent.ResultPassed, agent.ResultFailed)
	s.durations("muster_step_duration_seconds", "How long steps took, on all their hosts.", steps)
}

func (c collector) reportCheck(s series, status *agent.Status, name string) {
	failing := false
	hosts := 0
	for _, check := range status.Checks {
		if check.Name == name {
			failing = !check.Healthy
			hosts = len(check.Failing)
		}
	}
	s.gauge("muster_check_failing", "1 while the check's verdict is unhealthy.", oneIf(failing))
	s.gauge("muster_check_failing_hosts", "Hosts on which the check fails.", float64(hosts))
	key := counterKey{pipeline: status.Name, workspace: status.Workspace, kind: agent.CheckRound, stage: name}
	rounds := c.byResult(s, "muster_check_rounds_total", "Rounds of a check between runs.", key, agent.ResultPassed, agent.ResultFailed)
	s.durations("muster_check_duration_seconds", "How long those rounds took.", rounds)
	s.counter("muster_check_missed_periods_total", "Periods that went by while a round was still probing.", rounds.missedPeriods)
}
