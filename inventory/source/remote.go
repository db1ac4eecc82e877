package source

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/muster/muster/inventory/source/internal/backend"
	"github.com/muster/muster/inventory/source/internal/hcp"
	"github.com/muster/muster/inventory/source/internal/postgres"
	"github.com/muster/muster/inventory/source/internal/s3"
)

// openURL gives the backend that a URL names, and the name of its workspace.
// No error quotes the URL, which can hold a password.
func openURL(spec Spec) (backend.Backend, string, error) {
	address, err := url.Parse(spec.From)
	if err != nil {
		return nil, "", errors.New("the source is not a valid URL; write special characters in a password as %XX")
	}
	workspace := orDefault(spec.Workspace)
	// A URL with the workspace's name in it is the whole address of one state.
	within := workspace
	if spec.templated {
		within = defaultWorkspace
	}

	var opened backend.Backend
	switch address.Scheme {
	case "http", "https":
		opened, err = openHTTP(backend.Settings{"address": spec.From}, spec.Env)
	case "s3":
		opened, err = s3.OpenURL(address, within, spec.Env)
	case "postgres", "postgresql":
		opened, err = postgres.OpenURL(address, within)
	case "tfe":
		organization, name, _ := strings.Cut(strings.Trim(address.Path, "/"), "/")
		name = cmp.Or(name, spec.Workspace)
		if address.Host == "" || organization == "" || name == "" || strings.Contains(name, "/") || address.User != nil || address.RawQuery != "" {
			return nil, "", errors.New("write an HCP Terraform source as tfe://HOST/ORGANIZATION/WORKSPACE, such as tfe://app.terraform.io/acme/network")
		}
		opened, workspace = openHCP(address.Host, organization, name, "", spec.Env), cmp.Or(spec.Workspace, name)
	default:
		err = fmt.Errorf("%s:// is not a kind of source; use s3://, tfe://, postgres://, http:// or https://, "+
			"or name the Terraform directory, which works for every backend", address.Scheme)
	}
	return opened, workspace, err
}

// native gives nil for a kind of backend that muster cannot read by itself.
func (w workdir) native(kind string, settings backend.Settings) (backend.Backend, error) {
	switch kind {
	case "s3":
		return s3.Open(settings, w.dir, w.workspace, w.env)
	case "pg":
		return postgres.Open(settings, w.workspace, w.env)
	case "http":
		if w.several {
			return nil, errors.New("the http backend has no workspaces; use its URL as the source, with ${workspace} in it")
		}
		return openHTTP(settings, w.env)
	case "cloud", "remote":
		return w.hcp(settings)
	}
	return nil, nil
}

func (w workdir) hcp(settings backend.Settings) (backend.Backend, error) {
	host := cmp.Or(settings.Text("hostname"), w.env.Get("TF_CLOUD_HOSTNAME"), "app.terraform.io")
	organization := cmp.Or(settings.Text("organization"), w.env.Get("TF_CLOUD_ORGANIZATION"))
	workspaces := settings.Block("workspaces")
	name := workspaces.Text("name")
	switch {
	case organization == "":
		return nil, errors.New("the cloud block names no organization; set TF_CLOUD_ORGANIZATION")
	case name != "" && w.several:
		return nil, fmt.Errorf("the backend has the one workspace %q; use tfe://%s/%s as the source to read several", name, host, organization)
	case name == "" && w.workspace == defaultWorkspace:
		return nil, errors.New("no HCP Terraform workspace is selected; name one with --workspace or TF_WORKSPACE")
	case name == "":
		name = workspaces.Text("prefix") + w.workspace
	}
	return openHCP(host, organization, name, settings.Text("token"), w.env), nil
}

func openHCP(host, organization, name, token string, env environment) backend.Backend {
	return hcp.Open(hcp.Address{Host: host, Organization: organization, Workspace: name}, env, tokenFinder(host, token, env))
}
