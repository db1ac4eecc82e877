package s3

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// queryLimit bounds one page of an answer.
const queryLimit = 64 << 20

// Service is one of AWS's services that take a form and answer in XML.
type Service struct {
	// Name is in its host name and its signatures, and ID in AWS_ENDPOINT_URL_ID.
	Name, ID, Version string
}

// Query calls such services in one region, with credentials that are found as the
// backend's are. Their SDKs would add to the start-up time of every command.
type Query struct {
	session *session
	api     backend.API
}

// NewQuery takes settings that have the names of the backend's.
func NewQuery(ctx context.Context, settings backend.Settings, env backend.Env) (*Query, error) {
	s, err := newSession(ctx, backend.Block{Settings: settings, Env: env}, true)
	if err != nil {
		return nil, err
	}
	client, ok := s.config.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		return nil, errors.New("the AWS configuration has an unknown kind of HTTP client")
	}
	return &Query{session: s, api: backend.API{Client: backend.Client(client.GetTransport())}}, nil
}

// Close drops the connections that are kept for the next call.
func (q *Query) Close() { q.api.Client.CloseIdleConnections() }

// Call makes a call that only reads. answer is as for xml.Unmarshal.
func (q *Query) Call(ctx context.Context, service Service, action string, form url.Values, answer any) error {
	if err := q.call(ctx, service, action, form, answer); err != nil {
		return fmt.Errorf("%s:%s: %w", service.Name, action, err)
	}
	return nil
}

func (q *Query) call(ctx context.Context, service Service, action string, form url.Values, answer any) error {
	form.Set("Action", action)
	form.Set("Version", service.Version)
	request, err := q.signed(ctx, service, form.Encode())
	if err != nil {
		return err
	}
	response, err := q.api.Send(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	decoder := xml.NewDecoder(io.LimitReader(response.Body, queryLimit))
	if response.StatusCode != http.StatusOK {
		return queryRefusal(response.StatusCode, decoder)
	}
	if decoder.Decode(answer) != nil {
		return errors.New("the answer is cut short, or is not that service's")
	}
	return nil
}

func (q *Query) signed(ctx context.Context, service Service, body string) (*http.Request, error) {
	s := q.session
	endpoint := cmp.Or(s.endpoint(service.ID, ""), aws.ToString(s.config.BaseEndpoint), s.regional(service.Name))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(body))
	if err != nil {
		return nil, backend.RequestFailed(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
	credentials, err := s.config.Credentials.Retrieve(ctx)
	if code := codeOf(err); code != "" {
		return nil, fmt.Errorf("the role cannot be assumed (%s)", backend.Excerpt(code))
	}
	if err != nil {
		return nil, fmt.Errorf("no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (%s)", backend.Excerpt(err.Error()))
	}
	digest := sha256.Sum256([]byte(body))
	return request, v4.NewSigner().SignHTTP(ctx, credentials, request, hex.EncodeToString(digest[:]), service.Name, s.config.Region, time.Now())
}

// queryRefusal gives only the code. The message may quote the request's signature.
func queryRefusal(status int, body *xml.Decoder) error {
	var refusal struct {
		Code    string `xml:"Error>Code"`
		EC2Code string `xml:"Errors>Error>Code"`
	}
	_ = body.Decode(&refusal) // the status will do without it
	code := backend.Excerpt(cmp.Or(refusal.Code, refusal.EC2Code, http.StatusText(status)))
	if status == http.StatusForbidden || status == http.StatusUnauthorized {
		return fmt.Errorf("access is refused (%s); check the credentials, which need this permission", code)
	}
	return fmt.Errorf("the server answered %d %s", status, code)
}
