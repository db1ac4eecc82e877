package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/test/lab"
)

const (
	soakHosts        = 50
	endpointsPerHost = 20
	checkPeriod      = 5 * time.Second
	changePeriod     = 3 * time.Second
	shortestSoak     = 30 * time.Second
)

const soakStep = `step "configure" {
  type    = "bash"
  hosts   = "muster_added:muster_updated"
  content = "true"
}

inventory {
  group "all" {
    host_vars = { release = lookup(host.tags, "Release", "") }
  }
}
`

const soakProbe = `  http_health {
    host = host.address
    port = %d
  }
`

// endpoints answer HTTP, and note how long each has had to wait for a request.
type endpoints struct {
	mu      sync.Mutex
	lastHit map[string]time.Time
	longest time.Duration
}

func (e *endpoints) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if last, counted := e.lastHit[r.Host]; counted {
		e.lastHit[r.Host] = time.Now()
		e.longest = max(e.longest, time.Since(last))
	}
}

func (e *endpoints) startCounting(addresses []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lastHit = map[string]time.Time{}
	for _, address := range addresses {
		e.lastHit[address] = time.Now()
	}
}

func (e *endpoints) longestWait() time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, last := range e.lastHit {
		e.longest = max(e.longest, time.Since(last))
	}
	return e.longest
}

func (b *bench) soakDaemon(ctx context.Context) error {
	changes := int(b.soak / changePeriod)
	b.heading("soak: 1,000 HTTP endpoints, 20 on each of 50 SSH hosts, checked every %s for %s, with %d state changes", checkPeriod, b.soak, changes)
	// The ports are below those that the system hands out.
	const firstPort = 21000
	config := soakStep + fmt.Sprintf("check \"web\" {\n  hosts = \"nodes\"\n  period = %q\n", checkPeriod)
	for i := range endpointsPerHost {
		config += fmt.Sprintf(soakProbe, firstPort+i)
	}
	// One more host comes and goes, and its endpoints are not counted.
	f, err := b.startFleet(soakHosts+1, config+"}\n")
	if err != nil {
		return err
	}
	defer f.Close()
	var web endpoints
	var addresses []string
	server := &http.Server{Handler: &web, ReadHeaderTimeout: time.Minute}
	defer server.Close()
	for _, node := range f.Nodes {
		for i := range endpointsPerHost {
			listener, err := node.Listen(net.JoinHostPort(node.Address, fmt.Sprint(firstPort+i)))
			if err != nil {
				return err
			}
			addresses = append(addresses, listener.Addr().String())
			go func() { _ = server.Serve(listener) }() // it ends when the server is closed
		}
	}

	state := f.State()
	if err := state.Write(f.where.Path("terraform.tfstate")); err != nil {
		return err
	}
	d, err := serve(ctx, f.where)
	if err != nil {
		return err
	}
	defer d.stop()
	if err := d.awaitRuns(ctx, 1); err != nil {
		return err
	}
	web.startCounting(addresses[:soakHosts*endpointsPerHost])
	samples, err := keepChanging(ctx, d, f, state, changes)
	if err != nil {
		return err
	}
	b.reportSoak(samples, web.longestWait())
	return nil
}

// keepChanging takes a sample before each change, and one at the end.
func keepChanging(ctx context.Context, d *daemon, f *fleet, state *lab.State, changes int) ([]metrics, error) {
	var samples []metrics
	all := state.Machines
	started := time.Now()
	for i := 0; ; i++ {
		sample, err := d.scrape()
		samples = append(samples, sample)
		if err != nil || i == changes {
			return samples, err
		}
		switch i % 4 {
		case 0:
			state.Machines = all[:len(all)-1]
		case 2:
			all[len(all)-1].ID = fmt.Sprint("i-spare", i)
			state.Machines = all
		default:
			all[1+i%soakHosts].Tags = map[string]string{"Release": fmt.Sprint(i)}
		}
		if err := state.Write(f.where.Path("terraform.tfstate")); err != nil {
			return nil, err
		}
		if err := sleep(ctx, time.Until(started.Add(time.Duration(i+1)*changePeriod))); err != nil {
			return nil, err
		}
	}
}

func (b *bench) reportSoak(samples []metrics, longestWait time.Duration) {
	growth := func(name string) float64 { return samples[len(samples)-1][name] - samples[0][name] }
	const runs, rounds = "muster_runs_total", "muster_check_rounds_total"
	b.row("runs", plain("%.0f passed", growth(runs+":passed")), atMost("%.0f failed", growth(runs+":failed"), 0))
	// The last round may still be under way.
	due := int(time.Duration(len(samples)-1)*changePeriod/checkPeriod) - 1
	b.row("rounds of the check", atLeast("%.0f passed", growth(rounds+":passed"), float64(due)), atMost("%.0f failed", growth(rounds+":failed"), 0),
		atMost("%.0f periods missed", growth("muster_check_missed_periods_total"), 0))
	b.row("longest that an endpoint waited", atMost("%.1f s", longestWait.Seconds(), 2*checkPeriod.Seconds()))
	b.row("processor", plain("%.0f%% of a core", 100*growth("process_cpu_seconds_total")/b.soak.Seconds()))

	// A run has connections of its own, so levels are taken between runs. The first fifth is warm-up.
	samples = slices.DeleteFunc(samples, func(m metrics) bool { return m["muster_pipeline_phase:running"] > 0 })
	fifth := len(samples) / 5
	if fifth == 0 {
		b.row("samples between runs", atLeast("%.0f", float64(len(samples)), 5))
		return
	}
	level := func(samples []metrics, name string) float64 {
		var values []float64
		for _, sample := range samples {
			values = append(values, sample[name])
		}
		return median(values)
	}
	for _, resource := range []struct {
		name, metric string
		unit         float64
	}{{"memory, MB", "process_resident_memory_bytes", megabyte}, {"goroutines", "go_goroutines", 1}, {"descriptors", "process_open_fds", 1}} {
		early := level(samples[fifth:2*fifth], resource.metric)
		late := level(samples[len(samples)-fifth:], resource.metric)
		b.row(resource.name, plain("%.0f early, %.0f late", early/resource.unit, late/resource.unit), atMost("%.2f times", late/early, 1.1))
	}
}
