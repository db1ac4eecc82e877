// Package s3 reads the s3 backend, on AWS or on any service that speaks its protocol.
package s3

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
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// Backend is one object in a bucket.
type Backend struct {
	bucket, key string
	block       backend.Block
	byURL       bool

	// lockFile is whether the lock object is known to be in use. A URL need not
	// say; then guessLockFile makes Fetch look for one anyway.
	lockFile      atomic.Bool
	guessLockFile bool

	session *session
}

// Open takes a `backend "s3"` block.
func Open(block backend.Block) (backend.Backend, error) { return open(block, false) }

func open(block backend.Block, byURL bool) (backend.Backend, error) {
	settings := block.Settings
	b := &Backend{bucket: settings.Text("bucket"), key: settings.Text("key"), block: block, byURL: byURL}
	if b.bucket == "" || b.key == "" {
		return nil, errors.New("an S3 source needs a bucket and a key, as in s3://BUCKET/KEY")
	}
	if block.Workspace != backend.DefaultWorkspace {
		prefix, set := settings["workspace_key_prefix"].(string)
		if !set {
			prefix = "env:"
		}
		b.key = path.Join(prefix, block.Workspace, b.key)
	}
	lockFile, known := settings.Flag("use_lockfile")
	b.lockFile.Store(lockFile)
	b.guessLockFile = byURL && !known
	return b, nil
}

// OpenURL takes s3://BUCKET/KEY, with the backend's settings as parameters.
func OpenURL(source backend.URL) (backend.Backend, error) {
	address := source.Address
	flags := []string{"use_lockfile", "use_path_style", "force_path_style", "insecure", "skip_metadata_api_check"}
	texts := []string{
		"region", "endpoint", "profile", "workspace_key_prefix", "dynamodb_table", "dynamodb_endpoint",
		"role_arn", "external_id", "custom_ca_bundle",
	}
	if address.User != nil {
		return nil, errors.New("an s3:// URL takes no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile")
	}
	settings, err := backend.Parameters("s3", withBackendNames(address.Query()), texts, flags)
	if err != nil {
		return nil, err
	}
	settings["bucket"] = address.Host
	settings["key"] = strings.TrimPrefix(address.Path, "/")
	return open(backend.Block{Settings: settings, Workspace: source.StoredWorkspace(), Env: source.Env}, true)
}

// withBackendNames accepts other tools' spellings of a parameter, and drops the
// backend's switches for checks that muster never makes.
func withBackendNames(parameters url.Values) url.Values {
	renamed := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		values := parameters[name]
		switch name {
		case "endpoint_url", "endpoints.s3":
			name = "endpoint"
		case "endpoints.dynamodb":
			name = "dynamodb_endpoint"
		case "path_style", "s3ForcePathStyle":
			name = "use_path_style"
		case "skip_credentials_validation", "skip_region_validation", "skip_requesting_account_id", "skip_s3_checksum", "encrypt":
			continue
		}
		renamed[name] = append(renamed[name], values...)
	}
	return renamed
}

// Traits implements backend.Backend.
func (b *Backend) Traits() backend.Traits {
	return backend.Traits{
		Location:  "s3://" + b.bucket + "/" + b.key,
		ShowsLock: b.lockFile.Load() || b.block.Settings.Text("dynamodb_table") != "",
		Interval:  10 * time.Second,
	}
}

// Fetch implements backend.Backend.
func (b *Backend) Fetch(ctx context.Context, previous backend.Revision) (io.ReadCloser, backend.Revision, error) {
	if b.session == nil {
		var err error
		b.session, err = newSession(ctx, b.block, b.byURL)
		if err != nil {
			return nil, backend.Revision{}, err
		}
	}
	if err := b.checkAccount(ctx); err != nil {
		return nil, backend.Revision{}, err
	}
	if err := b.checkLocks(ctx); err != nil {
		return nil, backend.Revision{}, err
	}
	object, err := b.get(ctx, b.key, previous.ID)
	switch {
	case statusOf(err) == http.StatusNotModified:
		return nil, backend.Revision{}, backend.ErrUnchanged
	case isAbsent(err):
		return nil, backend.Revision{}, fmt.Errorf("%w: the object does not exist", backend.ErrNoState)
	case err != nil:
		return nil, backend.Revision{}, b.explain("read the state", err)
	}

	revision := backend.Revision{ID: aws.ToString(object.ETag), Modified: backend.EndOfSecond(aws.ToTime(object.LastModified))}
	if err := b.confirm(ctx, revision, previous); err != nil {
		object.Body.Close()
		return nil, backend.Revision{}, err
	}
	return object.Body, revision, nil
}

