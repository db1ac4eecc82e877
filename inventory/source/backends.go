package source

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/inventory/source/internal/azure"
	"github.com/muster/muster/inventory/source/internal/backend"
	"github.com/muster/muster/inventory/source/internal/gcs"
	"github.com/muster/muster/inventory/source/internal/hcp"
	"github.com/muster/muster/inventory/source/internal/httpstate"
	"github.com/muster/muster/inventory/source/internal/postgres"
	"github.com/muster/muster/inventory/source/internal/s3"
)

// remoteBackends lists the backends that muster reads by itself. Any other is
// read with `state pull`. To add one, write a package under internal/ and add
// its row here.
func remoteBackends() []remoteBackend {
	return []remoteBackend{
		{types: []string{"s3"}, open: s3.Open, schemes: []string{"s3"}, openURL: s3.OpenURL},
		{types: []string{"gcs"}, open: withPull("gcs", gcs.Open), schemes: []string{"gs"}, openURL: gcs.OpenURL},
		{types: []string{"azurerm"}, open: withPull("azurerm", azure.Open), schemes: []string{"azurerm"}, openURL: azure.OpenURL},
		{types: []string{"cloud", "remote"}, open: hcp.Open, schemes: []string{"tfe"}, openURL: hcp.OpenURL, workspaceIn: hcp.WorkspaceIn},
		{types: []string{"pg"}, open: postgres.Open, schemes: []string{"postgres", "postgresql"}, openURL: postgres.OpenURL},
		{types: []string{"http"}, open: httpstate.Open, schemes: []string{"http", "https"}, openURL: httpstate.OpenURL, oneState: true},
	}
}

// remoteBackend says how one backend is named and opened. Opening connects to
// nothing, and its errors quote no URL or setting, since those can hold a password.
type remoteBackend struct {
	// types are its names in Terraform's backend block.
	types []string
	open  func(backend.Block) (backend.Backend, error)

	// schemes start the URLs that name it as a source.
	schemes []string
	openURL func(backend.URL) (backend.Backend, error)
	// workspaceIn, if set, gives the workspace that a URL itself names, or "".
	workspaceIn func(*url.URL) string

	// oneState is set when the backend has no workspaces.
	oneState bool
}

func backendOfType(name string) (remoteBackend, bool) {
	for _, remote := range remoteBackends() {
		if slices.Contains(remote.types, name) {
			return remote, true
		}
	}
	return remoteBackend{}, false
}

func backendOfURL(from string) (remoteBackend, *url.URL, error) {
	address, err := url.Parse(from)
	if err != nil {
		return remoteBackend{}, nil, errors.New("the source is not a valid URL; write special characters in a password as %XX")
	}
	var known []string
	for _, remote := range remoteBackends() {
		if slices.Contains(remote.schemes, address.Scheme) {
			return remote, address, nil
		}
		for _, scheme := range remote.schemes {
			known = append(known, scheme+"://")
		}
	}
	return remoteBackend{}, nil, fmt.Errorf("%s:// is not a kind of source; use %s, or name the Terraform directory, which works for every backend",
		address.Scheme, attr.Alternatives(known))
}

func (r remoteBackend) workspaceOf(address *url.URL) string {
	if r.workspaceIn == nil {
		return ""
	}
	return r.workspaceIn(address)
}

// openURL gives the backend that a URL names, and the name of its workspace.
func openURL(spec Spec) (backend.Backend, string, error) {
	remote, address, err := backendOfURL(spec.From)
	if err != nil {
		return nil, "", err
	}
	opened, err := remote.openURL(backend.URL{Address: address, Workspace: spec.Workspace, Templated: spec.templated, Env: spec.Env})
	return opened, cmp.Or(spec.Workspace, remote.workspaceOf(address), defaultWorkspace), err
}

// urlHasWorkspaces reports whether a URL can name more than one state.
func urlHasWorkspaces(from string) bool {
	remote, address, err := backendOfURL(from)
	return err == nil && !remote.oneState && remote.workspaceOf(address) == ""
}

func isURL(from string) bool {
	scheme, _, found := strings.Cut(from, "://")
	return found && scheme != "file" && !strings.ContainsAny(scheme, "/. ")
}
