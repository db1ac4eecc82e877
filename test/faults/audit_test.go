package faults

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/test/lab"
)

// note is a line that note.sh wrote. The notes are the evidence of what ran,
// and owe nothing to muster's own records.
type note struct {
	passed             bool
	job, step, subject string
}

// run is what the journal has of a run.
type run struct{ ID, Token, Result, Error, log string }

// audit is for a daemon that says it has converged.
func (w *world) audit() {
	notes := w.notes()
	runs := w.runs()
	w.expectNothingTwice(notes, runs)
	w.expectNoChangeLost(notes)
	w.expectCurrentInventory()
	w.expectWholeFiles()
	w.expectWholeLogs(notes, runs)
	if w.t.Failed() {
		notes := strings.Split(w.read(w.Path("notes")), "\n")
		w.t.Logf("the last notes:\n%s", strings.Join(notes[max(0, len(notes)-60):], "\n"))
		for _, run := range runs[max(0, len(runs)-4):] {
			w.t.Logf("run %s (%s) %s:\n%s", run.ID, run.Token, run.Result, run.log)
		}
	}
	w.tally["audits"]++
	w.tally["runs"] = len(runs)
	w.tally["runs that did not pass"] = len(slices.DeleteFunc(runs, func(r run) bool { return r.Result == agent.ResultPassed }))
}

func (w *world) notes() (notes []note) {
	for line := range strings.Lines(w.read(w.Path("notes"))) {
		fields := strings.Fields(line)
		notes = append(notes, note{fields[0] == "passed", fields[1], fields[2], fields[3]})
	}
	return notes
}

// runs are the oldest first.
func (w *world) runs() (runs []run) {
	for _, path := range glob(w.journalPath("runs/*/run.json")) {
		var r run
		lab.Must(w.t, json.Unmarshal([]byte(w.read(path)), &r))
		r.log = w.read(filepath.Join(filepath.Dir(path), "log"))
		runs = append(runs, r)
	}
	slices.SortFunc(runs, func(a, b run) int { return strings.Compare(a.Token, b.Token) })
	return runs
}

func (w *world) runOf(n note, runs []run) run {
	at := slices.IndexFunc(runs, func(r run) bool { return strings.Contains(n.job, strings.ToLower(r.Token)) })
	if at < 0 {
		w.t.Fatalf("job %s ran, and the journal has no run for it", n.job)
	}
	return runs[at]
}

// expectNothingTwice also catches work that is repeated under another name. Only
// a run that did not pass may have its work done again, by a later one.
func (w *world) expectNothingTwice(notes []note, runs []run) {
	seen := map[note]bool{}
	passedIn := map[[2]string]note{}
	for _, n := range notes {
		if seen[n] && !n.passed {
			w.t.Errorf("job %s was started twice, for %s of %s", n.job, n.step, n.subject)
		}
		seen[n] = true
		work := [2]string{n.step, n.subject}
		if n.passed {
			passedIn[work] = n
		} else if earlier, done := passedIn[work]; done && earlier.job != n.job {
			if was := w.runOf(earlier, runs); was.Result == agent.ResultPassed || was == w.runOf(n, runs) {
				w.t.Errorf("%s of %s had passed as job %s, and was started again as %s", n.step, n.subject, earlier.job, n.job)
			}
		}
	}
}

// expectNoChangeLost builds the cluster that the steps would have, and compares
// it with the state.
func (w *world) expectNoChangeLost(notes []note) {
	joined := map[string]bool{}
	left := map[string]bool{}
	revisions := map[string]string{}
	installed := false
	for _, n := range notes {
		incarnation, revision, _ := strings.Cut(n.subject, "@")
		switch {
		case !n.passed:
		case n.step == "install":
			installed = true
		case n.step == "join":
			joined[incarnation] = installed
		case n.step == "configure" && joined[incarnation]:
			revisions[incarnation] = revision
		case n.step == "leave":
			left[incarnation] = true
		}
	}
	got := map[string]string{}
	want := map[string]string{}
	for incarnation := range joined {
		if !left[incarnation] {
			got[incarnation] = revisions[incarnation]
		}
	}
	for _, machine := range w.nodes() {
		want[machine.ID] = machine.Tags["Revision"]
	}
	if !maps.Equal(got, want) {
		w.t.Errorf("a change was lost: the steps left the machines and revisions %v, and the state has %v", got, want)
	}
}

func (w *world) expectCurrentInventory() {
	text := w.read(w.inventoryPath())
	inv, err := format.Parse("inventory.ini", []byte(text))
	lab.Must(w.t, err)
	current := len(inv.Hosts) == len(w.state.Machines) && !strings.Contains(text, "[muster_")
	for _, machine := range w.nodes() {
		host := inv.Host(machine.Name)
		current = current && host != nil && host.Vars["revision"] == machine.Tags["Revision"]
	}
	if !current {
		w.t.Errorf("the inventory is not that of %v:\n%s", w.nodes(), text)
	}
}

// expectWholeLogs allows for the output of a machine that has since gone, which
// muster may have stopped following.
func (w *world) expectWholeLogs(notes []note, runs []run) {
	for _, n := range notes {
		if !n.passed {
			continue
		}
		r := w.runOf(n, runs)
		incarnation, _, _ := strings.Cut(n.subject, "@")
		followed := r.Result == agent.ResultPassed && (n.step == "leave" || n.step == "install" ||
			slices.ContainsFunc(w.state.Machines, func(m lab.Machine) bool { return m.ID == incarnation }))
		for _, word := range []string{"begins", "ends"} {
			if count := strings.Count(r.log, "output of "+n.job+" "+word+"\n"); count > 1 || count == 0 && followed {
				w.t.Errorf("the log of run %s says %d times that the output of %s %s", r.ID, count, n.job, word)
			}
		}
	}
}
