package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/results"
)

// resultsDocument starts the file of a step's results. One line follows for each result.
type resultsDocument struct {
	Header
	Step      string `json:"step"`
	Sensitive bool   `json:"sensitive,omitempty"`
	Tainted   bool   `json:"tainted,omitempty"`
	// Hosts has the results in format 1.
	Hosts map[string]storedResult `json:"hosts,omitempty"`

	loaded *results.Step
}

type storedResult struct {
	Stdout     string    `json:"result"`
	Structured any       `json:"structured_result,omitempty"`
	Time       time.Time `json:"time"`
	Withheld   bool      `json:"withheld,omitempty"`
}

func (r storedResult) load() results.Result {
	return results.Result{Stdout: r.Stdout, Structured: r.Structured, Time: r.Time, Withheld: r.Withheld}
}

type resultLine struct {
	Target string `json:"host"`
	storedResult
}

func (d *resultsDocument) validate() error {
	if d.Step == "" {
		return errors.New("it names no step")
	}
	d.loaded = &results.Step{Name: d.Step, Sensitive: d.Sensitive, Tainted: d.Tainted, ByTarget: map[string]results.Result{}}
	for target, stored := range d.Hosts {
		d.loaded.ByTarget[target] = stored.load()
	}
	return nil
}

func (d *resultsDocument) apply(change []byte) error {
	var line resultLine
	if err := decodeChange(change, &line); err != nil {
		return err
	}
	d.loaded.Keep(line.Target, line.load())
	return nil
}

func resultsHeading(step *results.Step) ([]byte, error) {
	return encode(&resultsDocument{Step: step.Name, Sensitive: step.Sensitive, Tainted: step.Tainted})
}

// inOrder has the controller last, since a host's result would replace its one.
func inOrder(step *results.Step) []string {
	targets := slices.Sorted(maps.Keys(step.ByTarget))
	slices.Reverse(targets)
	return targets
}

func writeResults(to io.Writer, step *results.Step) error {
	for _, target := range inOrder(step) {
		r := step.ByTarget[target]
		line, err := encodeLine(resultLine{target, storedResult{Stdout: r.Stdout, Structured: r.Structured, Time: r.Time, Withheld: r.Withheld}})
		if err != nil {
			return fmt.Errorf("encode the result of step %q: %w", step.Name, err)
		}
		if _, err := to.Write(line); err != nil {
			return err
		}
	}
	return nil
}

// Results returns every step's results.
func (j *Journal) Results() (results.Set, error) {
	all := results.Set{}
	for _, name := range slices.Concat(j.resultFiles(false), j.resultFiles(true)) {
		var doc resultsDocument
		found, err := read(j.path(name), &doc)
		if err != nil {
			return nil, err
		}
		if found {
			all[doc.Step] = doc.loaded
		}
	}
	return all, nil
}

// resultsDir keeps secret results apart, in a folder that is never copied to the bastion.
func resultsDir(secret bool) string {
	if secret {
		return "secrets"
	}
	return "results"
}

func (j *Journal) resultsPath(step string, secret bool) string {
	return j.path(resultsDir(secret), "step-"+url.PathEscape(step)+".json")
}

// resultFiles gives names within the journal.
func (j *Journal) resultFiles(secret bool) []string {
	entries, _ := os.ReadDir(j.path(resultsDir(secret)))
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == ".json" && name[0] != '.' {
			names = append(names, filepath.Join(resultsDir(secret), name))
		}
	}
	return names
}

// AddResults adds some of a step's results to those that are stored. The others
// move with them if the step has become secret, or is so no longer.
func (j *Journal) AddResults(some *results.Step) error {
	heading, err := resultsHeading(some)
	if err != nil {
		return err
	}
	// A crash can leave both files, and the secret one would then be read.
	if _, err := os.Stat(j.resultsPath(some.Name, !some.Secret())); err != nil {
		lines := func(to io.Writer) error { return writeResults(to, some) }
		if appended, err := appendChanges(j.resultsPath(some.Name, some.Secret()), heading, lines); appended || err != nil {
			return err
		}
	}
	all, err := j.resultsOf(some.Name)
	if err != nil {
		return err
	}
	all.Sensitive = some.Sensitive
	all.Tainted = some.Tainted
	for _, target := range inOrder(some) {
		all.Keep(target, some.ByTarget[target])
	}
	return j.saveResults(all)
}

// DropReplacedResults writes a step's file again, with only the present results.
func (j *Journal) DropReplacedResults(step string) error {
	all, err := j.resultsOf(step)
	if err != nil {
		return err
	}
	return j.saveResults(all)
}

func (j *Journal) resultsOf(step string) (*results.Step, error) {
	for _, secret := range []bool{true, false} {
		var doc resultsDocument
		if found, err := read(j.resultsPath(step, secret), &doc); found || err != nil {
			return doc.loaded, err
		}
	}
	return &results.Step{Name: step, ByTarget: map[string]results.Result{}}, nil
}

func (j *Journal) saveResults(step *results.Step) error {
	heading, err := resultsHeading(step)
	if err != nil {
		return err
	}
	return j.replaceResults(step, func(to io.Writer) error {
		if _, err := to.Write(heading); err != nil {
			return err
		}
		return writeResults(to, step)
	})
}

func (j *Journal) replaceResults(step *results.Step, fill func(io.Writer) error) error {
	if err := replaceFile(j.resultsPath(step.Name, step.Secret()), fill); err != nil {
		return err
	}
	former := j.resultsPath(step.Name, !step.Secret())
	if err := os.Remove(former); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return writeError(former, err)
	}
	return nil
}
