package api

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/muster/muster/agent"
)

// Metrics counts what the pipelines do. Which series exist follows from the
// configuration alone, but for the one of each host that has drifted.
type Metrics struct {
	version string

	mu       sync.Mutex
	counters map[counterKey]counts
	// notifications counts the deliveries that succeeded, and those that did not.
	notifications map[bool]float64
}

// counterKey groups events. Those of runs and sources have no stage, unless the run has a cause.
type counterKey struct {
	pipeline, workspace string
	kind                agent.EventKind
	stage, result       string
	// cause is set for the second count of a single step's run.
	cause string
}

const (
	byHand     = "manual"
	bySchedule = "schedule"
)

// counts sums up the events of one counterKey.
type counts struct{ events, seconds, missedPeriods float64 }

func (c counts) plus(other counts) counts {
	return counts{c.events + other.events, c.seconds + other.seconds, c.missedPeriods + other.missedPeriods}
}

// NewMetrics starts every count at zero.
func NewMetrics(version string) *Metrics {
	return &Metrics{version: version, counters: map[counterKey]counts{}, notifications: map[bool]float64{}}
}

// Observe counts an event. It fits agent.Options.Observe.
func (m *Metrics) Observe(event agent.Event) {
	key := counterKey{pipeline: event.Pipeline, workspace: event.Workspace, kind: event.Kind, stage: event.Step, result: event.Result}
	switch event.Kind {
	case agent.RunEnded:
		key.result = event.Run.Result
		event.Duration = event.Run.Ended.Sub(event.Run.Started)
	case agent.StepEnded:
		if event.Type == "check" {
			// Checks are counted by their rounds, and a step may have the same name.
			return
		}
	case agent.CheckRound, agent.SourceFailed:
	default:
		return
	}
	if key.result == agent.ResultUnknown {
		key.result = agent.ResultFailed
	}
	m.count(key, event)
	switch {
	case event.Kind != agent.RunEnded || !event.Run.IsSingleStep():
		return
	case event.Run.IsManual():
		key.cause = byHand
	default:
		key.cause = bySchedule
		key.stage = event.Run.Steps[0].Name
	}
	m.count(key, event)
}

func (m *Metrics) count(key counterKey, event agent.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counters[key] = m.counters[key].plus(counts{1, event.Duration.Seconds(), float64(event.Missed)})
}

// Notified counts a notification that was delivered, or given up on.
func (m *Metrics) Notified(delivered bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.notifications[delivered]++
}

func (m *Metrics) notificationCount(delivered bool) float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.notifications[delivered]
}

func (m *Metrics) countsOf(key counterKey) counts {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.counters[key]
}

func (m *Metrics) handler(service *agent.Service) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{m, service})
	// Scrapes need no token and read the journals, so few may run at once.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4, Timeout: longestWait})
}

// collector reports the pipelines that are served now, so a reload drops the series of those that went.
type collector struct {
	metrics *Metrics
	service *agent.Service
}

// Describe sends nothing, which tells the registry that the series may change.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	process := series{out: out}
	process.with("version", c.metrics.version).gauge("muster_build_info", "Always 1; the label has the version.", 1)
	const help = "Notifications that were delivered, or given up on."
	process.with("result", "delivered").counter("muster_notifications_total", help, c.metrics.notificationCount(true))
	process.with("result", "failed").counter("muster_notifications_total", help, c.metrics.notificationCount(false))

	for _, reconciler := range c.service.Reconcilers() {
		pipeline := process.with("pipeline", reconciler.Name()).with("workspace", reconciler.Workspace())
		status := statusOrFailure(reconciler)
		reportStatus(pipeline, status)
		c.reportRuns(pipeline, status)
		reportDrift(pipeline, status.Drift)
		for _, schedule := range status.Schedules {
			c.reportSchedule(pipeline.with("step", schedule.Step), status, schedule)
		}
		for _, stage := range reconciler.Pipeline().Stages {
			if stage.IsCheck {
				c.reportCheck(pipeline.with("check", stage.Name), status, stage.Name)
			} else {
				c.reportStep(pipeline.with("step", stage.Name), status, stage.Name)
			}
		}
	}
}
