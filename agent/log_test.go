package agent

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/test/lab"
)

// The API's clients come back with nothing but an offset, which may lie within a result.
func TestAHostsLogIsTheSameFromAnyOffset(t *testing.T) {
	dir := t.TempDir()
	r, err := Open(config.Empty(dir), "", Options{StateDir: dir})
	lab.Must(t, err)
	run := &plan.Run{ID: "1", Result: plan.Running, Steps: []*plan.RunStep{{Work: plan.Work{Step: "play"}, Type: "ansible", Result: plan.Running}}}
	lab.Must(t, r.engine.Journal.SaveRun(run))
	log, err := r.engine.Journal.OpenLog(run.ID)
	lab.Must(t, err)
	defer log.Close()

	var got, want []string
	var offset int64
	for i := range 6 {
		long := "    " + strings.Repeat("x", 50_000)
		own := []string{fmt.Sprintf("TASK [%d] ***", i), "--- before", "ok: [web] => {", long, "}"}
		want = append(want, own...)
		for _, line := range slices.Insert(own, 1, "ok: [web-1] => {", long, "}") {
			lab.Must(t, log.Append(journal.Origin{Step: "play", Stream: "a"}, line))
			reader := r.ReadLog(run.ID, LogFilter{Host: "web"}, offset)
			lines, err := reader.Next()
			lab.Must(t, err)
			for _, line := range lines {
				got = append(got, line.Text)
			}
			offset = reader.Offset()
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %.20q\nwant %.20q", got, want)
	}
	lab.Must(t, r.CheckLogFilter(run.ID, LogFilter{Host: "web-1"}))
	if err := r.CheckLogFilter(run.ID, LogFilter{Host: "we"}); !errors.Is(err, ErrNotFound) {
		t.Errorf("a host that has no line gives %v", err)
	}
}
