package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory"
)

const logPoll = 200 * time.Millisecond

type logPage struct {
	Lines []agent.LogLine `json:"lines"`
	Next  int64           `json:"next"`
	Done  bool            `json:"done"`
	// Truncated is set when a tail has left out the start of the log.
	Truncated bool `json:"truncated,omitempty"`
}

type logQuery struct {
	offset int64
	// tail is how many bytes to start before the end, or 0 to start at the offset.
	tail     int64
	download bool
	wait     time.Duration
	filter   agent.LogFilter
	asText   bool
}

func parseLogQuery(r *http.Request) (logQuery, error) {
	values := r.URL.Query()
	offset, err := strconv.ParseInt(cmp.Or(values.Get("offset"), "0"), 10, 64)
	if err != nil || offset < 0 {
		return logQuery{}, refusalf(http.StatusBadRequest, "offset is 0, or the `next` of an earlier answer")
	}
	var tail int64
	if values.Has("tail") {
		tail, err = strconv.ParseInt(values.Get("tail"), 10, 64)
		if err != nil || tail < 1 || offset > 0 {
			return logQuery{}, refusalf(http.StatusBadRequest, "tail is a number of bytes, at least 1, and takes the place of offset")
		}
	}
	patience, err := time.ParseDuration(cmp.Or(values.Get("wait"), "0s"))
	if err != nil || patience < 0 {
		return logQuery{}, refusalf(http.StatusBadRequest, "wait is a duration such as 20s")
	}
	format := cmp.Or(values.Get("format"), "json")
	if format != "json" && format != "text" {
		return logQuery{}, refusalf(http.StatusBadRequest, "format is json or text, not %q", format)
	}
	download, err := wantsDownload(r)
	if err != nil {
		return logQuery{}, err
	}
	if download && format != "text" {
		return logQuery{}, refusalf(http.StatusBadRequest, "download goes with format=text")
	}
	return logQuery{
		offset:   offset,
		tail:     tail,
		download: download,
		wait:     min(patience, longestWait),
		filter:   agent.LogFilter{Step: values.Get("step"), Host: values.Get("host")},
		asText:   format == "text",
	}, nil
}

func showLog(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	query, err := parseLogQuery(r)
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
	if query.tail > 0 {
		query.offset, err = reconciler.LogTail(run.ID, query.filter, query.tail)
		if err != nil {
			return err
		}
	}
	if query.download {
		attach(w, reconciler, "log", query.fileName(run)...)
	}
	if query.asText {
		writeLogText(w, r, reconciler, run.ID, query)
		return nil
	}
	page, err := awaitLog(r.Context(), reconciler, run, query)
	if err != nil {
		return err
	}
	page.Truncated = query.isTruncated()
	return sendJSON(w, r, http.StatusOK, page)
}

func (q logQuery) isTruncated() bool { return q.tail > 0 && q.offset > 0 }

// fileName keeps a part of a log from being saved under the name of the whole.
func (q logQuery) fileName(run *agent.Run) []string {
	words := []string{"run", run.ID}
	if q.filter.Step != "" {
		words = append(words, "step", q.filter.Step)
	}
	if q.filter.Host != "" {
		words = append(words, "host", q.filter.Host)
	}
	if q.offset > 0 {
		words = append(words, "end")
	}
	return words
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
	if query.isTruncated() {
		fmt.Fprint(w, "\t\t[muster: earlier lines are left out]\n")
	}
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
