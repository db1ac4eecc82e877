package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/test/lab"
)

const idlePipelines = 100

const idleConfig = `source "infra" {
  from = "%s.tfstate"
}

step "configure" {
  type    = "bash"
  content = "true"
}
`

// daemon is `muster serve`, seen through its metrics.
type daemon struct {
	process *lab.Process
	url     string
	client  http.Client
}

func serve(ctx context.Context, where *lab.Muster, args ...string) (*daemon, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := free.Addr().String()
	free.Close()
	d := &daemon{url: "http://" + address + "/metrics", client: http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{}}}
	d.process, err = where.Start(append([]string{"serve", "--listen", address}, args...)...)
	if err != nil {
		return nil, err
	}
	if err := d.awaitRuns(ctx, 0); err != nil {
		d.stop()
		return nil, err
	}
	return d, nil
}

func (d *daemon) stop() { d.process.Stop(syscall.SIGTERM) }

func (d *daemon) explain(err error) error {
	return fmt.Errorf("%w; the daemon's log ends:\n%s", err, tail(d.process.Output()))
}

// metrics has each name's sum over all labels, and as NAME:VALUE its sum for one result or phase.
type metrics map[string]float64

func (m metrics) megabytes() float64 { return m["process_resident_memory_bytes"] / megabyte }

func (d *daemon) scrape() (metrics, error) {
	response, err := d.client.Get(d.url)
	if err != nil {
		return nil, d.explain(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, d.explain(fmt.Errorf("%s: %s", d.url, response.Status))
	}
	m := metrics{}
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		line := lines.Text()
		value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
		if err != nil || strings.HasPrefix(line, "#") {
			continue
		}
		name := line[:strings.IndexAny(line, "{ ")]
		m[name] += value
		for _, label := range []string{`result="`, `phase="`} {
			if _, rest, found := strings.Cut(line, label); found {
				text, _, _ := strings.Cut(rest, `"`)
				m[name+":"+text] += value
			}
		}
	}
	if m.megabytes() == 0 {
		return nil, fmt.Errorf("%s does not give the process's memory on this system", d.url)
	}
	return m, lines.Err()
}

func (d *daemon) awaitRuns(ctx context.Context, passed int) error {
	err := await(ctx, fmt.Sprintf("a daemon with %d runs passed", passed), func() bool {
		m, err := d.scrape()
		return err == nil && m["muster_runs_total:passed"] >= float64(passed)
	})
	if err != nil {
		return d.explain(err)
	}
	return nil
}

func (b *bench) idleDaemon(ctx context.Context) error {
	b.heading("idle: 100 pipelines of 10 hosts, for %s after their first runs", b.idle)
	files := map[string]string{}
	for i := range idlePipelines {
		// The step runs here, so these hosts are never dialled.
		state := lab.State{Serial: 1}
		for n := range 10 {
			state.Machines = append(state.Machines, lab.Machine{Name: fmt.Sprint("node", n), Role: "node", Address: fmt.Sprintf("127.9.%d.%d", i, n+1)})
		}
		name := fmt.Sprint("pipeline", i)
		files[name+".hcl"] = fmt.Sprintf(idleConfig, name)
		files[name+".tfstate"] = string(state.JSON())
	}
	where, err := b.project(files)
	if err != nil {
		return err
	}
	d, err := serve(ctx, where, "-c", ".")
	if err != nil {
		return err
	}
	defer d.stop()
	if err := d.awaitRuns(ctx, idlePipelines); err != nil {
		return err
	}
	if err := sleep(ctx, 2*time.Second); err != nil {
		return err
	}
	before, err := d.scrape()
	if err != nil {
		return err
	}
	if err := sleep(ctx, b.idle); err != nil {
		return err
	}
	after, err := d.scrape()
	if err != nil {
		return err
	}
	const cpu = "process_cpu_seconds_total"
	b.row("muster serve", atMost("%.2f%% of a core", 100*(after[cpu]-before[cpu])/b.idle.Seconds(), 1), atMost("%.0f MB", after.megabytes(), 100))
	return nil
}
