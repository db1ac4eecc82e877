package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/results"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

func begin(t *testing.T, j *Journal, hosts int) *plan.Run {
	step := &plan.RunStep{Result: plan.Running}
	for i := range hosts {
		step.Tasks = append(step.Tasks, &plan.Task{Target: fmt.Sprint("node", i), Result: plan.Queued})
	}
	run := &plan.Run{Steps: []*plan.RunStep{step}, Digest: "change"}
	lab.Must(t, j.Begin(run, &plan.Desired{Inventory: &inventory.Inventory{}}, time.Unix(1, 0).UTC()))
	return run
}

func content(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	lab.Must(t, err)
	return content
}

func TestAnEventIsAppendedAndHalfOfOneIsNone(t *testing.T) {
	j := Open(t.TempDir(), Name{})
	run := begin(t, j, 20)
	path := j.path("runs", run.ID, runFile)
	before := content(t, path)
	unchanged, err := j.Latest()
	lab.Must(t, err)

	run.Steps[0].Tasks[7].Result = plan.Failed
	run.Pending = map[string]*plan.Pending{"node7": {Reason: "down"}}
	run.Dropped = []string{"node8"}
	lab.Must(t, j.PrepareEdits(run, Edits{Tasks: []TaskAt{{0, 7}}, Pending: []string{"node7"}, Dropped: true})())
	after := content(t, path)
	if !bytes.HasPrefix(after, before) || len(after)-len(before) > 200 {
		t.Errorf("the file went from %d to %d bytes", len(before), len(after))
	}
	for size := len(after); size >= len(before); size-- {
		lab.Must(t, os.Truncate(path, int64(size)))
		want := unchanged
		if size == len(after) {
			want = run
		}
		if got, err := j.Latest(); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("with %d bytes of the event: %v", size-len(before), err)
		}
	}
}

func resultsOf(name string, byTarget map[string]string) *results.Step {
	step := &results.Step{Name: name, ByTarget: map[string]results.Result{}}
	for target, text := range byTarget {
		step.ByTarget[target] = results.Result{Stdout: text}
	}
	return step
}

func TestOnlyAWholeFileOfThePresentFormatIsAppendedTo(t *testing.T) {
	for stored, appendable := range map[string]bool{
		`{"version":2,"step":"s"}` + "\n" + `{"host":"a","result":"old"}` + "\n":                  true,
		`{"version":2,"step":"s"}` + "\n" + `{"host":"a","result":"old"}` + "\n" + `{"ho`:         false,
		`{"version":1,"step":"s","hosts":{"a":{"result":"old"}}}` + "\n":                          false,
		`{"version":2,"step":"s","sensitive":true}` + "\n" + `{"host":"a","result":"old"}` + "\n": false,
	} {
		j := Open(t.TempDir(), Name{})
		lab.Must(t, writeFile(j.resultsPath("s", false), []byte(stored)))
		lab.Must(t, j.AddResults(resultsOf("s", map[string]string{"b": "new"})))
		appended := strings.HasPrefix(string(content(t, j.resultsPath("s", false))), stored)
		all, err := j.Results()
		lab.Must(t, err)
		if byTarget := all["s"].ByTarget; appended != appendable || byTarget["a"].Stdout != "old" || byTarget["b"].Stdout != "new" {
			t.Errorf("%s: appended is %t, and the results are %v", stored, appended, byTarget)
		}
	}
}

func TestPassesAreAppendedToTheRecord(t *testing.T) {
	j := Open(t.TempDir(), Name{})
	lab.Must(t, writeFile(j.path(recordFile), []byte(`{"version":1,"members":[{"host":{"name":"a"}},{"host":{"name":"b"}}],"groups":[]}`+"\n")))
	record, err := j.LoadRecord()
	lab.Must(t, err)
	for i, step := range []string{"first", "second"} {
		passes := plan.Passes{Step: plan.Step{Name: step, SourceDigest: "d"}, Once: []string{"b"}, Created: []string{"a"}, Whole: true}
		record.Note(passes)
		lab.Must(t, j.SavePasses(record, passes))
		loaded, err := j.Record()
		lines := bytes.Count(content(t, j.path(recordFile)), []byte("\n"))
		if err != nil || !reflect.DeepEqual(loaded, record) || lines != i+1 || len(loaded.Members[0].Created) != i+1 {
			t.Errorf("after the %s step the record has %d lines: %+v, %v", step, lines, loaded.Members[0], err)
		}
	}
}

