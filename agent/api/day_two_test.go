package api

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/test/lab"
)

const errands = `
source "infra" { from = "terraform.tfstate" }
step "greet" {
  on      = ["manual"]
  type    = "bash"
  content = <<-EOT
    echo "hello $WHO" >> HERE/greeted
    for _ in $(seq 1200); do [ -e HERE/go-on ] && break; sleep 0.1; done
  EOT
}
`

func allowExec(options *Options) { options.AllowExec = true }

func post[T any](d *daemon, code int, route, body string) (value T) {
	d.t.Helper()
	lab.Must(d.t, json.Unmarshal([]byte(d.expect(code, "POST "+pipelinePath+route, body)), &value))
	return value
}

// awaitSetUp waits for the first state to be applied, and returns the latest run's ID.
func (d *daemon) awaitSetUp() (run string) {
	d.t.Helper()
	lab.Eventually(d.t, "the first state", func() bool {
		status := get[agent.Status](d, pipelinePath)
		if status.LastRun != nil {
			run = status.LastRun.ID
		}
		return status.Applied != nil && status.Phase == agent.PhaseIdle
	})
	return run
}

func TestAMistakenRequestStartsNothing(t *testing.T) {
	lab.Slow(t, "needs bash")
	t.Parallel()
	d := startDaemon(t, errands)
	before := d.awaitSetUp()
	d.write("site.yml", "- hosts: localhost\n")
	for _, request := range []struct {
		route, body string
		code        int
		says        string
	}{
		{"/run", ``, 400, "name the step"},
		{"/run", `{"step": "greet", "limits": "n1"}`, 400, "unknown field"},
		{"/run", `{"step": "greet", "limit": ""}`, 400, "limit is empty"},
		{"/run", `{"step": "greet", "limit": " "}`, 400, "limit is empty"},
		{"/run", `{"step": "greet", "limit": null}`, 400, "limit is empty"},
		{"/run", `{"step": "greet", "limit": []}`, 400, "one string"},
		{"/run", `{"step": "greet", "limit": "n1", "limit": "all"}`, 400, "twice"},
		{"/run", `{"step": "greet"} {"limit": "n1"}`, 400, "more follows"},
		{"/run?limit=n1", `{"step": "greet"}`, 400, "only workspace"},
		{"/run", `{"step": "greet", "tags": []}`, 400, "one name or more"},
		{"/run", `{"step": "greet", "tags": ["nginx"]}`, 400, "tags are for playbooks"},
		{"/run", `{"step": "greet", "limit": "n9"}`, 404, "no host or group"},
		{"/run", `{"step": "gret"}`, 404, "greet"},
		{"/run", `{"step": "` + filepath.Join(d.dir, "site.yml") + `"}`, 404, "no step"},
		{"/run", `{"step": "greet", "vars": {"WHO": "you"}}`, 403, "--allow-exec"},
		{"/exec", `{"pattern": "all", "command": ["true"]}`, 403, "--allow-exec"},
		{"/diff", `{"limit": ""}`, 400, "limit is empty"},
		{"/diff", `{"steps": ["greet"]}`, 400, "only a playbook"},
		{"/diff", ``, 409, "no playbook"},
		{"/pause", `{"until": ""}`, 400, "until must be"},
		{"/pause", `{"until": "-1h"}`, 400, "past"},
		{"/pause", `{"for": "1h"}`, 400, "unknown field"},
		{"/retry", `{"skips": ["greet"]}`, 400, "unknown field"},
	} {
		lab.Contains(t, d.expect(request.code, "POST "+pipelinePath+request.route, request.body), request.says)
	}
	d.await("", agent.PhaseIdle, before)
	d.expect(404, "GET "+pipelinePath+"/hosts/n9/history", "")
}

