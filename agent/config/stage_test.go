package config_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/test/lab"
)

func TestDefaultsDependOnTheType(t *testing.T) {
	p := load(t, `
step "script" {
  type    = "python"
  content = "pass"
}
step "play" {
  type     = "ansible"
  playbook = "site.yml"
}
step "boot" {
  type  = "reboot"
  hosts = "nodes"
}`)
	scope, _ := scopeOf(t, p, nil)
	defaults := func(attempts int, timeout time.Duration, interpreter, script string) provision.Step {
		return provision.Step{
			Job:      provision.Job{Interpreter: interpreter, Script: script, Timeout: timeout, StopSignal: syscall.SIGTERM, StopTimeout: 5 * time.Second},
			Attempts: attempts, AttemptPause: 5 * time.Second, ExitCodes: []int{0}, HaltCodes: []int{125}, StoreResult: true,
		}
	}
	for name, want := range map[string]provision.Step{
		"script": defaults(3, time.Minute, "python", "pass"),
		"play":   defaults(1, 2*time.Hour, "", ""),
		"boot":   defaults(1, 10*time.Minute, "", ""),
	} {
		step, err := p.Step(name).Step(scope, nil)
		lab.Must(t, err)
		equal(t, name, step.Step, want)
		equal(t, name+" on", p.Step(name).On, []string{"create", "add", "update"})
	}
}

func TestEveryOptionIsRead(t *testing.T) {
	p := load(t, `
step "s" {
  on        = ["remove", "drain"]
  type      = "bash"
  hosts     = [for h in group.masters : h.name]
  content   = "echo $${HOME} ${workspace}"
  upload    = "files"
  batch     = "25%"
  tolerate  = 3
  parallel  = 4
  gate      = ["s"]
  sensitive = true
  options {
    timeout                = "1h30m"
    stop_signal            = "int"
    stop_timeout           = "2s"
    attempts               = 5
    attempt_pause          = 0
    exit_codes             = [0, -1, 2]
    halt_codes             = []
    pause_before           = "1s"
    pause_after            = "500ms"
    cwd                    = "/srv/${host.name}"
    user                   = "app"
    group                  = "staff"
    environment_variables  = ["A=b=c", "AT=${host.address}"]
    store_result           = false
    structured_result_file = "out.json"
    once                   = true
  }
}
check "s" {
  port_health { port = 22 }
}`)
	scope, inv := scopeOf(t, p, nil)
	stage := p.Step("s")
	equal(t, "settings", []any{stage.On, stage.Batch, stage.Tolerate, stage.Parallel, stage.Gate, stage.Once, stage.PerHost, stage.UsesRunGroups},
		[]any{[]string{"remove", "drain"}, config.Amount{Percent: 25}, config.Amount{Count: 3}, 4, []string{"s"}, true, true, false})
	pattern, err := stage.Pattern(scope)
	lab.Must(t, err)
	equal(t, "pattern", pattern, "m1")
	step, err := stage.Step(scope, inv.Host("m1"))
	lab.Must(t, err)
	equal(t, "step", *step, config.Step{Name: "s", Type: "bash", Upload: filepath.Join(p.Dir, "files"), Step: provision.Step{
		Job: provision.Job{
			Interpreter: "bash", Script: "echo ${HOME} pro", Env: map[string]string{"A": "b=c", "AT": "10.0.0.2"}, Dir: "/srv/m1",
			User: "app", Group: "staff", Timeout: 90 * time.Minute, StopSignal: syscall.SIGINT, StopTimeout: 2 * time.Second,
		},
		Attempts: 5, PauseBefore: time.Second, PauseAfter: 500 * time.Millisecond, ExitCodes: []int{0, 2}, HaltCodes: []int{},
		Sensitive: true, StructuredResultFile: "out.json",
	}})
}

func TestSensitivityAndJinjaReachTheStep(t *testing.T) {
	t.Setenv("TOKEN", "t0ken")
	t.Setenv("REGION", "north")
	p := load(t, `
step "s" {
  type       = "ansible"
  playbook   = "site.yml"
  tags       = "web"
  extra_vars = { password = output.password, text = "{{ x }}", code = jinja("{{ x }}"), n = 1 }
  options {
    environment_variables = { AUTH = "Bearer ${env("TOKEN")}", REGION = nonsensitive(env("REGION")), PORT = 80, UNSET = null }
  }
}`)
	scope, _ := scopeOf(t, p, nil)
	step, err := p.Step("s").Step(scope, nil)
	lab.Must(t, err)
	equal(t, "extra_vars", step.ExtraVars, inventory.Vars{
		"password": inventory.Secret{Value: secret}, "text": "{{ x }}", "code": inventory.Jinja("{{ x }}"), "n": json.Number("1"),
	})
	equal(t, "environment", step.Env, map[string]string{"AUTH": "Bearer t0ken", "REGION": "north", "PORT": "80"})
	equal(t, "tags", step.Tags, []string{"web"})
	equal(t, "secrets", slices.Sorted(slices.Values(step.Secrets)), []string{"Bearer t0ken", secret, "t0ken"})
}