// memoryBastion takes so many more writes and removals, and then fails.
type memoryBastion struct {
	Bastion
	files map[string][]byte
	pins  string
	sent  int
	lasts int
}

func newMemoryBastion() *memoryBastion { return &memoryBastion{files: map[string][]byte{}, lasts: -1} }

func (b *memoryBastion) KeepsCopy() bool    { return true }
func (b *memoryBastion) ExportPins() []byte { return []byte(b.pins) }

func (b *memoryBastion) ImportPins(content []byte) error {
	b.pins = string(content)
	return nil
}

func (b *memoryBastion) FetchCopy(_ context.Context, name string) ([]byte, string, error) {
	return b.files[name], name, nil
}

func (b *memoryBastion) change(do func()) error {
	if b.lasts == 0 {
		return errors.New("the link is lost")
	}
	b.lasts--
	do()
	return nil
}

func (b *memoryBastion) StoreCopy(_ context.Context, name string, content []byte) error {
	b.sent += len(content)
	return b.change(func() { b.files[name] = content })
}

func (b *memoryBastion) ListCopy(_ context.Context, dir string) ([]string, error) {
	return slices.DeleteFunc(slices.Collect(maps.Keys(b.files)), func(name string) bool { return path.Dir(name) != dir }), nil
}

func (b *memoryBastion) RemoveCopy(_ context.Context, names []string) error {
	return b.change(func() {
		maps.DeleteFunc(b.files, func(name string, _ []byte) bool { return slices.Contains(names, name) })
	})
}

// connect is a muster's first contact. An empty journal takes the copy.
func connect(t *testing.T, j *Journal, bastion *memoryBastion) *Replica {
	replica := j.Replica(bastion)
	state, _, err := replica.Compare(t.Context())
	lab.Must(t, err)
	if state == Ahead {
		lab.Must(t, replica.Restore(t.Context()))
	}
	return replica
}

func restoredResults(t *testing.T, bastion *memoryBastion) results.Set {
	j := Open(t.TempDir(), Name{})
	connect(t, j, bastion)
	all, err := j.Results()
	lab.Must(t, err)
	return all
}

func largeResults(hosts int) *results.Step {
	byTarget := map[string]string{}
	for i := range hosts {
		byTarget[fmt.Sprint("node", i)] = strings.Repeat(strconv.Itoa(i)+"é", 30_000)
	}
	return resultsOf("big", byTarget)
}

func TestTheBastionIsSentEachResultOnce(t *testing.T) {
	bastion := newMemoryBastion()
	first := Open(t.TempDir(), Name{})
	begin(t, first, 1)
	lab.Must(t, first.saveResults(largeResults(20)))
	lab.Must(t, connect(t, first, bastion).Push(t.Context()))

	bastion.sent = 0
	second := Open(t.TempDir(), Name{})
	replica := connect(t, second, bastion)
	for i := range 5 {
		err := second.AddResults(resultsOf("big", map[string]string{fmt.Sprint("more", i): strings.Repeat("x", 3000)}))
		lab.Must(t, errors.Join(err, replica.Push(t.Context())))
	}
	want, err := second.Results()
	lab.Must(t, err)
	if got := restoredResults(t, bastion); bastion.sent > 50_000 || len(got["big"].ByTarget) != 25 || !reflect.DeepEqual(got, want) {
		t.Errorf("%d bytes were sent for 15,000 new ones, or the copy differs", bastion.sent)
	}

	lab.Must(t, second.saveResults(resultsOf("big", map[string]string{"node0": "small"})))
	lab.Must(t, replica.Push(t.Context()))
	if len(bastion.files) != 1 {
		t.Errorf("%d files are left on the bastion, and only one is in use", len(bastion.files))
	}
}

