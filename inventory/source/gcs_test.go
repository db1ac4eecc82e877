package source_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

// These tests script what fake-gcs-server lacks: Google's logins and refusals.
// The conformance suite has that server.

const (
	initFile = ".terraform/terraform.tfstate"
	// customerKey is 32 bytes of "k", and customerKeyDigest their SHA-256.
	customerKey       = "a2tra2tra2tra2tra2tra2tra2tra2tra2tra2tra2s="
	customerKeyDigest = "XjGPjPnL4kmjCBK4yhMtaR3tepGZFBNVjbV1hXX14B8="
)

func gcsError(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error": {"message": %q}}`, message)
}

// gcsObject serves an unlocked state at generation 1.
func gcsObject(w http.ResponseWriter, r *http.Request, content string) {
	switch {
	case strings.HasSuffix(r.URL.Path, ".tflock"):
		gcsError(w, http.StatusNotFound, "No such object")
	case r.FormValue("alt") == "media":
		fmt.Fprint(w, content)
	default:
		fmt.Fprint(w, `{"generation": "1", "size": "9"}`)
	}
}

func openGCS(t *testing.T, prefix string, handle http.HandlerFunc) *source.Source {
	return open(t, source.Spec{From: "gs://bucket/" + prefix},
		"GOOGLE_STORAGE_CUSTOM_ENDPOINT="+serve(t, handle)+"/storage/v1/b", "GOOGLE_OAUTH_ACCESS_TOKEN=lab-secret")
}

