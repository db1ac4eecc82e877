package source

import (
	"errors"
	"github.com/muster/muster/inventory/source/internal/backend"
)

func locate(spec Spec) (backend.Backend, string, error) { return nil, "", errors.New("unfinished") }
func isURL(string) bool                                 { return false }
func hasWorkspaces(string) bool                         { return true }
func openURL(from, workspace string, env environment) (backend.Backend, string, error) {
	return nil, "", errors.New("unfinished")
}
