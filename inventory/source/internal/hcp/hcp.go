// Package hcp reads a workspace of HCP Terraform or Terraform Enterprise. It is
// the only package that knows go-tfe.
package hcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/muster/muster/inventory/source/internal/backend"
	"github.com/muster/muster/inventory/source/internal/tfconfig"
)

// Address names a workspace.
type Address struct{ Host, Organization, Workspace string }

// Backend is one workspace.
type Backend struct {
	address Address
	env     backend.Env
	// blockToken is the token in the backend block, if it has one.
	blockToken string

	// These are set from the first fetch, until the token is refused.
	api           *tfe.Client
	base          *url.URL
	http          *http.Client
	token, origin string
}

// Traits implements backend.Backend.
func (b *Backend) Traits() backend.Traits {
	return backend.Traits{
		Location:  fmt.Sprintf("tfe://%s/%s/%s", b.address.Host, b.address.Organization, b.address.Workspace),
		ShowsLock: true,
		Interval:  15 * time.Second,
	}
}

// findToken also says where the token came from, for when the server refuses it.
func (b *Backend) findToken(ctx context.Context) (token, origin string, err error) {
	if b.blockToken != "" {
		return b.blockToken, "the backend block", nil
	}
	return tfconfig.Token(ctx, b.address.Host, b.env)
}

func (b *Backend) connect(ctx context.Context) (err error) {
	if b.api != nil {
		return nil
	}
	b.token, b.origin, err = b.findToken(ctx)
	if err != nil {
		return err
	}
	b.token = strings.TrimSpace(b.token)
	trust, err := backend.TLS(b.env, nil, false)
	if err != nil {
		return err
	}
	guarded := &transport{next: backend.Transport(b.env, trust), connecting: ctx}
	b.http = backend.Client(guarded)
	b.base, err = b.discover(ctx)
	if err != nil {
		return fmt.Errorf("find the server's API: %w", err)
	}
	b.api, err = tfe.NewClient(&tfe.Config{
		Address: b.base.String(), BasePath: cmp.Or(b.base.Path, "/"), Token: b.token, HTTPClient: b.http,
		Headers: http.Header{"User-Agent": {backend.UserAgent}},
	})
	guarded.connecting = nil
	if err != nil {
		return backend.RequestFailed(err)
	}
	return nil
}

// Fetch implements backend.Backend.
func (b *Backend) Fetch(ctx context.Context, previous backend.Revision) (io.ReadCloser, backend.Revision, error) {
	if err := b.connect(ctx); err != nil {
		return nil, backend.Revision{}, err
	}
	body, revision, err := b.fetch(ctx, previous)
	switch {
	case hasStatus(err, http.StatusUnauthorized):
		b.api = nil // the next fetch looks for the token again
		err = fmt.Errorf("the token from %s was refused; renew it, as with `terraform login %s`", b.origin, b.address.Host)
	case isHidden(err):
		err = fmt.Errorf("%w: the server answered %d, which has three causes: the workspace does not exist, "+
			"it has no state yet, or the token from %s has no permission to read it", backend.ErrNoState, http.StatusNotFound, b.origin)
	}
	return body, revision, err
}

func (b *Backend) fetch(ctx context.Context, previous backend.Revision) (io.ReadCloser, backend.Revision, error) {
	var revision backend.Revision
	workspace, err := b.unlockedWorkspace(ctx)
	if err != nil {
		return nil, revision, err
	}
	version, err := b.currentVersion(ctx, workspace)
	if isDenied(err) {
		return b.fetchOutputs(ctx, workspace, previous)
	}
	if err != nil {
		return nil, revision, err
	}
	if version.Status == tfe.StateVersionPending {
		return nil, revision, &backend.BusyError{Reason: "the newest state is still being uploaded"}
	}
	if version.DownloadURL == "" {
		return b.fetchOutputs(ctx, workspace, previous)
	}

	revision.Modified = backend.EndOfSecond(version.CreatedAt)
	revision.Failure, err = b.failure(ctx, workspace, version)
	if err != nil {
		return nil, revision, err
	}
	revision.ID = version.ID + " " + revision.Failure
	if revision.ID == previous.ID {
		return nil, revision, backend.ErrUnchanged
	}
	// On Enterprise a snapshot from the middle of an apply can be current, and
	// that apply may have begun since the first look at the lock.
	if _, err := b.unlockedWorkspace(ctx); err != nil {
		return nil, revision, err
	}
	body, err := b.download(ctx, version.DownloadURL)
	return body, revision, err
}

func (b *Backend) unlockedWorkspace(ctx context.Context) (*tfe.Workspace, error) {
	workspace, err := call(ctx, b, func(ctx context.Context) (*tfe.Workspace, error) {
		return b.api.Workspaces.Read(ctx, b.address.Organization, b.address.Workspace)
	})
	if err != nil {
		return nil, err
	}
	return workspace, b.checkLock(ctx, workspace)
}

func (b *Backend) currentVersion(ctx context.Context, workspace *tfe.Workspace) (*tfe.StateVersion, error) {
	return call(ctx, b, func(ctx context.Context) (*tfe.StateVersion, error) {
		version, err := b.api.StateVersions.ReadCurrentWithOptions(ctx, workspace.ID,
			&tfe.StateVersionCurrentOptions{Include: []tfe.StateVersionIncludeOpt{tfe.SVrun}})
		if errors.Is(err, tfe.ErrInvalidIncludeValue) {
			return b.api.StateVersions.ReadCurrent(ctx, workspace.ID)
		}
		return version, err
	})
}

// download does not use go-tfe, which holds the whole state in memory and
// sends the token to whatever host the link names.
func (b *Backend) download(ctx context.Context, link string) (io.ReadCloser, error) {
	address, err := b.base.Parse(link)
	if err != nil {
		return nil, errors.New("the server gave a link to the state that is no URL")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, backend.RequestFailed(err)
	}
	if backend.SameServer(address, b.base) || backend.SameServer(address, b.discoveryURL()) {
		request.Header.Set("Authorization", "Bearer "+b.token)
	}
	response, err := b.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("download the state: %w", backend.RequestFailed(err))
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("download the state: the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return response.Body, nil
}

// statusError is a refusal by the API. It leaves out the server's own words,
// which could repeat the token.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(e), http.StatusText(int(e)))
}

func hasStatus(err error, status int) bool { return errors.Is(err, statusError(status)) }

// isHidden reports the answer that the API gives both for what does not exist and
// for what the token may not see.
func isHidden(err error) bool { return hasStatus(err, http.StatusNotFound) }

func isDenied(err error) bool { return isHidden(err) || hasStatus(err, http.StatusForbidden) }

// call gives a refusal its status code, which go-tfe's errors mostly lack.
func call[T any](ctx context.Context, b *Backend, request func(context.Context) (T, error)) (T, error) {
	status := 0
	result, err := request(tfe.ContextWithResponseHeaderHook(ctx, func(code int, _ http.Header) { status = code }))
	switch {
	case err == nil:
		return result, nil
	case status >= http.StatusBadRequest:
		return result, statusError(status)
	case status != 0:
		return result, fmt.Errorf("the answer is not that of HCP Terraform's API: %s", backend.Excerpt(err.Error(), b.token))
	}
	return result, backend.RequestFailed(err)
}
