package journal

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/results"
)

type resultsDocument struct {
	Header
	Step      string                  `json:"step"`
	Sensitive bool                    `json:"sensitive,omitempty"`
	Tainted   bool                    `json:"tainted,omitempty"`
	Hosts     map[string]storedResult `json:"hosts"`
}

type storedResult struct {
	Stdout     string    `json:"result"`
	Structured any       `json:"structured_result,omitempty"`
	Time       time.Time `json:"time"`
	Withheld   bool      `json:"withheld,omitempty"`
}

func storeResults(step *results.Step) *resultsDocument {
	doc := &resultsDocument{Step: step.Name, Sensitive: step.Sensitive, Tainted: step.Tainted, Hosts: map[string]storedResult{}}
	for target, r := range step.ByTarget {
		doc.Hosts[target] = storedResult{Stdout: r.Stdout, Structured: r.Structured, Time: r.Time, Withheld: r.Withheld}
	}
	return doc
}

func (d *resultsDocument) load() *results.Step {
	step := &results.Step{Name: d.Step, Sensitive: d.Sensitive, Tainted: d.Tainted, ByTarget: map[string]results.Result{}}
	for target, r := range d.Hosts {
		step.ByTarget[target] = results.Result{Stdout: r.Stdout, Structured: r.Structured, Time: r.Time, Withheld: r.Withheld}
	}
	return step
}

// Results returns every step's results.
func (j *Journal) Results() (results.Set, error) {
	all := results.Set{}
	for _, path := range slices.Concat(j.resultFiles(false), j.resultFiles(true)) {
		var doc resultsDocument
		found, err := read(path, &doc)
		if err != nil {
			return nil, err
		}
		if found {
			all[doc.Step] = doc.load()
		}
	}
	return all, nil
}

func resultsDir(sensitive bool) string {
	if sensitive {
		return "secrets"
	}
	return "results"
}

func (j *Journal) resultFiles(sensitive bool) []string {
	entries, _ := os.ReadDir(j.path(resultsDir(sensitive)))
	var paths []string
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == ".json" && name[0] != '.' {
			paths = append(paths, j.path(resultsDir(sensitive), name))
		}
	}
	return paths
}

// SaveResults replaces a step's results. Sensitive ones go to a folder of their
// own, which is never copied to the bastion.
func (j *Journal) SaveResults(step *results.Step) error {
	name := "step-" + url.PathEscape(step.Name) + ".json"
	if err := write(j.path(resultsDir(step.Secret()), name), storeResults(step)); err != nil {
		return err
	}
	former := j.path(resultsDir(!step.Secret()), name)
	if err := os.Remove(former); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return writeError(former, err)
	}
	return nil
}
