package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"
	"github.com/aws/smithy-go/logging"
	"golang.org/x/net/http/httpproxy"

	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory/source/internal/backend"
)

// session holds the clients and credentials that are made from a backend's
// settings.
type session struct {
	settings backend.Settings
	dir      string
	env      backend.Env

	config         aws.Config
	client         *s3.Client
	dynamoEndpoint string
	customerKey    customerKey
	// accountChecked is set once the credentials' account is known to be allowed.
	accountChecked bool
}

// customerKey is all nil unless objects are encrypted with the customer's key.
type customerKey struct{ algorithm, key, digest *string }

func newSession(ctx context.Context, block backend.Block, byURL bool) (*session, error) {
	settings := block.Settings
	s := &session{settings: settings, dir: block.Dir, env: block.Env}
	options, err := s.loadOptions(proxiesOf(block))
	if err != nil {
		return nil, err
	}
	s.config, err = config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	s.assumeRoles()

	s.client = s3.NewFromConfig(s.config, func(o *s3.Options) {
		if endpoint := s.endpoint("s3", "endpoint"); endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		if o.BaseEndpoint == nil {
			o.EndpointOptions.UseFIPSEndpoint = cmp.Or(s.fips(), o.EndpointOptions.UseFIPSEndpoint)
			o.EndpointOptions.UseDualStackEndpoint = cmp.Or(s.dualStack(), o.EndpointOptions.UseDualStackEndpoint)
		}
		// A backend block means what it does to Terraform. Most services with an
		// endpoint of their own take the bucket in the path, so a URL need not say it.
		pathStyle, set := settings.Flag("use_path_style", "force_path_style")
		o.UsePathStyle = pathStyle || !set && byURL && o.BaseEndpoint != nil
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	s.dynamoEndpoint = cmp.Or(s.endpoint("dynamodb", "dynamodb_endpoint"), aws.ToString(s.config.BaseEndpoint), s.regionalDynamo())

	// Without encrypt, Terraform stores the state in the clear, and S3 then refuses a key.
	if encoded := block.Text("sse_customer_key", "AWS_SSE_CUSTOMER_KEY"); encoded != "" && (byURL || settings.Enabled("encrypt")) {
		key, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, errors.New("sse_customer_key is not in base64")
		}
		digest := md5.Sum(key)
		s.customerKey = customerKey{new("AES256"), &encoded, new(base64.StdEncoding.EncodeToString(digest[:]))}
	}
	return s, nil
}

func (s *session) loadOptions(proxies httpproxy.Config) ([]func(*config.LoadOptions) error, error) {
	var authorities []byte
	if bundle := cmp.Or(s.settings.Text("custom_ca_bundle"), s.env.Get("AWS_CA_BUNDLE")); bundle != "" {
		var err error
		authorities, err = textfile.Read(s.path(bundle))
		if err != nil {
			return nil, fmt.Errorf("read the CA bundle: %w", err)
		}
	}
	trust, err := backend.TLS(s.env, authorities, s.settings.Enabled("insecure"))
	if err != nil {
		return nil, err
	}
	options := []func(*config.LoadOptions) error{
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.TLSClientConfig = trust
			t.Proxy = backend.Through(proxies)
		})),
		config.WithEC2IMDSEndpoint(s.settings.Text("ec2_metadata_service_endpoint")),
		config.WithRegion(cmp.Or(s.settings.Text("region"), s.env.Get("AWS_REGION", "AWS_DEFAULT_REGION"))),
		config.WithDefaultRegion("us-east-1"),
		config.WithSharedConfigProfile(s.settings.Text("profile")),
		config.WithAppID(backend.UserAgent),
		config.WithLogger(logging.Nop{}),
		// The watcher retries after a longer outage.
		config.WithRetryer(func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.Backoff = retry.NewExponentialJitterBackoff(300 * time.Millisecond)
				o.RateLimiter = ratelimit.None
			})
		}),
	}
	if files := s.paths("shared_credentials_files", "shared_credentials_file"); files != nil {
		options = append(options, config.WithSharedCredentialsFiles(files))
	}
	if files := s.paths("shared_config_files"); files != nil {
		options = append(options, config.WithSharedConfigFiles(files))
	}
	if s.settings.Enabled("skip_metadata_api_check") || strings.EqualFold(s.env.Get("AWS_EC2_METADATA_DISABLED"), "true") {
		options = append(options, config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	if strings.EqualFold(s.settings.Text("ec2_metadata_service_endpoint_mode"), "IPv6") {
		options = append(options, config.WithEC2IMDSEndpointMode(imds.EndpointModeStateIPv6))
	}

	key := s.settings.Text("access_key")
	secret := s.settings.Text("secret_key")
	token := s.settings.Text("token")
	if key == "" && s.settings.Text("profile") == "" {
		key = s.env.Get("AWS_ACCESS_KEY_ID")
		secret = s.env.Get("AWS_SECRET_ACCESS_KEY")
		token = s.env.Get("AWS_SESSION_TOKEN")
	}
	if key != "" && secret != "" {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(key, secret, token)))
	}
	return options, nil
}

// tokenService signs with the credentials that the session has so far.
func (s *session) tokenService() *sts.Client {
	return sts.NewFromConfig(s.config, func(o *sts.Options) {
		o.Region = cmp.Or(s.settings.Text("sts_region"), o.Region)
		if endpoint := s.endpoint("sts", "sts_endpoint"); endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		if o.BaseEndpoint == nil {
			o.EndpointOptions.UseFIPSEndpoint = cmp.Or(s.fips(), o.EndpointOptions.UseFIPSEndpoint)
			o.EndpointOptions.UseDualStackEndpoint = cmp.Or(s.dualStack(), o.EndpointOptions.UseDualStackEndpoint)
		}
	})
}

func (s *session) assumeRoles() {
	if web := s.settings.Block("assume_role_with_web_identity"); web != nil {
		var token stscreds.IdentityTokenRetriever = stscreds.IdentityTokenFile(
			s.path(cmp.Or(web.Text("web_identity_token_file"), s.env.Get("AWS_WEB_IDENTITY_TOKEN_FILE"))))
		if text := cmp.Or(web.Text("web_identity_token"), s.env.Get("AWS_WEB_IDENTITY_TOKEN")); text != "" {
			token = identityToken(text)
		}
		s.config.Credentials = aws.NewCredentialsCache(stscreds.NewWebIdentityRoleProvider(
			s.tokenService(), cmp.Or(web.Text("role_arn"), s.env.Get("AWS_ROLE_ARN")), token,
			func(o *stscreds.WebIdentityRoleOptions) {
				o.RoleSessionName = cmp.Or(web.Text("session_name"), "muster")
			}))
	}

	role := s.settings.Block("assume_role")
	if role == nil {
		role = s.settings // the older, flat spelling
	}
	if arn := role.Text("role_arn"); arn != "" {
		s.config.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(s.tokenService(), arn, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = cmp.Or(role.Text("session_name"), "muster")
			if id := role.Text("external_id"); id != "" {
				o.ExternalID = &id
			}
			if identity := role.Text("source_identity"); identity != "" {
				o.SourceIdentity = &identity
			}
			tags := role.Block("tags")
			for name := range tags {
				o.Tags = append(o.Tags, types.Tag{Key: &name, Value: new(tags.Text(name))})
			}
		}))
	}
}

type identityToken string

func (t identityToken) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

func (s *session) path(path string) string { return s.env.Path(s.dir, path) }

func (s *session) paths(names ...string) (paths []string) {
	for _, name := range names {
		for _, path := range s.settings.List(name) {
			paths = append(paths, s.path(path))
		}
	}
	return paths
}
