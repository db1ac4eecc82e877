package state

import (
	"io"

	"github.com/muster/muster/inventory/state/internal/scan"
)

// sniff reads the members of a JSON object until they tell its kind, and returns
// a reader of the whole object. KindShow includes plans. Terraform's own layout
// tells at once; with keys in another order it may take the whole document.
//
// Names alone do not tell, since an output can be called "version" or
// "resources". But in `output -json` every member is an object.
func sniff(r io.Reader, line int) (Kind, io.Reader, error) {
	var seen spool
	s := scan.New(io.TeeReader(r, &seen), line)
	kind := KindOutputs
	hasVersion := false
	hasBody := false
	for name := range s.Members {
		first := s.Peek()
		isNumber := first >= '0' && first <= '9'
		switch string(name) {
		case "format_version":
			if first == '"' {
				kind = KindShow
			}
		case "lineage", "encryption_version":
			if first == '"' {
				kind = KindState
			}
		case "version":
			hasVersion = isNumber || first == '"'
		case "serial":
			hasBody = hasBody || isNumber
		case "terraform_version":
			hasBody = hasBody || first == '"'
		case "resources":
			hasBody = true
		case "modules":
			hasBody = hasBody || first == '['
		case "outputs", "backend", "state_store":
			hasBody = hasBody || first == '{'
		}
		if kind == KindOutputs && hasVersion && hasBody {
			kind = KindState
		}
		if kind != KindOutputs {
			break
		}
		s.Skip()
	}
	return kind, io.MultiReader(seen.reader(), r), s.Err()
}
