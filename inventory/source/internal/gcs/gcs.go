// Package gcs reads the gcs backend, through Cloud Storage's JSON API.
package gcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// Backend is one object in a bucket.
type Backend struct {
	block  backend.Block
	bucket string
	// stem is the name of the state and of its lock, without their endings.
	stem     string
	endpoint *url.URL

	api   *backend.API
	login login
	// lockHidden is set while the credentials may read the state but not its lock.
	lockHidden atomic.Bool
}

// Open takes a `backend "gcs"` block.
func Open(block backend.Block) (backend.Backend, error) {
	b := &Backend{
		block:  block,
		bucket: block.Text("bucket"),
		stem:   path.Join(strings.TrimLeft(block.Text("prefix"), "/"), block.Workspace),
	}
	if b.bucket == "" {
		return nil, errors.New("a Cloud Storage source needs a bucket, as in gs://BUCKET/PREFIX")
	}
	var err error
	b.endpoint, err = url.Parse(endpointOf(block))
	if err != nil || b.endpoint.Host == "" {
		return nil, errors.New("storage_custom_endpoint must be a URL such as https://HOST/storage/v1/")
	}
	return b, nil
}

// OpenURL takes gs://BUCKET/PREFIX, with the backend's settings as parameters.
func OpenURL(source backend.URL) (backend.Backend, error) {
	address := source.Address
	if address.User != nil {
		return nil, errors.New("a gs:// URL takes no credentials; set GOOGLE_APPLICATION_CREDENTIALS")
	}
	texts := []string{"impersonate_service_account", "storage_custom_endpoint", "universe_domain"}
	settings, err := backend.Parameters("gs", address.Query(), texts, nil)
	if err != nil {
		return nil, err
	}
	settings["bucket"] = address.Host
	settings["prefix"] = address.Path
	return Open(backend.Block{Settings: settings, Workspace: source.StoredWorkspace(), Env: source.Env})
}

const googleUniverse = "googleapis.com"

func universeOf(block backend.Block) string {
	return cmp.Or(block.Text("universe_domain", "GOOGLE_BACKEND_UNIVERSE_DOMAIN", "GOOGLE_CLOUD_UNIVERSE_DOMAIN"), googleUniverse)
}

func endpointOf(block backend.Block) string {
	if custom := block.Text("storage_custom_endpoint", "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"); custom != "" {
		return custom
	}
	server := cmp.Or(block.Env.Get("STORAGE_EMULATOR_HOST"), "https://storage."+universeOf(block))
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	return strings.TrimSuffix(server, "/") + "/storage/v1/"
}

// Traits implements backend.Backend.
func (b *Backend) Traits() backend.Traits {
	return backend.Traits{Location: "gs://" + b.bucket + "/" + b.stem + ".tfstate", ShowsLock: !b.lockHidden.Load(), Interval: 10 * time.Second}
}

// Fetch implements backend.Backend.
func (b *Backend) Fetch(ctx context.Context, previous backend.Revision) (io.ReadCloser, backend.Revision, error) {
	if err := b.connect(ctx); err != nil {
		return nil, backend.Revision{}, err
	}
	body, revision, err := b.fetch(ctx, previous)
	if status := backend.StatusOf(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		b.login = login{} // the next fetch reads the credentials again, in case they were renewed
		err = fmt.Errorf("%w; check the credentials, which need storage.objects.get and storage.objects.list", err)
	}
	return body, revision, err
}

func (b *Backend) connect(ctx context.Context) (err error) {
	if b.api == nil {
		b.api, err = backend.NewAPI(b.block.Env)
	}
	if err != nil || b.login.token.Valid() {
		return err
	}
	b.login, err = logIn(ctx, b.api, b.block)
	return err
}