func TestGCSCredentials(t *testing.T) {
	t.Parallel()
	google := http.NewServeMux()
	google.HandleFunc("POST oauth2.google.test/token", func(w http.ResponseWriter, r *http.Request) {
		token := r.FormValue("refresh_token") + r.FormValue("subject_token")
		if r.FormValue("assertion") != "" {
			token = "robot"
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3600}`, token)
	})
	google.HandleFunc("POST iamcredentials.google.test/v1/projects/-/serviceAccounts/reader@p:generateAccessToken", func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ Scope, Delegates []string }
		_ = json.NewDecoder(r.Body).Decode(&asked)
		fmt.Fprintf(w, `{"accessToken": "%s%s%s", "expireTime": "2999-01-01T00:00:00Z"}`, r.Header.Get("Authorization")[7:], asked.Delegates, asked.Scope)
	})
	google.HandleFunc("GET storage.google.test/storage/v1/b/bucket/o/", func(w http.ResponseWriter, r *http.Request) {
		gcsObject(w, r, fmt.Sprintf("%s, project %s, key %s.",
			r.Header.Get("Authorization"), r.Header.Get("X-Goog-User-Project"), r.Header.Get("X-Goog-Encryption-Key-Sha256")))
	})
	reach := lab.NewProxy(t, google, "oauth2.google.test", "iamcredentials.google.test", "storage.google.test")

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	lab.Must(t, err)
	robot := fmt.Sprintf(`{"type": "service_account", "client_email": "robot@p", "token_uri": "https://oauth2.google.test/token", "private_key": %q}`,
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	user := func(name string) string {
		return fmt.Sprintf(`{"type": "authorized_user", "refresh_token": %q, "token_uri": "https://oauth2.google.test/token", "quota_project_id": "billed"}`, name)
	}
	federated := fmt.Sprintf(`{"type": "external_account", "audience": "pool", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
		"token_url": "https://oauth2.google.test/token", "credential_source": {"file": %q}}`, tree(t, map[string]string{"token": "job"})+"/token")
	const endpoint = `"storage_custom_endpoint": "https://storage.google.test/storage/v1/"`
	for name, test := range map[string]struct {
		settings string
		env      []string
		want     string
	}{
		"token over credentials":  {endpoint + `, "credentials": "ann.json"`, []string{"GOOGLE_OAUTH_ACCESS_TOKEN=given"}, "Bearer given, project ,"},
		"file in the block":       {endpoint + `, "credentials": "ann.json"`, []string{"GOOGLE_BACKEND_CREDENTIALS=" + user("bob")}, "Bearer ann, project billed"},
		"the backend's variable":  {endpoint, []string{"GOOGLE_BACKEND_CREDENTIALS=" + robot, "GOOGLE_CREDENTIALS=ann.json"}, "Bearer robot,"},
		"the provider's variable": {endpoint, []string{"GOOGLE_CREDENTIALS=" + federated, "GOOGLE_APPLICATION_CREDENTIALS=ann.json"}, "Bearer job,"},
		"application default":     {endpoint, []string{"GOOGLE_APPLICATION_CREDENTIALS=ann.json"}, "Bearer ann,"},
		"gcloud's login":          {endpoint, nil, "Bearer gcloud,"},
		"key in a file":           {endpoint + `, "encryption_key": "key"`, nil, "key " + customerKeyDigest},
		"key in a variable":       {endpoint, []string{"GOOGLE_ENCRYPTION_KEY=" + customerKey}, "key " + customerKeyDigest},
		"key of another universe": {`"universe_domain": "google.test"`, []string{"GOOGLE_CREDENTIALS=" + robot}, "Bearer eyJ"},
		"impersonation": {
			`"universe_domain": "google.test", "impersonate_service_account": "reader@p", "impersonate_service_account_delegates": ["via@p"]`, nil,
			"Bearer gcloud[projects/-/serviceAccounts/via@p][https://www.googleapis.com/auth/devstorage.read_only], project ,",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := tree(t, map[string]string{
				initFile: initRecord("gcs", `{"bucket": "bucket", `+test.settings+`}`), "ann.json": "\uFEFF" + user("ann"), "key": customerKey + "\r\n",
				".config/gcloud/application_default_credentials.json": user("gcloud"),
			})
			env := append(append(test.env, reach...), "HOME="+dir, "PATH=")
			wantState(t, open(t, source.Spec{From: dir}, env...), source.Revision{}, test.want)
		})
	}

	for variable, advice := range map[string]string{
		"GOOGLE_CREDENTIALS=" + lab.WrongSecret:             "neither JSON nor the path",
		"GOOGLE_APPLICATION_CREDENTIALS=" + lab.WrongSecret: "names no file",
		"GOOGLE_CREDENTIALS=":                               "no Google credentials",
	} {
		wantFailure(t, open(t, source.Spec{From: "gs://bucket?universe_domain=google.test"}, append(reach, variable)...), source.Revision{}, advice)
	}
}

func TestGCSMachineAccount(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/computeMetadata/v1/instance/service-accounts/default/token" {
			fmt.Fprint(w, `{"access_token": "machine", "expires_in": 3600}`)
			return
		}
		gcsObject(w, r, r.Header.Get("Authorization"))
	})
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(server, "http://"))
	wantState(t, open(t, source.Spec{From: "gs://bucket?storage_custom_endpoint=" + server}), source.Revision{}, "Bearer machine")
}

func TestGCSRefusals(t *testing.T) {
	t.Parallel()
	none := source.Revision{}
	refusing := func(status int, message string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { gcsError(w, status, message) }
	}
	wantFailure(t, openGCS(t, "", refusing(http.StatusNotFound, "The specified bucket does not exist.")), none, "bucket does not exist")
	wantFailure(t, openGCS(t, "", http.NotFound), none, "404")
	wantFailure(t, openGCS(t, "", refusing(http.StatusForbidden, "lab-secret has no access")), none, "has no access", "storage.objects.get")
	wantAnswer(t, openGCS(t, "a/default.tfstate", refusing(http.StatusNotFound, "No such object")), none, source.ErrNoState, "not its file")

	var requests atomic.Int32
	wantState(t, openGCS(t, "", func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			gcsError(w, http.StatusServiceUnavailable, "")
			return
		}
		gcsObject(w, r, "at the second try")
	}), none, "second try")

	onlyState := openGCS(t, "", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tflock") {
			gcsError(w, http.StatusForbidden, "")
			return
		}
		gcsObject(w, r, "the state")
	})
	wantState(t, onlyState, none, "the state")
	if onlyState.Traits().ShowsLock {
		t.Error("a lock that may not be read is counted on")
	}
}

func TestGCSApplyThatOverlapsAFetch(t *testing.T) {
	t.Parallel()
	locked := openGCS(t, "", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tflock") {
			w.Header().Set("X-Goog-Generation", "77")
			fmt.Fprint(w, `{"ID": "inside", "Operation": "OperationTypeApply"}`)
			return
		}
		gcsObject(w, r, "a state with no machines")
	})
	wantLocked(t, locked, source.Revision{}, "lock ID 77")

	// The apply has written again and ended, between the first two requests.
	ended := openGCS(t, "", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("ifGenerationMatch") == "1" {
			gcsError(w, http.StatusPreconditionFailed, "")
			return
		}
		gcsObject(w, r, "another generation")
	})
	wantChanging(t, ended)
}

func wantChanging(t *testing.T, s *source.Source) {
	t.Helper()
	text, _, err := fetch(t, s, source.Revision{})
	if busy, is := errors.AsType[*source.BusyError](err); !is || busy.Locked {
		t.Errorf("got %q and %v, want a state that is changing", text, err)
	}
}
