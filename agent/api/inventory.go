package api

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/muster/muster/agent"
)

func showInventory(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	format := cmp.Or(r.URL.Query().Get("format"), "ini")
	contentType := "text/plain; charset=utf-8"
	switch format {
	case "ini", "ssh-config":
	case "json", "yaml":
		contentType = "application/" + format
	case "kubeconfig":
		return refusalf(http.StatusBadRequest, "a cluster's credentials are not served; use `muster render --format kubeconfig`")
	default:
		return refusalf(http.StatusBadRequest, "format is ini, yaml, json or ssh-config, not %q", format)
	}
	which := cmp.Or(r.URL.Query().Get("which"), "desired")
	build := reconciler.Document
	switch which {
	case "desired":
	case "applied":
		build = reconciler.AppliedDocument
	default:
		return refusalf(http.StatusBadRequest, "which is applied or desired, not %q", which)
	}
	download, err := wantsDownload(r)
	if err != nil {
		return err
	}
	document, err := build(r.Context(), format)
	if err != nil {
		return refusalf(http.StatusServiceUnavailable, "there is no inventory yet: %s", strings.TrimSpace(err.Error()))
	}
	if document == nil {
		return refusalf(http.StatusNotFound, "nothing has been applied yet; which=desired gives what the state asks for")
	}
	body, err := document.Encode()
	if err != nil {
		return err
	}
	if download {
		attach(w, reconciler, format, which)
	}
	send(w, r, http.StatusOK, contentType, body)
	return nil
}