func TestARunOutlivesItsRequestAndTheService(t *testing.T) {
	lab.Slow(t, "needs bash")
	t.Parallel()
	d := startDaemon(t, errands, allowExec)
	t.Cleanup(func() { d.write("go-on", "") })
	d.awaitSetUp()
	pause := post[agent.Status](d, 200, "/pause", `{"until": "2h", "reason": "database move"}`).Pause
	if pause == nil || pause.Reason != "database move" || time.Until(pause.Until).Round(time.Hour) != 2*time.Hour {
		t.Errorf("the pause is %+v", pause)
	}

	run := post[agent.Run](d, 202, "/run", `{"step": "greet", "vars": {"WHO": "you"}}`)
	greeted := func() string {
		content, _ := os.ReadFile(filepath.Join(d.dir, "greeted"))
		return string(content)
	}
	lab.Eventually(t, "the step", func() bool { return greeted() != "" })
	lab.Contains(t, d.expect(409, "POST "+pipelinePath+"/run", `{"step": "greet"}`), "run "+run.ID+" is under way")
	d.expect(409, "POST "+pipelinePath+"/diff", "")
	d.stop()

	pipelines, err := config.Load(filepath.Join(d.dir, "web.hcl"))
	lab.Must(t, err)
	next, err := agent.Open(pipelines[0], "", agent.Options{StateDir: d.options.StateDir})
	lab.Must(t, err)
	if left, err := next.Run(run.ID); err != nil || left.Result != agent.ResultRunning {
		t.Fatalf("the service left %+v, %v", left, err)
	}
	d.write("go-on", "")
	lab.Must(t, next.Resume())
	outcome, err := next.Apply(t.Context(), agent.ApplyOptions{})
	lab.Must(t, err)
	if ended := outcome.Runs[0]; ended.ID != run.ID || ended.Result != agent.ResultPassed || greeted() != "hello you\n" {
		t.Errorf("picked up %+v, which wrote %q", ended, greeted())
	}
}

func TestAHoldRefusesARunAndARetryMaySkip(t *testing.T) {
	lab.Slow(t, "needs bash")
	t.Parallel()
	d := startDaemon(t, operated+strings.TrimPrefix(errands, "\n"+plain))
	hold := d.await("", agent.PhaseHeld, "").Held
	lab.Contains(t, d.expect(409, "POST "+pipelinePath+"/run", `{"step": "greet"}`), hold.ID)
	d.expect(200, "POST "+pipelinePath+"/approve", "")
	d.await("", agent.PhaseFailed, "1")
	d.expect(404, "POST "+pipelinePath+"/retry", `{"skip": ["absent"]}`)
	d.expect(202, "POST "+pipelinePath+"/retry", `{"skip": ["work"]}`)
	if step := d.await("", agent.PhaseIdle, "2").LastRun.Steps[0]; step.Name != "work" || step.Result != agent.ResultSkipped {
		t.Errorf("the skipped step is %+v", step)
	}

	run := post[agent.Run](d, 202, "/run", `{"step": "greet"}`)
	d.await("", agent.PhaseRunning, run.ID)
	if code := d.send("POST "+pipelinePath+"/cancel", "", "Authorization", "Bearer "+d.token).code; code/100 != 2 {
		t.Fatalf("cancel: status %d", code)
	}
	lab.Eventually(t, "the count of the run", func() bool {
		return strings.Contains(d.expect(200, "GET /metrics", ""), `muster_manual_runs_total{pipeline="web",result="cancelled",workspace="default"} 1`)
	})
}

func TestLengthyWorkHasNoTimeLimit(t *testing.T) {
	t.Parallel()
	s := &Server{service: startDaemon(t, plain).service, log: slog.New(slog.DiscardHandler)}
	routes := http.NewServeMux()
	routes.Handle("/{pipeline}", s.lengthy("wait", func(r *http.Request, _ *agent.Reconciler) (int, any, error) {
		_, limited := r.Context().Deadline()
		return http.StatusOK, limited, nil
	}))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		routes.ServeHTTP(w, withCaller(r, access.Token{Role: access.Operator}))
	}))
	server.Config.WriteTimeout = time.Nanosecond
	server.Start()
	defer server.Close()
	response, err := server.Client().Get(server.URL + "/web")
	lab.Must(t, err)
	defer response.Body.Close()
	if limited, err := io.ReadAll(response.Body); err != nil || string(limited) != "false\n" {
		t.Errorf("has a deadline: %s, %v", limited, err)
	}
}
