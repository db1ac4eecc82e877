package desired_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

// unitState has a lineage of its own, and machines that no other has.
func unitState(lineage string, outputs map[string]any, names ...string) []byte {
	state := lab.State{Serial: 1, Lineage: lineage, Outputs: outputs}
	for _, name := range names {
		state.Machines = append(state.Machines, lab.Machine{Name: name, ID: "i-" + lineage + name, Address: fmt.Sprintf("10.%d.%d.1", lineage[0], name[0])})
	}
	return state.JSON()
}

func writeUnit(t *testing.T, dir, unit string, state []byte) string {
	t.Helper()
	path := filepath.Join(dir, "live", unit, "terraform.tfstate")
	write(t, path, state)
	return path
}

func liveBlock(lines ...string) string { return block("live", append(lines, `from = "live/*"`)...) }

func recorded(states ...desired.Recorded) desired.Options {
	return desired.Options{Recorded: func() ([]desired.Recorded, error) { return states, nil }}
}

func TestUnitsComeAndGo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := open(t, dir, liveBlock(), desired.Options{})
	_, err := r.Read(t.Context())
	if wait := waitError(t, err); !wait.Missing {
		t.Errorf("got %+v", wait)
	}
	write(t, filepath.Join(dir, "live/db/main.tf"), nil)
	lab.Contains(t, summary(r.Read(t.Context())), "no unit has been applied yet (db)")

	writeUnit(t, dir, "web", unitState("w", nil, "w1"))
	first, err := r.Read(t.Context())
	want(t, summary(first, err), "live/web:w1")
	lab.Contains(t, strings.Join(first.Warnings, "\n"), "no state yet in 1 unit: db")
	if again, _ := r.Read(t.Context()); again != first {
		t.Error("an unchanged tree gave another State")
	}
	writeUnit(t, dir, "db", unitState("d", nil, "d1"))
	want(t, summary(r.Read(t.Context())), "live/db:d1 live/web:w1")
	lab.Must(t, os.RemoveAll(filepath.Join(dir, "live/web")))
	want(t, summary(r.Read(t.Context())), "live/db:d1")
}

func TestUnitThatCannotBeReadFailsTheTree(t *testing.T) {
	t.Parallel()
	for cause, files := range map[string]map[string]string{
		"invalid JSON":   {"terraform.tfstate": `{"version": 4, "serial": 1, ]`},
		"terraform init": {"main.tf": "terraform {\n  backend \"s3\" {}\n}"},
		"is damaged":     {".terraform/terraform.tfstate": "{"},
		"stack generate": {"terragrunt.stack.hcl": ""},
	} {
		dir := t.TempDir()
		writeUnit(t, dir, "web", unitState("w", nil, "w1"))
		for name, content := range files {
			write(t, filepath.Join(dir, "live/db", name), []byte(content))
		}
		_, err := open(t, dir, liveBlock("optional = true"), desired.Options{}).Read(t.Context())
		if _, waiting := errors.AsType[*desired.WaitError](err); err == nil || waiting {
			t.Fatalf("%s: got %#v", cause, err)
		}
		lab.Contains(t, err.Error(), "db", cause)
	}
}

