package hcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// Open takes a cloud block, or the block of the remote backend.
func Open(block backend.Block) (backend.Backend, error) {
	settings := block.Settings
	host := cmp.Or(settings.Text("hostname"), block.Env.Get("TF_CLOUD_HOSTNAME"), "app.terraform.io")
	organization := cmp.Or(settings.Text("organization"), block.Env.Get("TF_CLOUD_ORGANIZATION"))
	workspaces := settings.Block("workspaces")
	name := workspaces.Text("name")
	switch {
	case organization == "":
		return nil, errors.New("the cloud block names no organization; set TF_CLOUD_ORGANIZATION")
	case name != "" && block.Several:
		return nil, fmt.Errorf("the backend has the one workspace %q; use tfe://%s/%s as the source to read several", name, host, organization)
	case name == "" && block.Workspace == backend.DefaultWorkspace:
		return nil, errors.New("no HCP Terraform workspace is selected; name one with --workspace or TF_WORKSPACE")
	case name == "":
		// Terraform takes a name with or without the prefix.
		prefix := workspaces.Text("prefix")
		name = prefix + strings.TrimPrefix(block.Workspace, prefix)
	}
	return &Backend{address: Address{host, organization, name}, env: block.Env, blockToken: settings.Text("token")}, nil
}

// OpenURL takes tfe://HOST/ORGANIZATION/WORKSPACE. The last part may be left to
// the source's workspace.
func OpenURL(source backend.URL) (backend.Backend, error) {
	address := source.Address
	organization, name := splitPath(address)
	name = cmp.Or(name, source.Workspace)
	if address.Host == "" || organization == "" || name == "" || strings.Contains(name, "/") || address.User != nil || address.RawQuery != "" {
		return nil, errors.New("write an HCP Terraform source as tfe://HOST/ORGANIZATION/WORKSPACE, such as tfe://app.terraform.io/acme/network")
	}
	return &Backend{address: Address{address.Host, organization, name}, env: source.Env}, nil
}

// WorkspaceIn is the workspace that a tfe:// URL names, or "".
func WorkspaceIn(address *url.URL) string {
	_, workspace := splitPath(address)
	return workspace
}

func splitPath(address *url.URL) (organization, workspace string) {
	organization, workspace, _ = strings.Cut(strings.Trim(address.Path, "/"), "/")
	return organization, workspace
}
