package agent

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/reconcile"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/internal/playlog"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
)

// LogFilter narrows a run's log. An empty field lets everything through.
type LogFilter struct {
	// Step also names a check.
	Step string
	// Host keeps that host's lines. Of a playbook's, which have no Host, it keeps the
	// host's results under their headings, its recap, and errors that stop them all.
	Host string
}

// LogReader reads a run's log through a filter, also while it grows.
type LogReader struct {
	reconciler *Reconciler
	id         string
	filter     LogFilter
	offset     int64

	// playbooks has a filter for each attempt. It is nil until a host's first page is read.
	playbooks map[string]*playlog.Filter
	address   string
}

// ReadLog starts at an offset, which is 0 or the Offset of an earlier reader.
func (r *Reconciler) ReadLog(id string, filter LogFilter, offset int64) *LogReader {
	return &LogReader{reconciler: r, id: id, filter: filter, offset: max(offset, 0)}
}

// LogTail gives an offset for ReadLog that leaves about the last bytes of what the filter
// lets through. It is 0 for a log that has no more.
func (r *Reconciler) LogTail(id string, filter LogFilter, bytes int64) (int64, error) {
	run, err := r.engine.FindRun(id)
	if err != nil {
		return 0, err
	}
	return r.engine.TailOffset(run.ID, bytes, func(origin journal.Origin) bool {
		// Only reading a playbook's lines tells whose they are, so they are not counted for one host.
		return (filter.Step == "" || origin.Step == filter.Step) && (filter.Host == "" || origin.Host == filter.Host)
	})
}

// Offset is where the next page begins. It stays as it is at the end of the log.
func (l *LogReader) Offset() int64 { return l.offset }

// Next returns a bounded page. It has no lines only at the end of the log.
func (l *LogReader) Next() ([]LogLine, error) {
	// A reader that starts in the middle has to catch up, so pages must not be few lines each.
	const enough = 1000
	run, err := l.reconciler.engine.FindRun(l.id)
	if err != nil {
		return nil, err
	}
	if l.filter.Host != "" && l.playbooks == nil {
		if err := l.catchUp(run); err != nil {
			return nil, err
		}
	}
	lines := []LogLine{}
	for size := 0; len(lines) < enough && size < journal.MaxLine; {
		stored, next, err := l.reconciler.engine.ReadLog(run.ID, l.offset)
		if err != nil || next == l.offset {
			return lines, err
		}
		l.offset = next
		for _, line := range stored {
			for _, text := range l.take(run, line) {
				lines = append(lines, viewLogLine(journal.Line{Origin: line.Origin, Text: text}))
				size += len(text)
			}
		}
	}
	return lines, nil
}

func viewLogLine(line journal.Line) LogLine {
	return LogLine{Step: line.Step, Host: line.Host, Text: line.Text, Note: line.Stream == ""}
}

// take gives the texts to show for a line, which may have been held back until it came.
func (l *LogReader) take(run *plan.Run, line journal.Line) []string {
	switch {
	case l.filter.Step != "" && line.Step != l.filter.Step:
		return nil
	case l.filter.Host == "" || line.Host == l.filter.Host:
		return []string{line.Text}
	case line.Host != "" || line.Stream == "":
		return nil
	}
	playbook, seen := l.playbooks[line.Stream]
	if !seen {
		playbook = l.playbookFilter(run, line.Step)
		l.playbooks[line.Stream] = playbook
	}
	switch {
	case playbook != nil:
		return playbook.Take(line.Text)
	case l.filter.Host == targets.Label(plan.Controller, l.reconciler.pipeline.Bastion):
		// A script with no hosts ran here, and messages say that it did on localhost.
		return []string{line.Text}
	}
	return nil
}

