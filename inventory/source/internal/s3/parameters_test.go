package s3

import (
	"net/url"
	"testing"

	"github.com/muster/muster/inventory/source/internal/backend"
)

func TestOtherSpellingsOfParameters(t *testing.T) {
	for _, query := range []string{
		"endpoint_url=http://127.0.0.1:1&path_style=true",
		"endpoints.s3=http://127.0.0.1:1&s3ForcePathStyle=true&skip_credentials_validation=true&encrypt=true",
	} {
		opened, err := OpenURL(backend.URL{Address: &url.URL{Scheme: "s3", Host: "bucket", Path: "/key", RawQuery: query}, Env: backend.Env{}})
		b, _ := opened.(*Backend)
		if err != nil {
			t.Fatalf("%s: %v", query, err)
		}
		if b.block.Settings.Text("endpoint") != "http://127.0.0.1:1" || !b.block.Settings.Enabled("use_path_style") {
			t.Errorf("%s gave the settings %v", query, b.block.Settings)
		}
	}
}
