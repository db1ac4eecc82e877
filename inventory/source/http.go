package source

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

// httpState is the http backend, which GitLab serves. The protocol can only
// take and release a lock, so there is none to see.
type httpState struct {
	address  *url.URL
	settings backend.Settings
	env      environment

	client *http.Client
	// etag is the server's name for the revision whose ID is etagOf.
	etag, etagOf string
}

func openHTTP(settings backend.Settings, env environment) (*httpState, error) {
	address, err := url.Parse(cmp.Or(settings.Text("address"), env.Get("TF_HTTP_ADDRESS")))
	if err != nil || address.Host == "" {
		return nil, errors.New("the http backend has no valid address; set it in the backend block or in TF_HTTP_ADDRESS")
	}
	return &httpState{address: address, settings: settings, env: env}, nil
}

func (h *httpState) Traits() Traits {
	shown := url.URL{Scheme: h.address.Scheme, Host: h.address.Host, Path: h.address.Path}
	return Traits{Location: shown.String(), Interval: 10 * time.Second}
}

func (h *httpState) Fetch(ctx context.Context, previous Revision) (io.ReadCloser, Revision, error) {
	response, err := h.get(ctx, previous)
	if err != nil {
		return nil, Revision{}, err
	}
	defer response.Body.Close()
	if err := httpRefusal(response); err != nil {
		return nil, Revision{}, err
	}
	document, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, Revision{}, fmt.Errorf("the download broke off: %w", backend.RequestFailed(err))
	}
	if len(document) == 0 {
		return nil, Revision{}, fmt.Errorf("%w: the server's answer is empty", ErrNoState)
	}
	body, revision, err := backend.Whole(document, previous)
	h.etag, h.etagOf = response.Header.Get("ETag"), cmp.Or(revision.ID, previous.ID)
	modified, _ := http.ParseTime(response.Header.Get("Last-Modified"))
	revision.Modified = backend.EndOfSecond(modified)
	return body, revision, err
}

func httpRefusal(response *http.Response) error {
	status := fmt.Sprintf("%d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusNotModified:
		return ErrUnchanged
	case http.StatusNoContent, http.StatusNotFound:
		return fmt.Errorf("%w: the server answered %s", ErrNoState, status)
	case http.StatusLocked:
		record, _ := io.ReadAll(io.LimitReader(response.Body, backend.LockLimit))
		return &BusyError{Reason: "the state is locked" + backend.ParseLock(record).Holder(), Locked: true}
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("the server refused the credentials (%s); check TF_HTTP_USERNAME and TF_HTTP_PASSWORD, or those in the URL or backend block", status)
	}
	return fmt.Errorf("the server answered %s", status)
}

func (h *httpState) get(ctx context.Context, previous Revision) (*http.Response, error) {
	if h.client == nil {
		config, err := h.tls()
		if err != nil {
			return nil, err
		}
		h.client = backend.Client(backend.Transport(config))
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

func (h *httpState) setting(name, variable string) string {
	return cmp.Or(h.settings.Text(name), h.env.Get(variable))
}

func (h *httpState) tls() (*tls.Config, error) {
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
