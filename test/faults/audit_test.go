package faults

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/test/lab"
)

// note is a line that note.sh wrote. The notes are the evidence of what ran,
// and owe nothing to muster's own records.
type note struct {
	passed             bool
	job, step, subject string
	jobStarted         time.Time
}

// run is what `muster logs` says of a run.
type run struct {
	ID, Result, Error, log string
	Started                time.Time
}

// audit is for a daemon that says it has converged.
func (w *world) audit() {
	notes := w.notes()
	runs := w.runs()
	w.expectNothingTwice(notes, runs)
	w.expectNoChangeLost(notes)
	w.expectCurrentInventory()
	w.expectWholeLogs(notes, runs)
	if w.t.Failed() {
		notes := strings.Split(w.read(w.Path("notes")), "\n")
		w.t.Logf("the last notes:\n%s", strings.Join(notes[max(0, len(notes)-60):], "\n"))
		for _, run := range runs[max(0, len(runs)-4):] {
			w.t.Logf("run %s %s %s:\n%s", run.ID, run.Result, run.Error, run.log)
		}
	}
	w.tally["audits"]++
	w.tally["runs"] = len(runs)
	w.tally["runs that did not pass"] = len(slices.DeleteFunc(runs, func(r run) bool { return r.Result == agent.ResultPassed }))
}

func (w *world) notes() (notes []note) {
	started := map[string]time.Time{}
	for line := range strings.Lines(w.read(w.Path("notes"))) {
		fields := strings.Fields(line)
		job := fields[1]
		if started[job].IsZero() {
			nanoseconds, err := strconv.ParseInt(fields[4], 10, 64)
			lab.Must(w.t, err)
			started[job] = time.Unix(0, nanoseconds)
		}
		notes = append(notes, note{fields[0] == "passed", job, fields[2], fields[3], started[job]})
	}
	return notes
}

// runs are the oldest first. They include those that only a lost journal had.
func (w *world) runs() []run {
	var listed struct{ Runs []run }
	lab.Must(w.t, json.Unmarshal([]byte(w.Expect(w.t, 0, "logs", "--runs", "--json").Stdout), &listed))
	all := maps.Clone(w.ended)
	for _, r := range listed.Runs {
		if known, ok := w.ended[r.ID]; ok && known.Result == r.Result && known.Started.Equal(r.Started) {
			continue
		} else if ok && (known.Result == agent.ResultPassed || !known.Started.Equal(r.Started)) {
			w.t.Errorf("run %s of %s had ended as %s, and is now one of %s that is %s", r.ID, known.Started, known.Result, r.Started, r.Result)
		}
		r.log = w.Expect(w.t, 0, "logs", r.ID).Stdout
		all[r.ID] = r
		if r.Result == agent.ResultPassed || r.Result == agent.ResultFailed {
			w.ended[r.ID] = r
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b run) int { return a.Started.Compare(b.Started) })
}

// runOf is the run that was the latest when the note's job started.
func (w *world) runOf(n note, runs []run) run {
	for _, r := range slices.Backward(runs) {
		if r.Started.Before(n.jobStarted) {
			return r
		}
	}
	w.t.Fatalf("job %s ran, and muster knows no run for it", n.job)
	return run{}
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
			if was := w.runOf(earlier, runs); was.Result == agent.ResultPassed || was.ID == w.runOf(n, runs).ID {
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
// muster may have stopped following, and for the logs of a lost journal.
func (w *world) expectWholeLogs(notes []note, runs []run) {
	for _, n := range notes {
		if !n.passed {
			continue
		}
		r := w.runOf(n, runs)
		incarnation, _, _ := strings.Cut(n.subject, "@")
		followed := r.Result == agent.ResultPassed && r.Started.After(w.lostUntil) && (n.step == "leave" || n.step == "install" ||
			slices.ContainsFunc(w.state.Machines, func(m lab.Machine) bool { return m.ID == incarnation }))
		for _, word := range []string{"begins", "ends"} {
			if count := strings.Count(r.log, "output of "+n.job+" "+word); count > 1 || count == 0 && followed {
				w.t.Errorf("the log of run %s says %d times that the output of %s %s", r.ID, count, n.job, word)
			}
		}
	}
}