func TestVanishedUnitIsMissing(t *testing.T) {
	t.Parallel()
	db := desired.Recorded{Source: "live/db", Lineage: "d", HasHosts: true}
	hostless := desired.Recorded{Source: "live/db", Lineage: "d"}
	anonymous := desired.Recorded{Source: "live/db", Lineage: "d", HasHosts: true, Anonymous: true}
	web := string(unitState("w", nil, "w1"))
	moved := string(unitState("d", nil, "d1"))
	for name, test := range map[string]struct {
		was   desired.Recorded
		files map[string]string
		// hosts is empty if the unit is to be missing.
		hosts string
	}{
		"its folder":                 {was: db, files: map[string]string{"web/terraform.tfstate": web}},
		"its state":                  {was: db, files: map[string]string{"web/terraform.tfstate": web, "db/main.tf": ""}},
		"every unit":                 {was: db},
		"a hostless one's state":     {was: hostless, files: map[string]string{"web/terraform.tfstate": web, "db/main.tf": ""}},
		"a hostless one's folder":    {was: hostless, files: map[string]string{"web/terraform.tfstate": web}, hosts: "live/web:w1"},
		"renamed":                    {was: db, files: map[string]string{"data/terraform.tfstate": moved}, hosts: "live/data:d1"},
		"renamed, and no ids":        {was: anonymous, files: map[string]string{"data/terraform.tfstate": moved}},
		"another block's, not there": {was: desired.Recorded{Source: "lively/db", HasHosts: true}, files: map[string]string{"web/terraform.tfstate": web}, hosts: "live/web:w1"},
	} {
		for _, optional := range []string{"optional = false", "optional = true"} {
			t.Run(name+"/"+optional, func(t *testing.T) {
				dir := t.TempDir()
				for path, content := range test.files {
					write(t, filepath.Join(dir, "live", path), []byte(content))
				}
				state, err := open(t, dir, liveBlock(optional), recorded(test.was)).Read(t.Context())
				if test.hosts != "" {
					want(t, summary(state, err), test.hosts)
				} else if wait := waitError(t, err); !wait.Missing || wait.Source != "live/db" {
					t.Errorf("got %+v", wait)
				}
			})
		}
	}

	// A new process cannot tell that this folder was a tree.
	_, err := open(t, t.TempDir(), block("live", `from = "live"`), recorded(db)).Read(t.Context())
	want(t, waitError(t, err).Source, "live/db")
}

func TestOptionalSource(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "app.tfstate"), stateOf("a"))
	configuration := block("app", `from = "app.tfstate"`) + block("waf", `from = "waf"`, "optional = true") +
		"inventory {\n name = \"${host.machine_name}${length(keys(source.waf.output))}\"\n}"
	r := open(t, dir, configuration, recorded())
	want(t, summary(r.Settled(t.Context())), "app:a0")

	_, err := open(t, dir, configuration, recorded(desired.Recorded{Source: "waf"})).Read(t.Context())
	if wait := waitError(t, err); !wait.Missing || wait.Source != "waf" {
		t.Errorf("got %+v", wait)
	}
	write(t, filepath.Join(dir, "waf/main.tf"), []byte("terraform {\n  backend \"s3\" {}\n}"))
	lab.Contains(t, summary(r.Read(t.Context())), "terraform init")
	write(t, filepath.Join(dir, "waf/terraform.tfstate"), unitState("w", map[string]any{"arn": "x"}, "w"))
	want(t, summary(r.Read(t.Context())), "app:a1 waf:w1")
}

func TestTreeSettlesAsAWhole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	long := time.Now().Add(-time.Hour)
	db := writeUnit(t, dir, "db", unitState("d", nil, "d1"))
	web := writeUnit(t, dir, "web", unitState("w", nil, "w1"))
	lab.Must(t, errors.Join(os.Chtimes(db, long, long), os.Chtimes(web, long, long)))
	r := open(t, dir, liveBlock(), desired.Options{})
	want(t, summary(r.Settled(t.Context())), "live/db:d1 live/web:w1")
	wantQuiet := func(r *desired.Reader) {
		t.Helper()
		_, err := r.Settled(t.Context())
		if wait := waitError(t, err); wait.Locked || wait.RetryIn < 30*time.Second {
			t.Errorf("got %+v", wait)
		}
	}

	// An apply that changes nothing: the next unit may be about to start.
	release := lab.LockState(t, web, nil)
	_, err := r.Read(t.Context())
	if wait := waitError(t, err); !wait.Locked || !strings.HasPrefix(wait.Reason, "unit web: ") {
		t.Errorf("got %+v", wait)
	}
	release()
	wantQuiet(r)

	writeUnit(t, dir, "db", unitState("d", nil, "d1", "e1"))
	wantQuiet(open(t, dir, liveBlock(), desired.Options{}))
	// An operator, or a webhook, says that the whole apply is over.
	const all = "live/db:d1 live/db:e1 live/web:w1"
	want(t, summary(r.Await(t.Context(), 0, nil)), all)
	want(t, summary(open(t, dir, liveBlock(`trigger = "poke"`), desired.Options{}).Settled(t.Context())), all)
}

