package api

import (
	"fmt"
	"mime"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

func TestALogIsReadFromNearItsEndAndFilesSayWhatTheyHold(t *testing.T) {
	lab.Slow(t, "needs bash")
	t.Parallel()
	d := startDaemon(t, strings.Replace(oneRun, `"true"`, `"seq -f 'line %g of the log' 5000"`, 1))
	d.await("", agent.PhaseIdle, "1")
	const log = pipelinePath + "/runs/1/log"

	end := get[logPage](d, log+"?tail=2000")
	if !end.Truncated || len(end.Lines) > 500 || !get[logPage](d, fmt.Sprint(log, "?offset=", end.Next)).Done {
		t.Errorf("the tail has %d lines, and truncated is %v", len(end.Lines), end.Truncated)
	}
	lab.Contains(t, d.expect(200, "GET "+log+"?tail=2000&format=text", ""), "earlier lines are left out", "line 5000 of")
	if whole := d.expect(200, "GET "+log+"?tail=99999999", ""); strings.Contains(whole, "truncated") || !strings.Contains(whole, "line 1 of") {
		t.Errorf("a tail that is longer than the log starts with %.200s", whole)
	}

	for path, want := range map[string]string{
		"/runs/latest/log?format=text&download=1":                 "web-default-run-1.log",
		"/runs/1/log?format=text&download=1&step=work&host=n1":    "web-default-run-1-step-work-host-n1.log",
		"/runs/1/log?format=text&download=1&tail=9":               "web-default-run-1-end.log",
		"/runs/1/log?format=text&download=1&host=a/%22%0A%C3%A9b": "web-default-run-1-host-a_éb.log",
		"/runs/1/log?format=text":                                 "",
		"/inventory":                                              "",
		"/inventory?download=1":                                   "web-default-desired.ini",
		"/inventory?download=1&format=yaml&which=applied":         "web-default-applied.yaml",
		"/inventory?download=1&format=json&which=applied":         "web-default-applied.json",
		"/inventory?download=1&format=ssh-config&which=applied":   "web-default-applied.ssh-config",
	} {
		got := d.send("GET "+pipelinePath+path, "", bearer(d.token)...)
		kind, parameters, _ := mime.ParseMediaType(got.header.Get("Content-Disposition"))
		if got.code != 200 || parameters["filename"] != want || (kind == "attachment") != (want != "") {
			t.Errorf("%s: status %d, %s %v, want %q", path, got.code, kind, parameters, want)
		}
	}
	for _, mistake := range []string{
		"/runs/1/log?tail=", "/runs/1/log?tail=0", "/runs/1/log?tail=9&offset=9", "/runs/1/log?download=1", "/inventory?which=held", "/inventory?download=yes",
	} {
		d.expect(400, "GET "+pipelinePath+mistake, "")
	}
	d.expect(404, "GET "+pipelinePath+"/hosts/n9", "")
}
