package hcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/hashicorp/go-tfe"

	"github.com/muster/muster/inventory/source/internal/backend"
	"github.com/muster/muster/inventory/source/internal/tfconfig"
)

func (b *Backend) discoveryURL() *url.URL {
	return &url.URL{Scheme: "https", Host: b.address.Host, Path: "/.well-known/terraform.json"}
}

// discover finds the base of the API as Terraform does: in a host block of its
// configuration, else by asking the host. Terrakube and Scalr have paths of their own.
func (b *Backend) discover(ctx context.Context) (*url.URL, error) {
	if services := tfconfig.Services(b.address.Host, b.env); services != nil {
		return apiAmong(services, b.discoveryURL())
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, b.discoveryURL().String(), nil)
	if err != nil {
		return nil, backend.RequestFailed(err)
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Authorization", "Bearer "+b.token)
	request.Header.Set("User-Agent", backend.UserAgent)
	response, err := b.http.Do(request)
	if err != nil {
		return nil, backend.RequestFailed(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return nil, statusError(response.StatusCode)
	}
	document, err := io.ReadAll(io.LimitReader(response.Body, backend.AnswerLimit))
	if err != nil {
		return nil, backend.RequestFailed(err)
	}
	var services backend.Settings
	if response.StatusCode != http.StatusOK || json.Unmarshal(document, &services) != nil {
		// A proxy may pass nothing but the API.
		return b.discoveryURL().Parse(tfe.DefaultBasePath)
	}
	base, err := apiAmong(services, response.Request.URL)
	if err == nil && base.Scheme != "https" {
		return nil, errors.New("the server names an address without https, to which muster sends no token")
	}
	return base, err
}

// apiAmong picks the API out of a host's services, whose addresses are relative to origin.
func apiAmong(services backend.Settings, origin *url.URL) (*url.URL, error) {
	address := services.Text("tfe.v2", "tfe.v2.1", "tfe.v2.2", "state.v2")
	if address == "" {
		return nil, fmt.Errorf("%s has no service tfe.v2, so it keeps no states; check the host's name", origin.Host)
	}
	base, err := origin.Parse(address)
	if err != nil || base.User != nil {
		return nil, errors.New("the address of the service tfe.v2 is not valid")
	}
	return base, nil
}
