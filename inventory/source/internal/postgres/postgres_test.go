package postgres

import (
	"net/url"
	"testing"

	"github.com/muster/muster/inventory/source/internal/backend"
)

func TestBlockNeedsTLSAsTerraformDoes(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	for connection, wantClear := range map[string]bool{
		"postgres://db.test/tf":                             false,
		"postgres://a.test,b.test/tf?binary_parameters=yes": false,
		"host=db.test dbname=tf":                            false,
		"postgres://db.test/tf?sslmode=disable":             true,
		"host=db.test sslmode=prefer":                       true,
		"host=/run/postgresql":                              true,
	} {
		opened, err := Open(backend.Block{Settings: backend.Settings{"conn_str": connection}, Env: backend.Env{}})
		if got := mayBeClear(t, opened, err); got != wantClear {
			t.Errorf("%s: clear text is allowed: %v", connection, got)
		}
	}
	opened, err := OpenURL(backend.URL{Address: &url.URL{Scheme: "postgres", Host: "db.test"}})
	if !mayBeClear(t, opened, err) {
		t.Error("a URL has lost libpq's default")
	}
}

func mayBeClear(t *testing.T, opened backend.Backend, err error) bool {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	config, err := opened.(*Backend).config()
	if err != nil {
		t.Fatal(err)
	}
	if _, sent := config.RuntimeParams["binary_parameters"]; sent {
		t.Error("the driver's own setting would be sent to the server")
	}
	return config.TLSConfig == nil || fallsBackToClearText(config)
}