func TestUnitsKeepTheirMachinesApart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeUnit(t, dir, "a", unitState("a", map[string]any{"zone": "one", "domain": "test"}, "web"))
	writeUnit(t, dir, "b", unitState("b", map[string]any{"zone": "two", "domain": "test"}, "web"))
	named := func(expression string) string {
		return summary(open(t, dir, liveBlock()+"inventory {\n name = "+expression+"\n}", desired.Options{}).Read(t.Context()))
	}
	want(t, named("null"), "live/a:a-this-web live/b:b-this-web")
	want(t, named(`"${host.source}-${host.unit}.${output.domain}"`), "live/a:live-a.test live/b:live-b.test")
	want(t, named(`source.live.unit[host.unit].output.zone`), "live/a:one live/b:two")
	want(t, named(`"${host.unit}-${source.live.unit["b"].output.zone}"`), "live/a:a-two live/b:b-two")
	lab.Contains(t, named("host.machine_name"), "live/a", "live/b", `both named "web"`)
	lab.Contains(t, named("output.zone"), "differs between units")
	lab.Contains(t, named(`resource["aws_instance.this"]["web"].id`), "differs between units")
	lab.Contains(t, named("source.live.output.zone"), `"zone"`)

	lab.Must(t, os.MkdirAll(filepath.Join(dir, "live/c/.terraform"), 0o755))
	write(t, filepath.Join(dir, "live/c/.terraform/terraform.tfstate"), []byte(`{"backend": {"type": "local", "config": {"path": "../a/terraform.tfstate"}}}`))
	lab.Contains(t, named("null"), "the units a and c have one state")
}

func TestInventoryOfOneUnitJoinsThatUnitsMachines(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, unit := range []string{"a", "b"} {
		writeUnit(t, dir, unit, unitState(unit, map[string]any{"text": "[web]\nweb\n"}, "web"))
	}
	r := open(t, dir, liveBlock()+`inventory { from = source.live.unit["b"].output.text }`, desired.Options{})
	want(t, summary(r.Read(t.Context())), "live/b:web")
}

func TestWorkspaceChoosesTheTree(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeUnit(t, dir, "dev/db", unitState("d", nil, "d1"))
	writeUnit(t, dir, "pro/db", unitState("p", nil, "p1"))
	configuration := block("live", `from = "live/${workspace}/*"`, `workspaces = ["dev", "pro"]`)
	want(t, summary(open(t, dir, configuration, desired.Options{Workspace: "pro"}).Read(t.Context())), "live/db:p1")

	write(t, filepath.Join(dir, "live/pro/db/terraform.tfstate.d/eu/terraform.tfstate"), unitState("e", nil, "e1"))
	configuration = block("live", `from = "live/pro/*"`, `workspaces = ["eu", "us"]`)
	want(t, summary(open(t, dir, configuration, desired.Options{Workspace: "eu"}).Read(t.Context())), "live/db:e1")
	lab.Contains(t, summary(open(t, dir, configuration, desired.Options{Workspace: "us"}).Read(t.Context())), source.ErrNoState.Error())
}

