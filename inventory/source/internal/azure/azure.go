// Package azure reads the azurerm backend: a blob whose lease is the lock.
package azure

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// Backend is one blob.
type Backend struct {
	block                    backend.Block
	account, container, blob string

	api     *backend.API
	session *session
}

// Open takes a `backend "azurerm"` block.
func Open(block backend.Block) (backend.Backend, error) {
	b := &Backend{block: block, account: block.Text("storage_account_name"), container: block.Text("container_name"), blob: block.Text("key")}
	if b.account == "" || b.container == "" || b.blob == "" {
		return nil, errors.New("an Azure source needs an account, a container and a key, as in azurerm://ACCOUNT/CONTAINER/KEY")
	}
	// The name becomes part of the host that credentials are sent to.
	if strings.ContainsFunc(b.account, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }) {
		return nil, errors.New("the name of a storage account has only lower-case letters and digits; give it without its domain")
	}
	if block.Workspace != backend.DefaultWorkspace {
		b.blob += "env:" + block.Workspace
	}
	return b, nil
}

// OpenURL takes azurerm://ACCOUNT/CONTAINER/KEY, with the backend's settings as parameters.
func OpenURL(source backend.URL) (backend.Backend, error) {
	address := source.Address
	if address.User != nil {
		return nil, errors.New("an azurerm:// URL takes no credentials; set ARM_ACCESS_KEY, ARM_SAS_TOKEN or the variables of an identity")
	}
	texts := []string{"resource_group_name", "subscription_id", "tenant_id", "client_id", "environment", "metadata_host"}
	flags := []string{"use_azuread_auth", "use_oidc", "use_msi", "use_aks_workload_identity", "use_cli", "lookup_blob_endpoint"}
	settings, err := backend.Parameters("azurerm", address.Query(), texts, flags)
	if err != nil {
		return nil, err
	}
	container, key, _ := strings.Cut(strings.TrimPrefix(address.Path, "/"), "/")
	settings["storage_account_name"] = address.Host
	settings["container_name"] = container
	settings["key"] = key
	return Open(backend.Block{Settings: settings, Workspace: source.StoredWorkspace(), Env: source.Env})
}

// Traits implements backend.Backend.
func (b *Backend) Traits() backend.Traits {
	return backend.Traits{Location: "azurerm://" + b.account + "/" + b.container + "/" + b.blob, ShowsLock: true, Interval: 10 * time.Second}
}

// Fetch implements backend.Backend.
func (b *Backend) Fetch(ctx context.Context, previous backend.Revision) (io.ReadCloser, backend.Revision, error) {
	if err := b.connect(ctx); err != nil {
		return nil, backend.Revision{}, err
	}
	// If-None-Match would not do: every plan changes the ETag.
	if previous.ID != "" {
		nothing, _, err := b.read(ctx, http.MethodHead, previous)
		if err != nil {
			return nil, backend.Revision{}, err
		}
		nothing.Close()
	}
	return b.read(ctx, http.MethodGet, previous)
}

func (b *Backend) connect(ctx context.Context) (err error) {
	if b.api == nil {
		b.api, err = backend.NewAPI(b.block.Env)
	}
	if err == nil && b.session == nil {
		b.session, err = newSession(ctx, b.api, b.block, b.account)
	}
	return err
}

// read makes one request. Its answer has the lease and the content of one
// moment, so no apply can come between the two.
func (b *Backend) read(ctx context.Context, method string, previous backend.Revision) (io.ReadCloser, backend.Revision, error) {
	request, err := b.session.request(ctx, method, b.container, b.blob)
	if err != nil {
		b.session = nil
		return nil, backend.Revision{}, err
	}
	response, err := b.api.Send(request)
	if err != nil {
		b.session = nil // the endpoint may be a guess, made while it could not be looked up
		return nil, backend.Revision{}, fmt.Errorf("read the state: %w", err)
	}
	revision, err := b.revisionIn(response)
	if err == nil && revision.ID == previous.ID {
		err = backend.ErrUnchanged
	}
	if err != nil {
		response.Body.Close()
		return nil, backend.Revision{}, err
	}
	return response.Body, revision, nil
}

func (b *Backend) revisionIn(response *http.Response) (backend.Revision, error) {
	if response.StatusCode != http.StatusOK {
		return backend.Revision{}, b.explain(response)
	}
	header := response.Header
	if header.Get("X-Ms-Lease-Status") == "locked" {
		// The lease is taken first, so its record may not be there yet.
		record, _ := base64.StdEncoding.DecodeString(header.Get("X-Ms-Meta-Terraformlockid"))
		if err := backend.ParseLock(record).Busy(); err != nil {
			return backend.Revision{}, err
		}
	}
	if response.ContentLength == 0 {
		return backend.Revision{}, fmt.Errorf("%w: the blob is empty", backend.ErrNoState)
	}
	// A blob that was uploaded in blocks may have no digest.
	id := cmp.Or(header.Get("Content-Md5"), header.Get("Etag"))
	if id == "" {
		return backend.Revision{}, errors.New("read the state: the answer is not that of Azure's blob service")
	}
	modified, _ := http.ParseTime(header.Get("Last-Modified"))
	return backend.Revision{ID: id, Modified: backend.EndOfSecond(modified)}, nil
}

// explain leaves out the body of a refusal, which can repeat a signature.
func (b *Backend) explain(response *http.Response) error {
	code := backend.Excerpt(response.Header.Get("X-Ms-Error-Code"))
	refusal := &backend.Refusal{Status: response.StatusCode, Message: code}
	switch {
	case code == "BlobNotFound":
		return fmt.Errorf("%w: the container %s of %s has no blob %s", backend.ErrNoState, b.container, b.account, b.blob)
	case code == "ContainerNotFound":
		return fmt.Errorf("read the state: the account %s has no container %s", b.account, b.container)
	case strings.Contains(code, "CustomerSpecifiedEncryption"):
		return fmt.Errorf("read the state: %w; check customer_provided_key or ARM_CUSTOMER_PROVIDED_KEY", refusal)
	case refusal.Status == http.StatusUnauthorized, refusal.Status == http.StatusForbidden:
		advice := b.session.advice
		b.session = nil // the next fetch reads the credentials again, in case they were renewed
		return fmt.Errorf("read the state: %w; %s", refusal, advice)
	}
	return fmt.Errorf("read the state: %w", refusal)
}
