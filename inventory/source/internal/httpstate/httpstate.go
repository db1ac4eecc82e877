// Package httpstate reads Terraform's http backend, which GitLab serves. Its
// protocol cannot ask about a lock without taking it, so muster sees none.
package httpstate

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// Backend is one state on a server.
type Backend struct {
	address  *url.URL
	settings backend.Settings
	env      backend.Env

	client *http.Client
	// etag is the server's name for the revision whose ID is etagOf.
	etag, etagOf string
}

// Open takes the block of the http backend.
func Open(block backend.Block) (backend.Backend, error) {
	address, err := url.Parse(cmp.Or(block.Settings.Text("address"), block.Env.Get("TF_HTTP_ADDRESS")))
	if err != nil || address.Host == "" {
		return nil, errors.New("the http backend has no valid address; set it in the backend block or in TF_HTTP_ADDRESS")
	}
	return &Backend{address: address, settings: block.Settings, env: block.Env}, nil
}

// OpenURL takes the address of the state.
func OpenURL(source backend.URL) (backend.Backend, error) {
	return Open(backend.Block{Settings: backend.Settings{"address": source.Address.String()}, Env: source.Env})
}

// Traits implements backend.Backend.
func (h *Backend) Traits() backend.Traits {
	shown := url.URL{Scheme: h.address.Scheme, Host: h.address.Host, Path: h.address.Path}
	return backend.Traits{Location: shown.String(), Interval: 10 * time.Second}
}

// Fetch implements backend.Backend.
func (h *Backend) Fetch(ctx context.Context, previous backend.Revision) (io.ReadCloser, backend.Revision, error) {
	response, err := h.get(ctx, previous)
	if err != nil {
		return nil, backend.Revision{}, err
	}
	defer response.Body.Close()
	if err := refusal(response); err != nil {
		return nil, backend.Revision{}, err
	}
	document, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, backend.Revision{}, fmt.Errorf("the download broke off: %w", backend.RequestFailed(err))
	}
	if len(document) == 0 {
		return nil, backend.Revision{}, fmt.Errorf("%w: the server's answer is empty", backend.ErrNoState)
	}
	body, revision, err := backend.Whole(document, previous)
	h.etag = response.Header.Get("ETag")
	h.etagOf = cmp.Or(revision.ID, previous.ID)
	modified, _ := http.ParseTime(response.Header.Get("Last-Modified"))
	revision.Modified = backend.EndOfSecond(modified)
	return body, revision, err
}

func refusal(response *http.Response) error {
	status := fmt.Sprintf("%d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusNotModified:
		return backend.ErrUnchanged
	case http.StatusNoContent, http.StatusNotFound:
		return fmt.Errorf("%w: the server answered %s", backend.ErrNoState, status)
	case http.StatusLocked:
		record, _ := io.ReadAll(io.LimitReader(response.Body, backend.LockLimit))
		return &backend.BusyError{Reason: "the state is locked" + backend.ParseLock(record).Holder(), Locked: true}
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("the server refused the credentials (%s); check TF_HTTP_USERNAME and TF_HTTP_PASSWORD, or those in the URL or backend block", status)
	}
	return fmt.Errorf("the server answered %s", status)
}

func (h *Backend) get(ctx context.Context, previous backend.Revision) (*http.Response, error) {
	if h.client == nil {
		config, err := h.tls()
		if err != nil {
			return nil, err
		}
		h.client = backend.Client(backend.Transport(h.env, config))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.address.String(), nil)
	if err != nil {
		return nil, backend.RequestFailed(err)
	}
	request.Header.Set("User-Agent", backend.UserAgent)
	headers := h.settings.Block("headers")
	for name := range headers {
		request.Header.Set(name, headers.Text(name))
	}
	password, hasPassword := h.address.User.Password()
	if user := cmp.Or(h.address.User.Username(), h.setting("username", "TF_HTTP_USERNAME")); user != "" {
		if !hasPassword {
			password = h.setting("password", "TF_HTTP_PASSWORD")
		}
		request.SetBasicAuth(user, password)
	}
	if h.etag != "" && h.etagOf == previous.ID {
		request.Header.Set("If-None-Match", h.etag)
	}
	response, err := h.client.Do(request)
	if err != nil {
		return nil, backend.RequestFailed(err)
	}
	return response, nil
}

func (h *Backend) setting(name, variable string) string {
	return cmp.Or(h.settings.Text(name), h.env.Get(variable))
}

func (h *Backend) tls() (*tls.Config, error) {
	authority := h.setting("client_ca_certificate_pem", "TF_HTTP_CLIENT_CA_CERTIFICATE_PEM")
	config, err := backend.TLS(h.env, []byte(authority), h.settings.Enabled("skip_cert_verification"))
	if err != nil {
		return nil, err
	}
	if certificate := h.setting("client_certificate_pem", "TF_HTTP_CLIENT_CERTIFICATE_PEM"); certificate != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(h.setting("client_private_key_pem", "TF_HTTP_CLIENT_PRIVATE_KEY_PEM")))
		if err != nil {
			return nil, fmt.Errorf("load the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
