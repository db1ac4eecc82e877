package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/config"
)

// openDespiteMistakes falls back on the journals alone, so that a mistake in the
// configuration cannot keep a job from being seen or stopped.
func (a *app) openDespiteMistakes() ([]*agent.Reconciler, error) {
	reconcilers, mistake := a.openJournals()
	if mistake == nil {
		return reconcilers, nil
	}
	targets := a.journalsOfConfig(cmp.Or(a.namedConfig(), defaultConfig))
	if len(targets) == 0 {
		return nil, mistake
	}
	a.warn("going by the journal alone, since the configuration cannot be used: " + mistake.Error())
	return a.open(targets, stdinIsNoState, agent.Options{Observe: a.showWarnings})
}

// journalsOfConfig finds the journals of a file or folder without loading it.
func (a *app) journalsOfConfig(path string) []target {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return a.journalTargets(config.Empty(path))
	}
	targets := a.journalTargets(config.Empty(filepath.Dir(path)))
	return slices.DeleteFunc(targets, func(t target) bool { return t.pipeline.Name != config.NameOf(path) })
}