// fetch takes the state's generation, checks that there is no lock, and then
// downloads that generation if it is still the present one.
func (b *Backend) fetch(ctx context.Context, previous backend.Revision) (io.ReadCloser, backend.Revision, error) {
	var object struct {
		Generation, Size string
		Updated          time.Time
	}
	err := b.api.Call(ctx, http.MethodGet, b.address(".tfstate"), b.login.header(), nil, &object)
	absent := isAbsent(err)
	if err != nil && !absent {
		return nil, backend.Revision{}, fmt.Errorf("read the state: %w", err)
	}
	if err := b.checkLock(ctx); err != nil {
		return nil, backend.Revision{}, err
	}
	switch {
	case absent:
		return nil, backend.Revision{}, b.noState()
	case object.Generation == "":
		return nil, backend.Revision{}, errors.New("read the state: the answer is not Cloud Storage's; check storage_custom_endpoint")
	case object.Size == "0":
		return nil, backend.Revision{}, fmt.Errorf("%w: the object is empty", backend.ErrNoState)
	case object.Generation == previous.ID:
		return nil, backend.Revision{}, backend.ErrUnchanged
	}
	body, err := b.download(ctx, object.Generation)
	return body, backend.Revision{ID: object.Generation, Modified: object.Updated}, err
}

func (b *Backend) noState() error {
	err := fmt.Errorf("%w: the bucket %s has no object %s.tfstate", backend.ErrNoState, b.bucket, b.stem)
	if strings.HasSuffix(path.Dir(b.stem), ".tfstate") {
		return fmt.Errorf("%w (the prefix is the state's folder, not its file)", err)
	}
	return err
}

// isAbsent is false for a missing bucket, which no apply will bring about, and
// for the 404 of a server that is not Cloud Storage.
func isAbsent(err error) bool {
	refusal, is := errors.AsType[*backend.Refusal](err)
	return is && refusal.Status == http.StatusNotFound && refusal.Message != "" && !strings.Contains(refusal.Message, "bucket does not exist")
}

func (b *Backend) checkLock(ctx context.Context) error {
	response, err := b.content(ctx, b.address(".tflock")+"?alt=media", nil)
	switch backend.StatusOf(err) {
	case http.StatusNotFound:
		b.lockHidden.Store(false)
		return nil
	case http.StatusForbidden:
		// Reading the state takes no right to the lock. The quiet period then applies.
		b.lockHidden.Store(true)
		return nil
	}
	if err != nil {
		return fmt.Errorf("look at the lock: %w", err)
	}
	defer response.Body.Close()
	record, _ := io.ReadAll(io.LimitReader(response.Body, backend.LockLimit))
	lock := backend.ParseLock(record)
	lock.ID = response.Header.Get("X-Goog-Generation") // this is what force-unlock takes
	return lock.Busy()
}

func (b *Backend) download(ctx context.Context, generation string) (io.ReadCloser, error) {
	encoded, err := fileOrContent(b.block, b.block.Text("encryption_key", "GOOGLE_ENCRYPTION_KEY"))
	if err != nil {
		return nil, fmt.Errorf("read encryption_key: %w", err)
	}
	key, err := backend.CustomerKey("X-Goog", "encryption_key", string(encoded))
	if err != nil {
		return nil, err
	}
	response, err := b.content(ctx, b.address(".tfstate")+"?alt=media&ifGenerationMatch="+url.QueryEscape(generation), key)
	switch status := backend.StatusOf(err); {
	case status == http.StatusNotFound, status == http.StatusPreconditionFailed:
		return nil, backend.Changing()
	case status == http.StatusBadRequest:
		return nil, fmt.Errorf("download the state: %w; check encryption_key or GOOGLE_ENCRYPTION_KEY", err)
	case err != nil:
		return nil, fmt.Errorf("download the state: %w", err)
	}
	if sent := response.Header.Get("X-Goog-Generation"); sent != "" && sent != generation {
		response.Body.Close()
		return nil, backend.Changing()
	}
	return response.Body, nil
}

// content gives a response with the status 200, or an error.
func (b *Backend) content(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, backend.RequestFailed(err)
	}
	request.Header = b.login.header()
	maps.Copy(request.Header, header)
	response, err := b.api.Send(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, backend.RefusalIn(response)
	}
	return response, nil
}

// address is relative to the endpoint, which may thus end in /storage/v1/ or /storage/v1/b.
func (b *Backend) address(ending string) string {
	buckets := b.endpoint.ResolveReference(&url.URL{Path: "b/"})
	return buckets.String() + url.PathEscape(b.bucket) + "/o/" + url.PathEscape(b.stem+ending)
}
