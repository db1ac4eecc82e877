package ansible

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/localhost"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// ErrHostsFailed marks a run that went wrong only for the hosts of
// Report.Failed. Every other host saw the playbook to its end.
var ErrHostsFailed = errors.New("the playbook failed")

// ErrNoHostMatched marks a run that was sound, but had no task for any of its hosts.
var ErrNoHostMatched = errors.New("matched no host")

// Report says what a run did to the inventory's hosts. A host that no play
// touched, or that was cut short by another's failure, is in neither list.
type Report struct {
	Passed  []string
	Failed  map[string]Failure
	Pace    Pace
	Tallies Tallies
	// Forecast is that of a run in check mode.
	Forecast Forecast
}

// Failure is the task at which a host stopped. Its text is safe to print.
type Failure struct {
	Task, Message string
	Unreachable   bool
	fatal         bool
}

func (f Failure) String() string {
	if f.Unreachable {
		return fmt.Sprintf(`unreachable at task "%s": %s`, f.Task, f.Message)
	}
	return fmt.Sprintf(`task "%s": %s`, f.Task, f.Message)
}

// Judge reads the events of the run that has just ended with code. Ansible exits
// 0 for several kinds of doing nothing, so the code alone cannot decide. explain,
// unless nil, may reword a host's failure.
func (p *Playbook) Judge(ctx context.Context, ex provision.Executor, code int, explain func(host string, failure Failure) Failure) (Report, error) {
	var run history
	file, err := ex.Get(ctx, p.file(eventsFile))
	if err == nil {
		defer file.Close()
		run, err = readHistory(file, p.Hide)
	}
	if errors.Is(err, fs.ErrNotExist) && code == 0 {
		// The job makes the file first of all, so it has been removed since.
		return Report{}, fmt.Errorf("%w: ansible-playbook exited with code 0, but its events are gone", provision.ErrOutcomeUnknown)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Report{}, fmt.Errorf("ansible-playbook exited with code %d, but its events cannot be read: %w", code, err)
	}
	if p.Compare != nil {
		// Nothing was compared on such a host.
		code = run.failLostHosts(code)
	}
	if explain != nil {
		for host, failure := range run.failures {
			run.failures[host] = explain(host, failure)
		}
	}
	report, err := p.judge(run, code)
	report.Pace = run.pace.summary()
	report.Tallies = run.tally.tallies
	if p.Compare == nil || len(run.plays) == 0 {
		return report, err
	}
	var unread error
	report.Forecast, unread = p.fetchForecast(ctx, ex, report.Failed)
	if unread != nil {
		return Report{}, unread
	}
	return report, err
}

func (p *Playbook) judge(run history, code int) (Report, error) {
	if err := p.checkWorked(run, code); err != nil {
		return Report{}, err
	}
	switch {
	case run.totals == nil && code == 0:
		return Report{}, errors.New("ansible-playbook exited with code 0 but ran no play to its end; its output says what it did")
	case run.totals == nil:
		return Report{}, fmt.Errorf("ansible-playbook stopped with exit code %d%s; its output says why", code, run.position())
	}

	listed := nameSet(p.Hosts)
	report := Report{Failed: map[string]Failure{}}
	var failed []string
	for _, host := range slices.SortedFunc(maps.Keys(run.totals), inventory.NaturalCompare) {
		switch {
		// Old versions count a rescued task as a failure, and exit 0.
		case code != 0 && run.totals[host] > 0:
			failed = append(failed, host)
			if listed[host] {
				report.Failed[host] = run.failures[host]
			}
		case listed[host]:
			report.Passed = append(report.Passed, host)
		}
	}
	switch {
	case code == 0:
		return report, p.checkMatched(run, listed)
	case len(failed) == 0:
		return Report{}, fmt.Errorf("ansible-playbook exited with code %d although no host failed; its output says why", code)
	case len(failed) > len(report.Failed) || run.cutShort() && p.othersThan(report.Failed):
		report.Passed = nil
		return report, fmt.Errorf("the playbook stopped before its end: %s", run.describe(failed))
	}
	return report, fmt.Errorf("%w on %s", ErrHostsFailed, run.describe(failed))
}

// checkMatched lets a play on an empty group pass, so long as some play had hosts.
func (p *Playbook) checkMatched(run history, listed map[string]bool) error {
	if len(run.totals) == 0 {
		return fmt.Errorf("the playbook %s %w, or ran no task on any; compare the hosts of its plays%s with the inventory's groups",
			p.Path, ErrNoHostMatched, run.playNames())
	}
	wantsHosts := p.limitInArgs() || slices.ContainsFunc(p.Limit, func(name string) bool { return !localhost.IsName(name) })
	for host := range run.totals {
		if !wantsHosts || listed[host] || !localhost.IsName(host) {
			return nil
		}
	}
	return fmt.Errorf("the playbook %s %w but localhost under its limit%s; compare the hosts of its plays%s with the step's",
		p.Path, ErrNoHostMatched, sample(p.Limit), run.playNames())
}

// othersThan reports whether the run was meant for any host besides these.
func (p *Playbook) othersThan(failed map[string]Failure) bool {
	meant := p.Hosts
	excluded := nameSet(p.Exclude)
	if p.Limit != nil {
		meant = p.Limit
	}
	return slices.ContainsFunc(meant, func(name string) bool {
		_, hasFailed := failed[name]
		return !hasFailed && !excluded[name] && !localhost.IsName(name)
	})
}

func nameSet(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// shown is how many names or failures one message spells out.
const shown = 5

// sample gives " (a, b and 3 more)", or nothing for no names.
func sample(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return " (" + abridge(names, ", ") + ")"
}

func abridge(items []string, separator string) string {
	if len(items) <= shown {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], separator), len(items)-shown)
}
