package api

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

const operated = `
source "infra" { from = "terraform.tfstate" }
inventory {
  group "all" { vars = { password = output.named } }
}
guard { approve = true }
step "work" {
  type    = "bash"
  content = <<-EOT
    printf 'using %s \033[31m\n' "$PASSWORD"
    [ -e HERE/mended ] || { echo "refused $PASSWORD" >&2; exit 1; }
    for _ in $(seq 1200); do [ -e HERE/go-on ] && break; sleep 0.1; done
    echo finished
  EOT
  options {
    attempts              = 1
    environment_variables = { PASSWORD = output.named }
  }
}
check "fine" {
  script_health { script = "true" }
}
`

func TestAPipelineIsOperatedThroughTheAPI(t *testing.T) {
	lab.Slow(t, "needs bash")
	t.Parallel()
	d := startDaemon(t, operated)
	hold := d.await("", agent.PhaseHeld, "").Held
	seriesBefore := seriesOf(d.expect(200, "GET /metrics", ""))
	if brief := d.expect(200, "GET /api/v1/pipelines?brief=true", ""); len(hold.Changes) != 2 || strings.Contains(brief, "changes") {
		t.Errorf("only the brief list should leave out the changes: %+v, %s", hold, brief)
	}

	d.expect(409, "POST "+pipelinePath+"/approve", `{"id": "stale"}`)
	d.expect(400, "POST "+pipelinePath+"/approve", `{"hold": "misspelt"}`)
	d.expect(409, "POST "+pipelinePath+"/cancel", "")
	d.expect(404, "GET "+pipelinePath+"/runs/latest", "")
	d.await("", agent.PhaseHeld, "")
	d.expect(200, "POST "+pipelinePath+"/approve", fmt.Sprintf(`{"id": %q}`, hold.ID))
	d.await("", agent.PhaseFailed, "1")

	d.write("mended", "")
	lab.Contains(t, d.expect(200, "POST "+pipelinePath+"/pause", ""), `"phase":"paused"`)
	d.expect(409, "POST "+pipelinePath+"/retry", "")
	d.expect(200, "POST "+pipelinePath+"/resume", "")
	d.expect(202, "POST "+pipelinePath+"/retry", "")
	d.await("", agent.PhaseRunning, "2")
	d.expect(409, "POST "+pipelinePath+"/cancel?run=1", "")
	if code := d.send("POST "+pipelinePath+"/cancel?run=2", "", "Authorization", "Bearer "+d.token).code; code/100 != 2 {
		t.Fatalf("cancel: status %d", code)
	}
	if result := d.await("", agent.PhaseFailed, "2").LastRun.Result; result != agent.ResultCancelled {
		t.Errorf("the cancelled run is %s", result)
	}

	d.expect(202, "POST "+pipelinePath+"/retry", "")
	d.await("", agent.PhaseRunning, "3")
	var followed []string
	for page := (logPage{}); !page.Done; {
		page = get[logPage](d, fmt.Sprintf("%s/runs/3/log?step=work&wait=1h&offset=%d", pipelinePath, page.Next))
		for _, line := range page.Lines {
			if !line.Note {
				followed = append(followed, line.Text)
				d.write("go-on", "")
			}
		}
	}
	if want := []string{"using (sensitive) \x1b[31m", "finished"}; !slices.Equal(followed, want) {
		t.Errorf("followed %q, want %q", followed, want)
	}
	d.await("", agent.PhaseIdle, "3")
	d.expect(409, "POST "+pipelinePath+"/retry", "")
	lab.Contains(t, d.expect(202, "POST "+pipelinePath+"/reconcile", ""), `["default"]`)

	checkReading(t, d)
	checkMetrics(t, d, seriesBefore)
}

func checkReading(t *testing.T, d *daemon) {
	for path, want := range map[string]string{
		"/hosts":                       `"roles":["nodes"]`,
		"/runs":                        `"result":"cancelled"`,
		"/runs/latest":                 `"id":"3"`,
		"/runs/1":                      `"result":"failed"`,
		"/runs/1/log":                  "refused (sensitive)",
		"/runs/1/log?format=text":      `using (sensitive) \x1b[31m`,
		"/runs/1/log?host=nobody":      `"lines":[]`,
		"/inventory":                   "named-secret-value",
		"/inventory?format=yaml":       `"ansible_host": "127.0.0.11"`,
		"/inventory?format=json":       `"_meta"`,
		"/inventory?format=ssh-config": "Host m1",
		"/inventory?workspace=default": "[masters]",
	} {
		lab.Contains(t, d.expect(200, "GET "+pipelinePath+path, ""), want)
	}
	for path, code := range map[string]int{
		"/inventory?format=kubeconfig": 400, "/inventory?format=xml": 400, "/runs/1/log?offset=-1": 400, "/runs/1/log?wait=soon": 400,
		"/runs/9": 404, "/runs/..%2Fruns%2F1/log": 404, "?workspace=pro": 404, "-not": 404,
	} {
		d.expect(code, "GET "+pipelinePath+path, "")
	}
	lab.Contains(t, d.expect(200, "GET /api/v1/openapi.yaml", ""), "openapi: 3")
}

func seriesOf(metrics string) (series []string) {
	for line := range strings.Lines(metrics) {
		if !strings.HasPrefix(line, "#") {
			series = append(series, line[:strings.LastIndexByte(line, ' ')])
		}
	}
	return series
}

func checkMetrics(t *testing.T, d *daemon, seriesBefore []string) {
	metrics := d.expect(200, "GET /metrics", "")
	lab.Contains(t, metrics, `muster_build_info{version="1.2.3"} 1`,
		`muster_pipeline_phase{phase="idle",pipeline="web",workspace="default"} 1`,
		`muster_applied_hosts{pipeline="web",workspace="default"} 2`,
		`muster_runs_total{pipeline="web",result="passed",workspace="default"} 1`,
		`muster_runs_total{pipeline="web",result="failed",workspace="default"} 1`,
		`muster_runs_total{pipeline="web",result="cancelled",workspace="default"} 1`,
		`muster_steps_total{pipeline="web",result="failed",step="work",workspace="default"} 1`)
	if after := seriesOf(metrics); !slices.Equal(after, seriesBefore) {
		t.Errorf("runs changed the series from\n%q\nto\n%q", seriesBefore, after)
	}
	checkMetricsAreDescribed(t, metrics)
}

const alertRules = "docs/examples/prometheus/alerts.yml"

var metricName = regexp.MustCompile(`\bmuster_[a-z_]+`)

func checkMetricsAreDescribed(t *testing.T, metrics string) {
	rules := filepath.Join(lab.Root(), alertRules)
	for _, args := range [][]string{{"check", "metrics"}, {"check", "rules", rules}} {
		promtool := exec.Command(lab.Program(t, "promtool"), args...)
		promtool.Stdin = strings.NewReader(metrics)
		if output, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
	manual, err := os.ReadFile(filepath.Join(lab.Root(), "docs/api.md"))
	lab.Must(t, err)
	for _, family := range regexp.MustCompile(`# TYPE (muster_\w+)`).FindAllStringSubmatch(metrics, -1) {
		if !strings.Contains(string(manual), "`"+family[1]+"`") {
			t.Errorf("docs/api.md lacks %s", family[1])
		}
	}
}
