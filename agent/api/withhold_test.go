package api

import (
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/test/lab"
)

// readAll gives all that a token gets from the routes that read, with each host, run and way of asking.
func (d *daemon) readAll(secret string, hosts, runs []string) string {
	d.t.Helper()
	paths := map[string]bool{}
	for _, pattern := range servedRoutes() {
		for _, host := range hosts {
			for _, run := range runs {
				paths[fillIn(strings.NewReplacer("{host}", host, "{run}", run).Replace(pattern))] = true
			}
		}
	}
	var all strings.Builder
	for path := range paths {
		if !strings.HasPrefix(path, "GET /api/") || strings.HasSuffix(path, ".yaml") {
			continue
		}
		for _, query := range []string{"", "?format=text&download=1&tail=99999", "?which=applied&brief=true&host=" + hosts[0]} {
			all.WriteString(d.send(path+query, "", bearer(secret)...).body)
		}
	}
	return all.String()
}

const telling = `
source "infra" { from = "terraform.tfstate" }
inventory {
  group "all" { vars = { password = output.named, fixed = "a-fixed-variable", release = output.release } }
}
guard { approve = true }
step "install" {
  type    = "bash"
  content = "echo \"a line of the log, with $PASSWORD\""
  options { environment_variables = { PASSWORD = output.named } }
}
step "configure" {
  on       = ["update"]
  type     = "ansible"
  playbook = "site.yml"
}
`

func TestEachRoleReadsNoMoreThanItMay(t *testing.T) {
	d := newDaemonOnLab(t, "n1")
	d.state.Secrets = map[string]any{"named": "named-secret-value", "unnamed": "unnamed-secret-value"}
	d.state.Outputs = map[string]any{"release": "the-old-release"}
	d.write("site.yml", strings.NewReplacer("HERE", d.dir, "welcome", "a-line-of-a-file {{ password }}").Replace(motd))
	d.write("a-named-file", "what-a-command-printed")
	d.start(d.lab.SSHBlock()+telling, allowExec)
	d.await("", agent.PhaseHeld, "")
	d.expect(200, "POST "+pipelinePath+"/approve", "")
	d.await("", agent.PhaseIdle, "1")
	d.expect(200, "POST "+pipelinePath+"/exec", `{"pattern": "n1", "command": ["cat", "`+d.dir+`/a-named-file"], "reason": "to see"}`)
	d.state.Outputs["release"] = "the-new-release"
	d.state.Secrets["named"] = "a-second-named-secret-value"
	d.writeState()
	d.await("", agent.PhaseHeld, "1")
	d.expect(200, "POST "+pipelinePath+"/diff", "")

	for _, role := range access.Roles() {
		read := d.readAll(d.createToken(string(role), role), []string{"n1"}, []string{"1", "x1", "latest"})
		for text, least := range map[string]access.Role{
			"a line of the log, with (sensitive)": access.Viewer,
			"write the motd":                      access.Viewer,
			`"reason":"to see"`:                   access.Viewer,
			"the-new-release":                     access.Approver,
			"a-line-of-a-file":                    access.Approver,
			"a-fixed-variable":                    access.Operator,
			`"route"`:                             access.Operator,
			"named-secret-value":                  access.Operator,
			"a-named-file":                        access.Operator,
			"what-a-command-printed":              access.Operator,
		} {
			if got := strings.Contains(read, text); got != role.Includes(least) {
				t.Errorf("%s reads %q: %v", role, text, got)
			}
		}
	}

	lab.Contains(t, d.expect(200, "GET "+pipelinePath+"/hosts/n1", ""), `"password":"(sensitive)"`, `"route":"direct"`)
	lab.Contains(t, d.expect(200, "GET "+pipelinePath+"/inventory?which=applied", ""), "the-old-release")
	lab.Contains(t, d.expect(200, "GET "+pipelinePath+"/inventory", ""), "the-new-release")
}

// daemon.send fails the test for any answer but an inventory that has the secret.
func TestASensitiveAddressIsInNoViewOfAHost(t *testing.T) {
	t.Parallel()
	d := startDaemon(t, plain+`
inventory {
  group "all" { host_vars = { ansible_host = "${output.named}.${host.name}" } }
}
guard { approve = true }
step "work" {
  on      = ["remove"]
  type    = "bash"
  content = "true"
}`)
	viewer := d.createToken("vera", access.Viewer)
	d.await("", agent.PhaseHeld, "")
	lab.Contains(t, d.readAll(viewer, []string{"n1"}, []string{"1"}), `"address":"(sensitive)"`, `"state":"new"`)
	d.expect(404, "GET "+pipelinePath+"/inventory?which=applied", "")
	d.expect(200, "POST "+pipelinePath+"/approve", "")
	d.awaitSetUp()
	lab.Contains(t, d.readAll(viewer, []string{"n1"}, []string{"1"}), `"state":"applied"`)
}
