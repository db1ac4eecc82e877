package api

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

const drifting = `
source "infra" { from = "terraform.tfstate" }
step "configure" {
  type     = "ansible"
  hosts    = "nodes"
  playbook = "site.yml"
}
step "backup" {
  on       = ["schedule"]
  schedule = "@every 1s"
  type     = "bash"
  content  = "true"
}
check "fine" {
  script_health { script = "true" }
}
drift {
  steps    = ["configure"]
  schedule = "@every 8s"
}
`

const motd = `
- hosts: all
  gather_facts: false
  tasks:
    - name: write the motd
      copy: { content: "welcome\n", dest: "HERE/motd-{{ inventory_hostname }}", mode: "0644" }
`

// newDaemonOnLab has a node of each name, with a real sshd. It has yet to be started.
func newDaemonOnLab(t *testing.T, names ...string) *daemon {
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: len(names)})
	for _, variable := range l.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	d := &daemon{t: t, dir: t.TempDir(), state: l.State(), lab: l}
	d.state.Machines = d.state.Machines[1:]
	for i, name := range names {
		d.state.Machines[i].Name = name
		d.state.Machines[i].Role = "node"
	}
	return d
}

func TestDriftIsSeenAndMendedThroughTheAPI(t *testing.T) {
	d := newDaemonOnLab(t, "n1", "n2")
	d.write("site.yml", strings.ReplaceAll(motd, "HERE", d.dir))
	d.start(d.lab.SSHBlock()+drifting, allowExec)
	d.awaitSetUp()
	awaitMetric := func(sample string) {
		t.Helper()
		lab.Eventually(t, sample, func() bool { return strings.Contains(d.expect(200, "GET /metrics", ""), sample) })
	}

	d.write("motd-n2", "edited by hand\n")
	awaitMetric(`muster_drifted_tasks{host="n2",pipeline="web",step="configure",workspace="default"} 1`)
	d.expect(200, "POST "+pipelinePath+"/pause", "")
	lab.Eventually(t, "the pause", func() bool { return get[agent.Status](d, pipelinePath).Phase == agent.PhasePaused })
	metrics := d.expect(200, "GET /metrics", "")
	lab.Contains(t, metrics, `muster_drifted_hosts{pipeline="web",workspace="default"} 1`,
		`muster_drift_last_look_timestamp_seconds{pipeline="web",workspace="default"} 1.`,
		`muster_schedule_next_timestamp_seconds{pipeline="web",step="backup",workspace="default"} 1.`,
		`muster_steps_total{pipeline="web",result="passed",step="configure",workspace="default"} 1`)
	if strings.Contains(metrics, `muster_scheduled_runs_total{pipeline="web",result="passed",step="backup",workspace="default"} 0`) {
		t.Error("no scheduled run is counted")
	}
	checkMetricsAreDescribed(t, metrics)

	lab.Contains(t, d.expect(200, "GET "+pipelinePath+"/hosts/n2", ""), `"drift":[{"host":"n2","step":"configure"`)
	diff := post[agent.Diff](d, 200, "/diff", `{"limit": "n2"}`)
	if len(diff.Hosts) != 1 || len(diff.Changes) != 1 || !strings.Contains(diff.Changes[0].Files[0].Diff, "-edited by hand") {
		t.Errorf("the diff is %+v", diff)
	}
	command := `{"pattern": "nodes", "command": ["sh", "-c", "grep welcome \"$0/motd-$1\"", "` + d.dir + `", "n2"]}`
	if answer := post[execution](d, 200, "/exec", command); answer.Passed || answer.Run != "x1" || answer.Hosts[0].ExitCode != 1 {
		t.Errorf("a command that fails gave %+v, %+v", answer, answer.Execution)
	}

	run := post[agent.Run](d, 202, "/run", `{"step": "configure", "limit": "n2"}`)
	awaitMetric(`muster_manual_runs_total{pipeline="web",result="passed",workspace="default"} 1`)
	awaitMetric(`muster_drifted_hosts{pipeline="web",workspace="default"} 0`)
	if hosts := get[agent.Run](d, pipelinePath+"/runs/"+run.ID).Steps[0].Hosts; len(hosts) != 1 || hosts[0].Tasks.Changed != 1 {
		t.Errorf("the run reached %+v", hosts)
	}
	if answer := post[execution](d, 200, "/exec", command); !answer.Passed || len(answer.Hosts) != 2 || answer.Hosts[1].Output != "welcome\n" {
		t.Errorf("a command that passes gave %+v, %+v", answer, answer.Execution)
	}
	d.expect(400, "POST "+pipelinePath+"/exec", `{"pattern": " ", "command": ["true"]}`)
	lab.Contains(t, d.expect(200, "GET "+pipelinePath+"/hosts/n2/history", ""), `"id":"x2"`, `"events":["manual"]`, `"changed":["write the motd"]`)
	lab.Contains(t, d.expect(200, "GET "+pipelinePath+"/runs/x2/log?host=n1", ""), `"text":"welcome"`)
	lab.Contains(t, d.expect(200, "GET "+pipelinePath+"/runs", ""), `"type":"exec"`)

	alerts, err := os.ReadFile(filepath.Join(lab.Root(), alertRules))
	lab.Must(t, err)
	lab.Contains(t, metrics, metricName.FindAllString(string(alerts), -1)...)
}
