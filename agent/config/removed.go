package config

import (
	"bytes"
	"os"
	"regexp"

	"github.com/muster/muster/inventory"
)

// NamesRemoved reports whether a playbook step that has no hosts of its own is meant
// for the group muster_removed. That is not known when the playbook cannot be read
// here, imports another, or has a variable in a play's hosts.
func (s *Stage) NamesRemoved(scope *Scope) (names, known bool) {
	outline, _ := s.Outline() // evaluating the step reports a mistake in it
	playbook, err := os.ReadFile(s.localPlaybook(scope))
	if bytes.Contains(outline, []byte(inventory.Removed)) || bytes.Contains(playbook, []byte(inventory.Removed)) {
		return true, true
	}
	indirect := regexp.MustCompile(`import_playbook|hosts['"]?\s*:[\s>|\-]*[^\n]*\{[{%]`)
	return false, err == nil && !indirect.Match(playbook)
}

// localPlaybook is the playbook's file on this machine, or empty if it has none.
func (s *Stage) localPlaybook(scope *Scope) string {
	r := s.reader(scope, nil)
	r.Eval.AllowUnknown = true
	for _, file := range s.neededFiles(r) {
		if file.attribute == "playbook" {
			return file.path
		}
	}
	return ""
}
