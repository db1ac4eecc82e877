package s3

import (
	"cmp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/net/http/httpproxy"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// endpoint looks under the present names of a service's setting and variable, and the older ones.
func (s *session) endpoint(service, olderSetting string) string {
	upper := strings.ToUpper(service)
	endpoint := cmp.Or(s.settings.Block("endpoints").Text(service), s.settings.Text(olderSetting),
		s.env.Get("AWS_ENDPOINT_URL_"+upper, "AWS_"+upper+"_ENDPOINT", "AWS_ENDPOINT_URL"))
	if endpoint != "" && !strings.Contains(endpoint, "://") {
		return "https://" + endpoint
	}
	return endpoint
}

func (s *session) fips() aws.FIPSEndpointState {
	if s.isEnabled("use_fips_endpoint") {
		return aws.FIPSEndpointStateEnabled
	}
	return aws.FIPSEndpointStateUnset
}

func (s *session) dualStack() aws.DualStackEndpointState {
	if s.isEnabled("use_dualstack_endpoint") {
		return aws.DualStackEndpointStateEnabled
	}
	return aws.DualStackEndpointStateUnset
}

func (s *session) isEnabled(setting string) bool {
	return backend.Block{Settings: s.settings, Env: s.env}.Enabled(setting, "AWS_"+strings.ToUpper(setting), false)
}

func (s *session) regionalDynamo() string { return s.regional("dynamodb") }

// regional follows the endpoint rules that the SDKs of DynamoDB, EC2 and Auto Scaling share.
func (s *session) regional(service string) string {
	region := s.config.Region
	dualStack := s.dualStack() == aws.DualStackEndpointStateEnabled
	// GovCloud's ordinary endpoints are its FIPS ones.
	if s.fips() == aws.FIPSEndpointStateEnabled && (dualStack || !strings.HasPrefix(region, "us-gov-")) {
		service += "-fips"
	}
	domain := "amazonaws.com"
	switch china := strings.HasPrefix(region, "cn-"); {
	case china && dualStack:
		domain = "api.amazonwebservices.com.cn"
	case china:
		domain = "amazonaws.com.cn"
	case dualStack:
		domain = "api.aws"
	}
	return "https://" + service + "." + region + "." + domain
}

// proxiesOf lays the block's proxies over those of the environment.
func proxiesOf(block backend.Block) httpproxy.Config {
	proxies := backend.Proxies(block.Env)
	// An empty setting turns the environment's proxy off.
	plain, hasPlain := block.Settings["http_proxy"].(string)
	if hasPlain {
		proxies.HTTPProxy = plain
	}
	if secure, set := block.Settings["https_proxy"].(string); set {
		proxies.HTTPSProxy = secure
	} else if hasPlain && block.ByTerraform() {
		proxies.HTTPSProxy = cmp.Or(proxies.HTTPSProxy, plain) // OpenTofu keeps the two apart
	}
	proxies.NoProxy = cmp.Or(block.Settings.Text("no_proxy"), proxies.NoProxy)
	return proxies
}
