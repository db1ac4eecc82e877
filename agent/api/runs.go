package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory"
)

const logPoll = 200 * time.Millisecond

// dropHosts keeps lists of runs small, however large the fleet.
func dropHosts(run *agent.Run) {
	if run != nil {
		for i := range run.Steps {
			run.Steps[i].Hosts = []agent.RunHost{}
		}
	}
}

func listRuns(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	runs, err := reconciler.Runs()
	if err != nil {
		return err
	}
	for _, run := range runs {
		dropHosts(run)
		withholdCommand(r, run)
	}
	return sendJSON(w, r, http.StatusOK, map[string]any{"runs": runs})
}

func showHistory(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	runs, err := reconciler.History(r.PathValue("host"))
	if err != nil {
		return err
	}
	withholdCommands(r, runs)
	return sendJSON(w, r, http.StatusOK, map[string]any{"runs": runs})
}

func findRun(r *http.Request, reconciler *agent.Reconciler) (*agent.Run, error) {
	if id := r.PathValue("run"); id != "latest" {
		return reconciler.Run(id)
	}
	return reconciler.Run("")
}

func showRun(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	run, err := findRun(r, reconciler)
	if err != nil {
		return err
	}
	withholdCommand(r, run)
	return sendJSON(w, r, http.StatusOK, run)
}

type logPage struct {
	Lines []agent.LogLine `json:"lines"`
	Next  int64           `json:"next"`
	Done  bool            `json:"done"`
}

type logQuery struct {
	offset int64
	wait   time.Duration
	filter agent.LogFilter
	asText bool
}

func parseLogQuery(values url.Values) (logQuery, error) {
	offset, err := strconv.ParseInt(cmp.Or(values.Get("offset"), "0"), 10, 64)
	if err != nil || offset < 0 {
		return logQuery{}, refusalf(http.StatusBadRequest, "offset is 0, or the `next` of an earlier answer")
	}
	patience, err := time.ParseDuration(cmp.Or(values.Get("wait"), "0s"))
	if err != nil || patience < 0 {
		return logQuery{}, refusalf(http.StatusBadRequest, "wait is a duration such as 20s")
	}
	format := cmp.Or(values.Get("format"), "json")
	if format != "json" && format != "text" {
		return logQuery{}, refusalf(http.StatusBadRequest, "format is json or text, not %q", format)
	}
	return logQuery{
		offset: offset,
		wait:   min(patience, longestWait),
		filter: agent.LogFilter{Step: values.Get("step"), Host: values.Get("host")},
		asText: format == "text",
	}, nil
}

func showLog(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	query, err := parseLogQuery(r.URL.Query())
	if err != nil {
		return err
	}
	run, err := findRun(r, reconciler)
	if err != nil {
		return err
	}
	if isCommand(run) {
		if err := requireRole(r, readsCommands, "the output of exec"); err != nil {
			return err
		}
	}
	if query.asText {
		writeLogText(w, r, reconciler, run.ID, query)
		return nil
	}
	page, err := awaitLog(r.Context(), reconciler, run, query)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, page)
}

// awaitLog waits for new lines. It reads the run's result before the log, so
// that no line can be written after a page that says Done.
func awaitLog(ctx context.Context, reconciler *agent.Reconciler, run *agent.Run, query logQuery) (logPage, error) {
	ctx, cancel := context.WithTimeout(ctx, query.wait)
	defer cancel()
	log := reconciler.ReadLog(run.ID, query.filter, query.offset)
	for {
		lines, err := log.Next()
		page := logPage{Lines: lines, Next: log.Offset(), Done: len(lines) == 0 && run.Result != agent.ResultRunning}
		if err != nil || len(lines) > 0 || page.Done {
			return page, err
		}
		timeIsUp := wait.Sleep(ctx, logPoll) != nil
		if timeIsUp {
			return page, nil
		}
		run, err = reconciler.Run(run.ID)
		if err != nil {
			return page, err
		}
	}
}

// writeLogText streams what there is so far, in a form that is safe to curl into a terminal.
func writeLogText(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler, id string, query logQuery) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	log := reconciler.ReadLog(id, query.filter, query.offset)
	for {
		lines, err := log.Next()
		if err != nil || r.Context().Err() != nil {
			// The status has been sent, so only a broken stream can say that the log is cut short.
			panic(http.ErrAbortHandler)
		}
		if len(lines) == 0 {
			return
		}
		for _, line := range lines {
			fmt.Fprintf(w, "%s\t%s\t%s\n", inventory.Printable(line.Step), inventory.Printable(line.Host), inventory.Printable(line.Text))
		}
	}
}
