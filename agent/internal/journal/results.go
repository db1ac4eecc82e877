package journal

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

// Results are one step's last good results. They outlive runs.
type Results struct {
	Header
	Step      string `json:"step"`
	Sensitive bool   `json:"sensitive,omitempty"`
	// Tainted is set when a step that is not sensitive has printed a secret.
	Tainted bool `json:"tainted,omitempty"`
	// Hosts is by inventory name, with "" for a step that ran on no host.
	Hosts map[string]Result `json:"hosts"`
}

// Secret reports whether the results must be hidden.
func (r *Results) Secret() bool { return r.Sensitive || r.Tainted }

// Result is what a step left on one host.
type Result struct {
	Stdout     string    `json:"result"`
	Structured any       `json:"structured_result,omitempty"`
	Time       time.Time `json:"time"`
	// Withheld is set when Stdout has a secret of the state's masked. The run
	// that made the result has the Whole of it.
	Withheld bool    `json:"withheld,omitempty"`
	Whole    *Result `json:"-"`
}

// Results returns every step's results, by step name.
func (j *Journal) Results() (map[string]*Results, error) {
	all := map[string]*Results{}
	for _, sensitive := range []bool{false, true} {
		for _, path := range j.resultFiles(sensitive) {
			results := &Results{}
			if found, err := read(path, results); err != nil {
				return nil, err
			} else if found {
				all[results.Step] = results
			}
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
func (j *Journal) SaveResults(results *Results) error {
	name := "step-" + url.PathEscape(results.Step) + ".json"
	if err := write(j.path(resultsDir(results.Secret()), name), results); err != nil {
		return err
	}
	former := j.path(resultsDir(!results.Secret()), name)
	if err := os.Remove(former); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return writeError(former, err)
	}
	return nil
}
