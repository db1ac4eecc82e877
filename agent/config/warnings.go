package config

import (
	"cmp"
	"fmt"
	"os"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/inventory/rules"
)

// Warnings lists what is valid, but will not work on this machine as it is now.
func (p *Pipeline) Warnings() []string {
	var warnings []string
	// With no variables, whatever depends on the state fails and is passed over.
	e := newEvaluation(&hcl.EvalContext{Functions: rules.Functions(p.Dir)}, p.Dir)
	e.AllowUnknown = true
	for _, stage := range p.Stages {
		e.Problems = nil
		for _, file := range stage.readFiles(e.Block(stage.node)) {
			if _, err := os.Stat(file.path); err != nil && !e.Problems.HasErrors() {
				at := stage.node.Body.Attributes[file.attribute].NameRange
				warnings = append(warnings, fmt.Sprintf("%s:%d: %s names %s, which is not there", at.Filename, at.Start.Line, file.attribute, file.path))
			}
		}
	}
	for _, notify := range p.Notify {
		if notify.URL == "" && notify.URLFile == "" {
			warnings = append(warnings, fmt.Sprintf("%s: the url of notify %q is empty, so nothing would be sent; is its variable set?",
				p.file.SrcRange.Filename, cmp.Or(notify.Name, notify.Format)))
		}
	}
	return warnings
}
