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
// configuration alone, never from runs or hosts.
type Metrics struct {
	version string

	mu      sync.Mutex
	tallies map[tallyKey]tally
	// notifications counts the deliveries that succeeded, and those that did not.
	notifications map[bool]float64
}

// tallyKey groups events. Those of runs and sources have no stage.
type tallyKey struct {
	pipeline, workspace string
	kind                agent.EventKind
	stage, result       string
}

type tally struct{ count, seconds, missed float64 }

// NewMetrics starts every count at zero.
func NewMetrics(version string) *Metrics {
	return &Metrics{version: version, tallies: map[tallyKey]tally{}, notifications: map[bool]float64{}}
}

// Observe is for agent.Options.
func (m *Metrics) Observe(event agent.Event) {
	key := tallyKey{event.Pipeline, event.Workspace, event.Kind, event.Step, event.Result}
	switch event.Kind {
	case agent.RunEnded:
		key.result, event.Duration = event.Run.Result, event.Run.Ended.Sub(event.Run.Started)
	case agent.StepEnded:
		if event.Type == "check" {
			return // a step may have the same name
		}
	case agent.CheckRound, agent.SourceFailed:
	default:
		return
	}
	if key.result == agent.ResultUnknown {
		key.result = agent.ResultFailed
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	was := m.tallies[key]
	m.tallies[key] = tally{was.count + 1, was.seconds + event.Duration.Seconds(), was.missed + float64(event.Missed)}
}

// Notified counts a notification that was delivered, or given up on.
func (m *Metrics) Notified(delivered bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.notifications[delivered]++
}

func (m *Metrics) tally(key tallyKey) tally {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tallies[key]
}

func (m *Metrics) handler(service *agent.Service) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{m, service})
	// Scrapes need no token and read the journals, so few may run at once.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4, Timeout: longestWait})
}

// collector reports the pipelines that are served now, so a reload drops the series of those that went.
type collector struct {
	*Metrics
	service *agent.Service
}

// Describe sends nothing, which tells the registry that the series may change.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	process := series{out: out}
	process.with("version", c.version).gauge("muster_build_info", "Always 1; the label has the version.", 1)
	c.mu.Lock()
	delivered, failed := c.notifications[true], c.notifications[false]
	c.mu.Unlock()
	const help = "Notifications that were delivered, or given up on."
	process.with("result", "delivered").counter("muster_notifications_total", help, delivered)
	process.with("result", "failed").counter("muster_notifications_total", help, failed)

	for _, reconciler := range c.service.Reconcilers() {
		pipeline := process.with("pipeline", reconciler.Name()).with("workspace", reconciler.Workspace())
		status := statusOrFailure(reconciler)
		reportStatus(pipeline, status)
		c.reportRuns(pipeline, status)
		for _, stage := range reconciler.Pipeline().Stages {
			if stage.IsCheck {
				c.reportCheck(pipeline.with("check", stage.Name), status, stage.Name)
			} else {
				c.reportStep(pipeline.with("step", stage.Name), status, stage.Name)
			}
		}
	}
}