func TestPlanReplacesItsOwnUnit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeUnit(t, dir, "web", unitState("w", nil, "w1"))
	write(t, filepath.Join(dir, "live/new/main.tf"), nil)
	const plan = `{"format_version": "1.2", "planned_values": {"root_module": {"resources": [{"address": "aws_instance.n1", "mode": "managed",
		"type": "aws_instance", "name": "n1", "values": {"private_ip": "10.0.0.9"}}]}}, "resource_changes": []}`
	r := open(t, dir, liveBlock(), desired.Options{})
	want(t, summary(r.Preview(t.Context(), strings.NewReader(plan))), "live/new:n1 live/web:w1")
	want(t, summary(r.Read(t.Context())), "live/web:w1")
}

func TestDocumentsInAPipeAreUnits(t *testing.T) {
	t.Parallel()
	piped := func(options desired.Options, documents ...[]byte) string {
		options.Sources = []string{"-"}
		options.Stdin = bytes.NewReader(bytes.Join(documents, []byte("\n12:00:00.000 INFO [db] Done\n")))
		return summary(open(t, t.TempDir(), "", options).Read(t.Context()))
	}
	a := unitState("a", nil, "a1")
	b := unitState("b", nil, "b1")
	want(t, piped(recorded(), b, a), "default/a:a1 default/b:b1")
	lab.Contains(t, piped(recorded(), a, b, a), "documents 1 and 3 have one lineage")
	prefixed := []byte(`noise{"version":4,"serial":1,"lineage":"c","resources":[]}`)
	lab.Contains(t, piped(recorded(), a, prefixed, b), "does not begin its line")
	lab.Contains(t, piped(recorded(), prefixed, a), "does not begin its line")
	lab.Contains(t, piped(recorded(), a, b[:len(b)/2]), "cut short")
	lab.Contains(t, piped(recorded(desired.Recorded{Source: "default/b", HasHosts: true}), a), "the unit b is gone")

	web := []byte(`{"web_ips": {"sensitive": false, "type": ["tuple", ["string"]], "value": ["10.0.0.1"]}}`)
	outputs := [][]byte{web, []byte("{}"), bytes.ReplaceAll(web, []byte("0.1"), []byte("0.2"))}
	got := piped(desired.Options{}, outputs...)
	if hosts := strings.Fields(got); len(hosts) != 2 || !strings.HasPrefix(hosts[0], "default/1:") || !strings.HasPrefix(hosts[1], "default/2:") {
		t.Errorf("got %s", got)
	}
	slices.Reverse(outputs)
	lab.Contains(t, piped(recorded(), outputs...), "no lineage")
}

func TestWorkspaceReachesFromThroughALocal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeUnit(t, dir, "pro/db", unitState("p", nil, "p1"))
	configuration := `locals { top = "live/${workspace}" }` + "\n" + block("live", `from = "${local.top}/*"`, `workspaces = ["dev", "pro"]`)
	want(t, summary(open(t, dir, configuration, desired.Options{Workspace: "pro"}).Read(t.Context())), "live/db:p1")
}

func TestCopyOfAUnitIsRefusedAndASplitIsNot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := open(t, dir, liveBlock(), desired.Options{})
	writeUnit(t, dir, "old", unitState("a", nil, "d1", "w1"))
	writeUnit(t, dir, "new", unitState("a", nil, "d1", "w1"))
	lab.Contains(t, summary(r.Read(t.Context())), "the units new and old have copies of one state")
	writeUnit(t, dir, "old", unitState("a", nil, "d1"))
	writeUnit(t, dir, "new", unitState("a", nil, "w1"))
	want(t, summary(r.Read(t.Context())), "live/new:w1 live/old:d1")
}

func TestReadTimeGrowsWithTheUnits(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	allowed := func(settings ...string) string {
		return open(t, dir, liveBlock(settings...), desired.Options{}).ReadTime().String()
	}
	want(t, allowed(), "0s")
	want(t, allowed(`timeout = "10s"`), "10s")
	for i := range 33 {
		writeUnit(t, dir, fmt.Sprint(i), nil)
	}
	want(t, allowed(), "6m0s")
	want(t, allowed(`timeout = "10s"`), "30s")
}
