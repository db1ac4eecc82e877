package ansible

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// forecastFile is apart from the events because it holds whole files, and so must go with the secrets.
const forecastFile = "forecast.jsonl"

// Forecast is what a run in check mode found. Each list is in the order of the tasks,
// and a task that does the same on several hosts is there once.
type Forecast struct {
	Changes []TaskForecast
	// Unjudged tasks were passed over or failed because of check mode. Ran tasks have
	// check_mode: false, so they were carried out.
	Unjudged, Ran []TaskForecast
}

// TaskForecast is one task on some hosts.
type TaskForecast struct {
	Task  string     `json:"task"`
	Hosts []string   `json:"hosts"`
	Files []FileDiff `json:"files,omitempty"`
}

// FileDiff is what would become of one file, or of whatever else a module compares.
type FileDiff struct {
	Path string `json:"path"`
	// Diff has the hunks of a unified diff. Note is what is known where there are none.
	Diff string `json:"diff,omitempty"`
	Note string `json:"note,omitempty"`
}

// Plus gives what two runs of one playbook found, each on hosts of its own.
func (f Forecast) Plus(other Forecast) Forecast {
	return Forecast{Changes: joinTasks(f.Changes, other.Changes), Unjudged: joinTasks(f.Unjudged, other.Unjudged), Ran: joinTasks(f.Ran, other.Ran)}
}

// joinTasks goes by names, since each run gives its tasks other IDs.
func joinTasks(some, others []TaskForecast) []TaskForecast {
	if len(some) == 0 {
		return others
	}
	var joined taskList
	for _, task := range slices.Concat(some, others) {
		for _, host := range task.Hosts {
			joined.add(verdict{ID: task.Task, Task: task.Task, Host: host}, task.Files)
		}
	}
	return joined.sorted()
}

// verdict is one line of forecastFile.
type verdict struct {
	Host     string `json:"host"`
	Task     string `json:"task"`
	ID       string `json:"id"`
	Changed  bool   `json:"changed"`
	Unjudged bool   `json:"unjudged"`
	Ran      bool   `json:"ran"`
	Handler  bool   `json:"handler"`
	Diffs    []struct {
		Path, Before, After, Note string
	} `json:"diffs"`
}

func (p *Playbook) fetchForecast(ctx context.Context, ex provision.Executor, failed map[string]Failure) (Forecast, error) {
	file, err := ex.Get(ctx, p.file(forecastFile))
	if err != nil {
		return Forecast{}, fmt.Errorf("read what the playbook would change: %w", err)
	}
	defer file.Close()
	return p.readForecast(file, failed)
}

// readForecast does not count as unjudged the task at which a host has failed.
func (p *Playbook) readForecast(lines io.Reader, failed map[string]Failure) (Forecast, error) {
	var changes, unjudged, ran taskList
	// A handler is called by a change, so it is excused with the only ones that could have called it.
	isExcused := map[string]bool{}
	hasChanged := map[string]bool{}
	for decoder := json.NewDecoder(lines); ; {
		var next verdict
		// Half a line is left by a run that was killed, which has failed for that reason.
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return Forecast{Changes: changes.sorted(), Unjudged: unjudged.sorted(), Ran: ran.sorted()}, nil
		} else if err != nil {
			return Forecast{}, fmt.Errorf("read what the playbook would change: %w", err)
		}
		next.Task = oneLine(p.hide(next.Task))
		switch files, differs := p.compare(next); {
		case !next.Changed || next.Handler && isExcused[next.Host] && !hasChanged[next.Host]:
		case differs:
			hasChanged[next.Host] = true
			changes.add(next, files)
		default:
			isExcused[next.Host] = true
		}
		if failure, hasFailed := failed[next.Host]; next.Unjudged && (!hasFailed || failure.Task != next.Task) {
			unjudged.add(next, nil)
		}
		if next.Ran {
			ran.add(next, nil)
		}
	}
}

// compare reports no difference only if Compare has excused every one that Ansible saw.
func (p *Playbook) compare(v verdict) (files []FileDiff, differs bool) {
	excused := false
	for _, diff := range v.Diffs {
		file := FileDiff{Path: oneLine(p.hide(diff.Path)), Diff: p.Compare(diff.Before, diff.After), Note: p.hide(diff.Note)}
		if file.Diff != "" || file.Note != "" {
			files = append(files, file)
		}
		excused = excused || diff.Before != diff.After && file.Diff == ""
		differs = differs || diff.Before == diff.After
	}
	return files, differs || len(files) > 0 || !excused
}

func (p *Playbook) hide(text string) string {
	if p.Hide == nil || text == "" {
		return text
	}
	return p.Hide(text)
}

// taskList joins the hosts on which a task does the same.
type taskList struct {
	// tasks has each task's variants, and places has its index there.
	tasks  [][]*TaskForecast
	places map[string]int
	// variants are by task and files.
	variants map[string]*TaskForecast
}

func (l *taskList) add(v verdict, files []FileDiff) {
	if l.places == nil {
		l.places = map[string]int{}
		l.variants = map[string]*TaskForecast{}
	}
	if _, known := l.places[v.ID]; !known {
		l.places[v.ID] = len(l.tasks)
		l.tasks = append(l.tasks, nil)
	}
	key := fmt.Sprintf("%q %q %q", v.ID, v.Task, files)
	if l.variants[key] == nil {
		l.variants[key] = &TaskForecast{Task: v.Task, Files: files}
		l.tasks[l.places[v.ID]] = append(l.tasks[l.places[v.ID]], l.variants[key])
	}
	l.variants[key].Hosts = append(l.variants[key].Hosts, inventory.Printable(v.Host))
}

// sorted does not depend on which host answered first.
func (l *taskList) sorted() (all []TaskForecast) {
	for _, variants := range l.tasks {
		for _, variant := range variants {
			slices.SortFunc(variant.Hosts, inventory.NaturalCompare)
			variant.Hosts = slices.Compact(variant.Hosts)
		}
		slices.SortFunc(variants, func(a, b *TaskForecast) int { return inventory.NaturalCompare(a.Hosts[0], b.Hosts[0]) })
		for _, variant := range variants {
			all = append(all, *variant)
		}
	}
	return all
}
