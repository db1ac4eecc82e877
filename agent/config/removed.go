package config

import (
	"bytes"
	"os"
	"regexp"

	"github.com/muster/muster/inventory"
)

// MayNameRemoved reports whether a playbook step that has no hosts of its own may
// be meant for the group muster_removed. It is false only when the step and its
// playbook can both be read here, and neither leaves room for that.
func (s *Stage) MayNameRemoved(scope *Scope) bool {
	outline, err := s.Outline()
	if err != nil || bytes.Contains(outline, []byte(inventory.Removed)) {
		return true
	}
	playbook, err := os.ReadFile(s.localPlaybook(scope))
	if err != nil {
		return true
	}
	return regexp.MustCompile(inventory.Removed + `|import_playbook|hosts['"]?\s*:[\s>|\-]*[^\n]*\{[{%]`).Match(playbook)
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