// confirm checks that no lock is held, and then that the object has not changed.
// An apply may have started after the first check of the lock, and written this
// revision.
func (b *Backend) confirm(ctx context.Context, revision, previous backend.Revision) error {
	if revision.ID != "" && revision.ID == previous.ID {
		return backend.ErrUnchanged // the server ignores If-None-Match
	}
	if err := b.checkLocks(ctx); err != nil {
		return err
	}
	key := b.session.customerKey
	head, err := b.session.client.HeadObject(ctx, &s3.HeadObjectInput{
		Bucket: &b.bucket, Key: &b.key,
		SSECustomerAlgorithm: key.algorithm, SSECustomerKey: key.key, SSECustomerKeyMD5: key.digest,
	})
	if isAbsent(err) || err == nil && aws.ToString(head.ETag) != revision.ID {
		return backend.Changing()
	}
	if err != nil {
		return b.explain("read the state", err)
	}
	return nil
}

func (b *Backend) get(ctx context.Context, name, unlessETag string) (*s3.GetObjectOutput, error) {
	key := b.session.customerKey
	input := &s3.GetObjectInput{
		Bucket: &b.bucket, Key: &name,
		SSECustomerAlgorithm: key.algorithm, SSECustomerKey: key.key, SSECustomerKeyMD5: key.digest,
	}
	if unlessETag != "" {
		input.IfNoneMatch = &unlessETag
	}
	return b.session.client.GetObject(ctx, input)
}

func statusOf(err error) int {
	if failure, is := errors.AsType[*awshttp.ResponseError](err); is {
		return failure.HTTPStatusCode()
	}
	return 0
}

func codeOf(err error) string {
	if failure, is := errors.AsType[smithy.APIError](err); is {
		return failure.ErrorCode()
	}
	return ""
}

// isAbsent is false for a missing bucket, which no apply will bring about.
func isAbsent(err error) bool {
	return statusOf(err) == http.StatusNotFound && codeOf(err) != "NoSuchBucket"
}

// explain leaves out the request IDs, so that one cause always reads the same.
func (b *Backend) explain(action string, err error) error {
	status := statusOf(err)
	code := backend.Excerpt(codeOf(err))
	// The SDK has no type for a failure to find credentials.
	_, identityProblem, noIdentity := strings.Cut(err.Error(), "get identity: ")
	_, unreachable := errors.AsType[*url.Error](err)
	var cause string
	switch {
	case noIdentity:
		cause = "no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (" + backend.Excerpt(identityProblem) + ")"
	case unreachable:
		cause = backend.RequestFailed(err).Error()
	case status == http.StatusMovedPermanently, code == "AuthorizationHeaderMalformed":
		cause = fmt.Sprintf("the bucket is not in the region %s; set region", b.session.config.Region)
	case status == http.StatusForbidden, status == http.StatusUnauthorized:
		cause = fmt.Sprintf("access is refused (%s); check the credentials, which need s3:GetObject and s3:ListBucket", code)
	case code == "NoSuchBucket":
		cause = "the bucket does not exist"
	case status != 0:
		cause = fmt.Sprintf("the server answered %d %s", status, cmp.Or(code, http.StatusText(status)))
	default:
		cause = backend.Excerpt(err.Error())
	}
	if noIdentity || status != 0 && status < http.StatusInternalServerError {
		b.session = nil // the next fetch reads the credentials again, in case they were renewed
	}
	return fmt.Errorf("%s: %s", action, cause)
}