func TestResultsFeedLaterSteps(t *testing.T) {
	p := load(t, `step "first" {
  type    = "bash"
  content = "true"
}
step "second" {
  type    = "bash"
  hosts   = "all"
  content = "true"
  when    = step.first.structured_result.go
  options {
    environment_variables = { ALL = step.first.result, OWN = try(step.first.hosts[host.name].result, "none") }
  }
}`)
	second := p.Step("second")

	scope, _ := scopeOf(t, p, nil)
	_, known, err := second.When(scope, nil)
	equal(t, "known while planning", []any{known, err}, []any{false, nil})
	lab.Must(t, second.Rehearse(scope, nil))

	scope, inv := scopeOf(t, p, config.Results{})
	_, err = second.Step(scope, inv.Host("n1"))
	refused(t, err, "site.hcl:11", "n1", `"first" has not passed`)

	scope, inv = scopeOf(t, p, config.Results{"first": {
		Result: inventory.Secret{Value: "all"}, Structured: map[string]any{"go": true},
		Hosts: map[string]config.StepResult{"n1": {Result: "own"}},
	}})
	run, known, err := second.When(scope, nil)
	equal(t, "when", []any{run, known, err}, []any{true, true, nil})
	for host, own := range map[string]string{"n1": "own", "m1": "none"} {
		step, err := second.Step(scope, inv.Host(host))
		lab.Must(t, err)
		equal(t, host, step.Env, map[string]string{"ALL": "all", "OWN": own})
		equal(t, host+" secrets", step.Secrets, []string{"all"})
	}
	_, err = second.Step(scope, nil)
	refused(t, err, "runs on none")
}

func TestRehearsalFindsAMissingOutputUnlessTheStepIsOff(t *testing.T) {
	for when, fails := range map[string]bool{"true": true, "length(group.muster_removed) > 0": false} {
		p := load(t, `step "s" {
  type       = "ansible"
  playbook   = "site.yml"
  extra_vars = { domain = output.domian }
  when       = `+when+`
}`)
		scope, _ := scopeOf(t, p, nil)
		if err := p.Step("s").Rehearse(scope, nil); fails {
			refused(t, err, "site.hcl:4", "domian")
		} else {
			lab.Must(t, err)
		}
		equal(t, "uses a run's groups", p.Step("s").UsesRunGroups, !fails)
	}
}

func TestProbesAreRead(t *testing.T) {
	p := load(t, `
check "c" {
  hosts             = "masters"
  timeout           = "2m"
  failure_threshold = 2
  port_health {
    host   = host.address
    port   = 22
    period = "1m"
  }
  http_health {
    protocol   = "https"
    method     = "post"
    port       = 8443
    path       = "/healthz"
    http_codes = [200, 204]
    headers    = { Authorization = output.password }
    ca_file    = "ca.crt"
    period     = "5s"
    timeout    = "3s"
  }
  script_health { script = "true" }
  kubernetes_health {
    min_nodes = 2
    objects   = ["deployment/web"]
    service   = "web"
    path      = "/ready"
  }
  flux_health { revision = "main" }
}
check "plain" {
  port_health { port = 22 }
}`)
	pace := func(s *config.Stage) []any { return []any{s.Timeout, s.Period, s.FailureThreshold, s.SuccessThreshold} }
	equal(t, "pace", pace(p.Check("c")), []any{2 * time.Minute, 5 * time.Second, 2, 1})
	equal(t, "default pace", pace(p.Check("plain")), []any{5 * time.Minute, 30 * time.Second, 3, 1})

	scope, inv := scopeOf(t, p, nil)
	probes, err := p.Check("c").Probes(scope, inv.Host("m1"))
	lab.Must(t, err)
	equal(t, "probes", probes, []check.Probe{
		check.Port{Host: "10.0.0.2", Port: 22},
		check.HTTP{
			Protocol: "https", Method: "POST", Port: 8443, Path: "/healthz", Codes: []int{200, 204},
			Headers: map[string]string{"Authorization": secret}, CAFile: filepath.Join(p.Dir, "ca.crt"), Timeout: 3 * time.Second,
		},
		check.Script{Step: provision.Step{
			Job:      provision.Job{Interpreter: "bash", Script: "true", Timeout: time.Minute, StopSignal: syscall.SIGTERM, StopTimeout: 5 * time.Second},
			Attempts: 1, AttemptPause: 5 * time.Second, ExitCodes: []int{0}, HaltCodes: []int{125},
		}},
		check.Kubernetes{MinNodes: 2, Objects: []string{"deployment/web"}, Service: "web", HTTP: check.HTTP{Path: "/ready"}},
		check.Flux{Revision: "main"},
	})
	equal(t, "secrets", p.Check("c").Secrets(scope, inv.Host("m1")), []string{secret})
}

func TestFilesAreThoseOnThisMachine(t *testing.T) {
	const steps = `
step "local" {
  type     = "ansible"
  playbook = "site.yml"
  watch    = ["vars/*.yml"]
  options { cwd = "ansible" }
}
step "sent" {
  type     = "ansible"
  playbook = "site.yml"
  upload   = "project"
}`
	for bastion, want := range map[string][]string{
		"":           {"ansible/site.yml", "vars/a.yml", "project"},
		"bastion {}": {"vars/a.yml", "project"},
	} {
		p := load(t, bastion+steps)
		write(t, p.Dir, "vars/a.yml", "")
		scope, _ := scopeOf(t, p, nil)
		var got []string
		for _, stage := range p.Stages {
			files, err := stage.Files(scope)
			lab.Must(t, err)
			got = append(got, files...)
		}
		for i := range want {
			want[i] = filepath.Join(p.Dir, want[i])
		}
		equal(t, "files", got, want)
	}
}
