package s3

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/muster/muster/inventory/source/internal/backend"
)

func (b *Backend) checkLocks(ctx context.Context) error {
	if b.lockFile.Load() || b.guessLockFile {
		if err := b.checkLockFile(ctx); err != nil {
			return err
		}
	}
	if table := b.block.Settings.Text("dynamodb_table"); table != "" {
		return b.checkLockTable(ctx, table)
	}
	return nil
}

func (b *Backend) checkLockFile(ctx context.Context) error {
	object, err := b.get(ctx, b.key+".tflock", "")
	// Without s3:ListBucket, an object that is not there is forbidden.
	if isAbsent(err) || !b.lockFile.Load() && statusOf(err) == http.StatusForbidden {
		return nil
	}
	if err != nil {
		return b.explain("look at the lock", err)
	}
	defer object.Body.Close()
	b.lockFile.Store(true)
	record, _ := io.ReadAll(io.LimitReader(object.Body, backend.LockLimit))
	return backend.ParseLock(record).Busy()
}

type dynamoString struct{ S string }

// checkLockTable makes its one call by hand: DynamoDB's SDK would add to the
// start-up time of every command.
func (b *Backend) checkLockTable(ctx context.Context, table string) error {
	var answer struct {
		Item map[string]dynamoString
		Type string `json:"__type"`
	}
	status, err := b.session.callDynamo(ctx, "GetItem", map[string]any{
		"TableName":      table,
		"Key":            map[string]dynamoString{"LockID": {b.bucket + "/" + b.key}},
		"ConsistentRead": true,
	}, &answer)
	switch {
	case err != nil:
		return b.explain("look at the lock in DynamoDB", err)
	case status != http.StatusOK:
		b.session = nil
		code := answer.Type[strings.LastIndex(answer.Type, "#")+1:]
		return fmt.Errorf("look at the lock in DynamoDB: the server answered %d %s; the table %s must exist and allow dynamodb:GetItem",
			status, backend.Excerpt(code), table)
	case len(answer.Item) == 0:
		return nil
	}
	return backend.ParseLock([]byte(answer.Item["Info"].S)).Busy()
}

func (s *session) callDynamo(ctx context.Context, operation string, input, output any) (status int, err error) {
	payload, err := json.Marshal(input)
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.dynamoEndpoint, bytes.NewReader(payload))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.0")
	request.Header.Set("X-Amz-Target", "DynamoDB_20120810."+operation)
	request.Header.Set("User-Agent", backend.UserAgent)
	credentials, err := s.config.Credentials.Retrieve(ctx)
	if err != nil {
		return 0, fmt.Errorf("get identity: %w", err)
	}
	digest := sha256.Sum256(payload)
	if err := v4.NewSigner().SignHTTP(ctx, credentials, request, hex.EncodeToString(digest[:]), "dynamodb", s.config.Region, time.Now()); err != nil {
		return 0, err
	}
	response, err := s.config.HTTPClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, backend.LockLimit)).Decode(output); err != nil && response.StatusCode == http.StatusOK {
		return 0, fmt.Errorf("the answer is not DynamoDB's: %w", err)
	}
	return response.StatusCode, nil
}
