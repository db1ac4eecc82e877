package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

func (w *world) journalPath(name string) string {
	return w.Path(".muster/muster/default/journal/" + name)
}

// inventoryPath is the inventory where Ansible would run.
func (w *world) inventoryPath() string {
	if w.bastion != nil {
		return w.bastion.Path("muster/muster/default/inventory.ini")
	}
	return w.Path(".muster/muster/default/inventory.ini")
}

func glob(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern)
		paths = append(paths, matches...)
	}
	return paths
}

// standingFiles are those that every run replaces.
func (w *world) standingFiles() []string {
	return append(
		glob(w.journalPath("*.json"), w.journalPath("results/*.json"), filepath.Dir(w.inventoryPath())+"/journal/*.json"),
		w.inventoryPath())
}

func (w *world) expectWholeFiles() {
	w.areWhole("after a kill", append(w.standingFiles(), glob(w.journalPath("runs/*/*.json"))...))
}

// watchFiles reads the files all the time. What a reader can see, a crash can
// leave, and few kills would fall in the instant in which a file is written.
func (w *world) watchFiles() (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		for ctx.Err() == nil && w.areWhole("as it was written", w.standingFiles()) {
			time.Sleep(2 * time.Millisecond)
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func (w *world) areWhole(when string, paths []string) bool {
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if os.IsNotExist(err) {
			continue
		}
		whole := bytes.Contains(content, []byte("whole=inventory\n")) && bytes.HasSuffix(content, []byte("\n"))
		if strings.HasSuffix(path, ".json") {
			whole = json.Valid(content)
		}
		if err != nil || !whole {
			w.t.Errorf("%s is torn %s (error %v): %q", path, when, err, content)
			return false
		}
	}
	return true
}