// playbookFilter is nil for a step that is no playbook.
func (l *LogReader) playbookFilter(run *plan.Run, name string) *playlog.Filter {
	for _, step := range run.Steps {
		if step.Name() == name && step.Type == "ansible" {
			// The run may have been read just before the step's hosts were chosen.
			takesPart := len(step.Tasks) == 0 || slices.Contains(hostsIn(step), l.filter.Host)
			return &playlog.Filter{Host: l.filter.Host, Address: l.address, General: takesPart}
		}
	}
	return nil
}

// catchUp reads what precedes the offset, since a playbook's line is known only by those before it.
func (l *LogReader) catchUp(run *plan.Run) error {
	engine := l.reconciler.engine
	record, err := engine.Journal.Record()
	if err != nil {
		return err
	}
	for _, member := range record.Members {
		if member.Host.Name == l.filter.Host {
			l.address = member.Host.ShownAddress()
		}
	}
	l.playbooks = map[string]*playlog.Filter{}
	left, err := linesBefore(engine, run.ID, l.offset)
	for offset := int64(0); left > 0 && err == nil; {
		var stored []journal.Line
		stored, offset, err = engine.ReadLog(run.ID, offset)
		if len(stored) == 0 {
			break
		}
		for _, line := range stored[:min(left, len(stored))] {
			l.take(run, line)
		}
		left -= len(stored)
	}
	return err
}

// linesBefore counts the lines up to an offset. A page need not end there, so it reads
// from the start and from the offset until both have come to the same place.
func linesBefore(engine *reconcile.Engine, id string, offset int64) (int, error) {
	count := 0
	for fromStart := int64(0); fromStart != offset; {
		lines, next, err := engine.ReadLog(id, min(fromStart, offset))
		if err != nil || len(lines) == 0 {
			return 0, err
		}
		if fromStart < offset {
			fromStart = next
			count += len(lines)
		} else {
			offset = next
			count -= len(lines)
		}
	}
	return count, nil
}

// hostsIn names the hosts that a step is for or about, some of them more than once.
func hostsIn(step *plan.RunStep) []string {
	hosts := slices.Concat(step.Work.Added, step.Work.Updated, step.Work.Removed)
	if len(step.Tasks) > 0 {
		hosts = nil
	}
	for _, task := range step.Tasks {
		hosts = append(hosts, task.Targets()...)
		for _, result := range task.HostResults() {
			hosts = append(hosts, result.Name)
		}
	}
	return hosts
}

// CheckLogFilter gives an error that wraps ErrNotFound if neither the run nor the
// pipeline knows the filter's step or host.
func (r *Reconciler) CheckLogFilter(id string, filter LogFilter) error {
	run, err := r.engine.FindRun(id)
	if err != nil {
		return err
	}
	record, err := r.engine.Journal.Record()
	if err != nil {
		return err
	}
	var steps []string
	hosts := []string{plan.Localhost}
	for _, stage := range r.pipeline.Stages {
		steps = append(steps, stage.Name)
	}
	for _, step := range run.Steps {
		steps = append(steps, step.Name())
		hosts = append(hosts, hostsIn(step)...)
	}
	for _, member := range record.Members {
		hosts = append(hosts, member.Host.Name)
	}
	if filter.Host != "" && !slices.Contains(hosts, filter.Host) {
		// Only its output knows a host that a playbook has added.
		if lines, _ := r.ReadLog(run.ID, LogFilter{Host: filter.Host}, 0).Next(); len(lines) > 0 {
			hosts = append(hosts, filter.Host)
		}
	}
	return cmp.Or(unknownName("step or check", filter.Step, steps), unknownName("host", filter.Host, hosts))
}

func unknownName(what, name string, known []string) error {
	if name == "" || slices.Contains(known, name) {
		return nil
	}
	known = slices.DeleteFunc(known, func(name string) bool { return name == plan.Controller })
	slices.SortFunc(known, inventory.NaturalCompare)
	return fmt.Errorf("the %s %q is %w; there are %s", what, name, ErrNotFound, prose.List(slices.Compact(known), 8))
}
