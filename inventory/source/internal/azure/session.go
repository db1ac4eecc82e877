package azure

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/inventory/source/internal/backend"
)

const (
	blobVersion  = "2023-11-03"
	storageScope = "https://storage.azure.com/.default"
)

// session makes the requests to one account's blob service.
type session struct {
	endpoint    string
	customerKey http.Header
	authorize   func(*http.Request) error
	// advice says what to check when the service refuses the credentials.
	advice string
}

// newSession takes the backend's credentials in the backend's order.
func newSession(ctx context.Context, api *backend.API, block backend.Block, account string) (*session, error) {
	place, err := findCloud(ctx, api, block)
	if err != nil {
		return nil, err
	}
	s := &session{endpoint: "https://" + account + ".blob." + place.storageSuffix}
	s.customerKey, err = backend.CustomerKey("X-Ms", "customer_provided_key", block.Text("customer_provided_key", "ARM_CUSTOMER_PROVIDED_KEY"))
	if err != nil {
		return nil, err
	}
	who := &identity{api: api, block: block, cloud: place}
	managed := resource{identity: who, account: account}
	if block.Enabled("lookup_blob_endpoint", "ARM_USE_DNS_ZONE_ENDPOINT", false) {
		s.endpoint, err = managed.blobEndpoint(ctx)
		if err != nil {
			return nil, fmt.Errorf("look up the blob endpoint: %w", err)
		}
	}

	key := block.Text("access_key", "ARM_ACCESS_KEY")
	signature := block.Text("sas_token", "ARM_SAS_TOKEN")
	switch {
	case key != "":
		s.advice = "check access_key or ARM_ACCESS_KEY, and the account's firewall"
		s.authorize, err = withKey(account, key)
	case signature != "":
		s.advice = "check that sas_token or ARM_SAS_TOKEN may read and has not expired"
		s.authorize = withSignature(signature)
	case block.Enabled("use_azuread_auth", "ARM_USE_AZUREAD", false), block.Text("resource_group_name") == "":
		s.advice = "the identity needs the role Storage Blob Data Reader"
		s.authorize = withIdentity(who)
	default:
		key, err = managed.key(ctx)
		if err != nil {
			return nil, fmt.Errorf("get the account's key, as use_azuread_auth is not set: %w", err)
		}
		// Terraform also takes the endpoint from there. OpenTofu does not, so the identity may lack the right.
		if endpoint, err := managed.blobEndpoint(ctx); err == nil {
			s.endpoint = endpoint
		}
		s.advice = "check the account's firewall, and set use_azuread_auth if it allows no keys"
		s.authorize, err = withKey(account, key)
	}
	return s, err
}

func (s *session) request(ctx context.Context, method, container, blob string) (*http.Request, error) {
	path := url.URL{Path: "/" + container + "/" + blob}
	request, err := http.NewRequestWithContext(ctx, method, s.endpoint+path.EscapedPath(), nil)
	if err != nil {
		return nil, backend.RequestFailed(err)
	}
	request.Header = s.customerKey.Clone()
	request.Header.Set("X-Ms-Version", blobVersion)
	request.Header.Set("X-Ms-Date", time.Now().UTC().Format(http.TimeFormat))
	return request, s.authorize(request)
}

// withKey signs by the Shared Key scheme. It serves only requests with no query
// and none of the eleven standard headers that the scheme covers.
func withKey(account, encoded string) (func(*http.Request) error, error) {
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, errors.New("the storage account's access key is not in base64")
	}
	return func(request *http.Request) error {
		mac := hmac.New(sha256.New, key)
		fmt.Fprint(mac, request.Method, "\n", strings.Repeat("\n", 11))
		for _, name := range slices.Sorted(maps.Keys(request.Header)) {
			if strings.HasPrefix(name, "X-Ms-") {
				fmt.Fprintf(mac, "%s:%s\n", strings.ToLower(name), request.Header.Get(name))
			}
		}
		fmt.Fprint(mac, "/", account, request.URL.EscapedPath())
		request.Header.Set("Authorization", "SharedKey "+account+":"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		return nil
	}, nil
}

func withSignature(signature string) func(*http.Request) error {
	return func(request *http.Request) error {
		request.URL.RawQuery = strings.TrimPrefix(strings.TrimSpace(signature), "?")
		return nil
	}
}

func withIdentity(who *identity) func(*http.Request) error {
	return func(request *http.Request) error {
		token, err := who.token(request.Context(), storageScope)
		request.Header.Set("Authorization", "Bearer "+token)
		return err
	}
}