func TestALostPartIsDamageAndIsSentAgain(t *testing.T) {
	bastion := newMemoryBastion()
	j := Open(t.TempDir(), Name{})
	begin(t, j, 1)
	lab.Must(t, errors.Join(j.saveResults(largeResults(2)), connect(t, j, bastion).Push(t.Context())))
	maps.DeleteFunc(bastion.files, func(name string, _ []byte) bool { return name != mirrorFile })

	empty := Open(t.TempDir(), Name{})
	replica := empty.Replica(bastion)
	_, _, err := replica.Compare(t.Context())
	lab.Must(t, err)
	if err := replica.Restore(t.Context()); err == nil || !strings.Contains(err.Error(), "damaged") || !empty.Empty() {
		t.Errorf("restoring gave %v", err)
	}
	lab.Must(t, connect(t, j, bastion).Push(t.Context()))
	if len(restoredResults(t, bastion)["big"].ByTarget) != 2 {
		t.Error("the copy was not mended")
	}
}

func TestACopyOfFormat1SurvivesAKillAtEachPointOfItsMigration(t *testing.T) {
	result := strings.Repeat("0123456789", 250_000)
	old := []byte(`{"version":1,"writer":"w","generation":3,"key":{"version":1,"key":"a2V5"},"pins":"PINS",` +
		`"applied":{"version":1,"members":[{"host":{"name":"a"}}],"groups":null},` +
		`"results":[{"version":1,"step":"big","hosts":{"a":{"result":"` + result + `"}}}],` +
		`"runs":[{"run":{"version":1,"id":"4","token":"t","result":"running"},"desired":{"version":1}}]}`)
	for lasts, migrated := 0, false; !migrated; lasts++ {
		bastion := newMemoryBastion()
		bastion.files[mirrorFile] = old
		replica := connect(t, Open(t.TempDir(), Name{}), bastion)
		bastion.lasts = lasts
		migrated = replica.Push(t.Context()) == nil

		next := Open(t.TempDir(), Name{})
		bastion.pins = ""
		connect(t, next, bastion)
		all, resultsErr := next.Results()
		record, recordErr := next.Record()
		run, runErr := next.OpenRun()
		_, desiredErr := next.Desired("4")
		key, keyErr := next.Key(false)
		lab.Must(t, errors.Join(resultsErr, recordErr, runErr, desiredErr, keyErr))
		whole := all["big"].ByTarget["a"].Stdout == result && len(record.Members) == 1 && run.Token == "t" && string(key.Bytes) == "key"
		if !whole || strings.TrimSpace(bastion.pins) != "PINS" || migrated == bytes.Equal(bastion.files[mirrorFile], old) {
			t.Fatalf("after %d writes, something is lost", lasts)
		}
	}
}

func expectRuns(t *testing.T, j *Journal, want ...string) {
	t.Helper()
	if ids, err := j.RunIDs(); err != nil || !slices.Equal(ids, want) {
		t.Errorf("the journal has the runs %v, %v; want %v", ids, err, want)
	}
}

func TestRetentionCountsBytesAndKeepsWhatIsResumed(t *testing.T) {
	j := Open(t.TempDir(), Name{})
	for range 5 {
		run := begin(t, j, 1)
		run.Resumes = []string{"1"}
		lab.Must(t, errors.Join(j.SaveRun(run), os.WriteFile(j.path("runs", run.ID, "log"), make([]byte, 10_000), 0o600)))
	}
	lab.Must(t, j.Prune(Retention{Runs: 50, Bytes: 35_000}, time.Now()))
	expectRuns(t, j, "5", "4", "3", "1")
	lab.Must(t, j.Prune(Retention{Runs: 1, Bytes: 1 << 30}, time.Now()))
	expectRuns(t, j, "5", "1")
}

func TestRetriesThatDidNothingNewFoldIntoOne(t *testing.T) {
	j := Open(t.TempDir(), Name{})
	for i, why := range []string{"down", "down", "down", "down", "refused"} {
		run := begin(t, j, 1)
		run.Result = plan.Failed
		run.Error = why
		if i == 0 {
			run.Steps[0].Tasks[0].Progress.Attempt = 1
		}
		lab.Must(t, j.End(run))
	}
	expectRuns(t, j, "5", "4", "1")
	if run, err := j.Successor("2"); err != nil || run.ID != "4" || run.Folded != 2 {
		t.Errorf("run 2 leads to %+v, %v", run, err)
	}
	lab.Must(t, j.removeRun("1"))
	if run, _ := j.Successor("1"); run != nil {
		t.Errorf("a run that was pruned leads to run %s", run.ID)
	}
}
