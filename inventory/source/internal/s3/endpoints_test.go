package s3

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/muster/muster/inventory/source/internal/backend"
)

func TestFIPSAndDualStack(t *testing.T) {
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_PROFILE", "")
	for _, test := range []struct {
		region          string
		fips, dualStack bool
		dynamo          string
	}{
		{"us-east-2", false, false, "dynamodb.us-east-2.amazonaws.com"},
		{"us-east-2", true, false, "dynamodb-fips.us-east-2.amazonaws.com"},
		{"us-east-2", true, true, "dynamodb-fips.us-east-2.api.aws"},
		{"us-gov-west-1", true, false, "dynamodb.us-gov-west-1.amazonaws.com"},
		{"cn-north-1", false, false, "dynamodb.cn-north-1.amazonaws.com.cn"},
		{"cn-north-1", false, true, "dynamodb.cn-north-1.api.amazonwebservices.com.cn"},
	} {
		settings := backend.Settings{
			"region": test.region, "use_fips_endpoint": test.fips, "use_dualstack_endpoint": test.dualStack, "skip_metadata_api_check": true,
		}
		s, err := newSession(t.Context(), backend.Block{Settings: settings, Env: backend.Env{}}, false)
		if err != nil {
			t.Fatal(err)
		}
		options := s.client.Options().EndpointOptions
		fips := options.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled
		dualStack := options.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled
		if s.dynamoEndpoint != "https://"+test.dynamo || fips != test.fips || dualStack != test.dualStack {
			t.Errorf("%+v gave %s and %+v", test, s.dynamoEndpoint, options)
		}
	}
}

func TestOnlyTerraformSendsHTTPSThroughHTTPProxy(t *testing.T) {
	for program, want := range map[string]string{"terraform": "proxy.test", "tofu": ""} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, ".terraform.lock.hcl"), []byte(`# by "`+program+` init"`), 0o600); err != nil {
			t.Fatal(err)
		}
		settings := backend.Settings{"http_proxy": "proxy.test", "no_proxy": "near.test"}
		got := proxiesOf(backend.Block{Settings: settings, Dir: dir, Env: backend.Env{"NO_PROXY=*"}})
		if got.HTTPSProxy != want || got.NoProxy != "near.test" {
			t.Errorf("%s: got %+v", program, got)
		}
	}
}
