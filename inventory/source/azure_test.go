package source_test

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

// These tests script what Azurite lacks: Entra, Resource Manager and the issuers
// of tokens. The conformance suite has Azurite.

// newAzure gives the variables that lead to a cloud whose blobs are served by blobs.
// Its tokens tell how they were obtained.
func newAzure(t *testing.T, blobs http.HandlerFunc) []string {
	const account = "management.azure.test/subscriptions/sub/resourceGroups/group/providers/Microsoft.Storage/storageAccounts/lab"
	cloud := http.NewServeMux()
	cloud.HandleFunc("GET management.azure.test/metadata/endpoints", lab.AzureMetadata)
	cloud.HandleFunc("GET login.azure.test/tenant/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"token_endpoint": "https://login.azure.test/tenant/token", "issuer": "https://login.azure.test/tenant/v2.0",
			"authorization_endpoint": "https://login.azure.test/tenant/authorize"}`)
	})
	cloud.HandleFunc("POST login.azure.test/tenant/token", func(w http.ResponseWriter, r *http.Request) {
		proof := cmp.Or(r.FormValue("client_secret"), r.FormValue("client_assertion"))
		if proof == lab.WrongSecret {
			http.Error(w, `{"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret. Trace ID: 1"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token": "%s by %s for %s", "expires_in": 3600}`, r.FormValue("client_id"), proof, strings.Fields(r.FormValue("scope"))[0])
	})
	cloud.HandleFunc("ci.azure.test/", func(w http.ResponseWriter, r *http.Request) {
		field := map[string]string{http.MethodGet: "value", http.MethodPost: "oidcToken"}[r.Method]
		fmt.Fprintf(w, `{%q: "%s %s%s"}`, field, r.Header.Get("Authorization"), r.FormValue("audience"), r.FormValue("serviceConnectionId"))
	})
	cloud.HandleFunc("GET identity.azure.test/token", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"access_token": "machine %s for %s", "expires_in": 3600}`, r.FormValue("client_id"), r.FormValue("resource"))
	})
	cloud.HandleFunc("POST "+account+"/listKeys", func(w http.ResponseWriter, r *http.Request) {
		lab.Contains(t, r.Header.Get("Authorization"), "https://management.azure.test")
		fmt.Fprint(w, `{"keys": [{"value": "a2V5"}]}`)
	})
	cloud.HandleFunc("GET "+account, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"properties": {"primaryEndpoints": {"blob": "https://zone.azure.test/"}}}`)
	})
	cloud.Handle("lab.blob.azure.test/", blobs)
	cloud.Handle("zone.azure.test/", blobs)
	return append(lab.NewProxy(t, cloud, "*.azure.test", "lab.blob.azure.test"), "ARM_METADATA_HOST=management.azure.test")
}

func echoAzureRequest(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("ETag", `"1"`)
	fmt.Fprint(w, r.Host, r.URL, " ", r.Header.Get("Authorization"), " ", r.Header.Get("X-Ms-Encryption-Key-Sha256"))
}

func azureDirectory(t *testing.T, settings string) string {
	return tree(t, map[string]string{
		initFile: initRecord("azurerm", `{"storage_account_name": "lab", "container_name": "state", "key": "k"`+settings+`}`),
		"secret": "filed\r\n", "client": "app\n", "token": "pod\n",
	})
}

func TestAzureCredentials(t *testing.T) {
	t.Parallel()
	reach := append(newAzure(t, echoAzureRequest), "PATH=")
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	lab.Must(t, err)
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	lab.Must(t, err)
	bundle, err := pkcs12.Modern.Encode(key, &x509.Certificate{Raw: signed}, nil, "pw")
	lab.Must(t, err)

	const (
		app    = " ARM_TENANT_ID=tenant ARM_CLIENT_ID=app"
		github = " ARM_USE_OIDC=true ACTIONS_ID_TOKEN_REQUEST_URL=https://ci.azure.test/ ACTIONS_ID_TOKEN_REQUEST_TOKEN=job"
		group  = `, "resource_group_name": "group", "subscription_id": "sub"`
	)
	for name, test := range map[string]struct{ settings, env, want string }{
		"key first":       {"", "ARM_ACCESS_KEY=a2V5 ARM_SAS_TOKEN=sig=1", "/state/k SharedKey lab:"},
		"signature":       {`, "sas_token": "?sig=a%2B"`, "ARM_CLIENT_SECRET=s" + app, "/state/k?sig=a%2B  "},
		"secret":          {group, "ARM_USE_AZUREAD=true ARM_CLIENT_SECRET=s" + app + github, "Bearer app by s for https://storage.azure.com/.default"},
		"secret in files": {`, "client_id_file_path": "client"`, "ARM_TENANT_ID=tenant ARM_CLIENT_SECRET_FILE_PATH=secret", "app by filed for"},
		"certificate": {
			`, "client_certificate_password": "pw"`, "ARM_CLIENT_SECRET=s ARM_CLIENT_CERTIFICATE=" + base64.StdEncoding.EncodeToString(bundle) + app, "app by eyJ",
		},
		"OIDC token":     {`, "oidc_token": "given"`, app + github, "app by given for"},
		"GitHub Actions": {"", app + github, "app by Bearer job api://AzureADTokenExchange for"},
		"Azure Pipelines": {
			`, "use_oidc": true, "ado_pipeline_service_connection_id": "link"`, "SYSTEM_OIDCREQUESTURI=https://ci.azure.test/ SYSTEM_ACCESSTOKEN=job" + app,
			"app by Bearer job link for",
		},
		"AKS": {`, "use_aks_workload_identity": true`, "AZURE_TENANT_ID=tenant AZURE_CLIENT_ID=app AZURE_FEDERATED_TOKEN_FILE=token", "app by pod for"},
		"managed identity": {
			`, "use_msi": true, "msi_endpoint": "http://identity.azure.test/token"`, "ARM_CLIENT_ID=app", "Bearer machine app for https://storage.azure.com",
		},
		"listed key":         {group, "ARM_CLIENT_SECRET=s" + app, "zone.azure.test/state/k SharedKey lab:"},
		"looked-up endpoint": {group + `, "use_azuread_auth": true, "lookup_blob_endpoint": true`, "ARM_CLIENT_SECRET=s" + app, "zone.azure.test/state/k Bearer app"},
		"customer's key":     {"", "ARM_ACCESS_KEY=a2V5 ARM_CUSTOMER_PROVIDED_KEY=" + customerKey, customerKeyDigest},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, source.Spec{From: azureDirectory(t, test.settings)}, append(strings.Fields(test.env), reach...)...)
			wantState(t, s, source.Revision{}, test.want)
		})
	}

	for env, advice := range map[string]string{
		app: "no Azure credentials",
		"ARM_CLIENT_SECRET=" + lab.WrongSecret + app:                            "log in to Azure: AADSTS7000215",
		"ARM_CLIENT_SECRET_FILE_PATH=secret ARM_CLIENT_SECRET=lab-secret" + app: "differ",
		"ARM_ACCESS_KEY=" + lab.WrongSecret:                                     "base64",
	} {
		wantFailure(t, open(t, source.Spec{From: azureDirectory(t, "")}, append(strings.Fields(env), reach...)...), source.Revision{}, advice)
	}
}

// The library finds az on the process's own PATH.
func TestAzureCLILogin(t *testing.T) {
	lab.Slow(t, "needs a shell")
	programs := tree(t, map[string]string{"az": `#!/bin/sh
case $* in
  *show*) echo '{"id": "sub"}' ;;
  *--tenant*--subscription* | *"--subscription unknown"*) exit 1 ;;
  *) echo "{\"accessToken\": \"$*\", \"expires_on\": 32503680000}" ;;
esac`})
	t.Setenv("PATH", programs)
	reach := newAzure(t, echoAzureRequest)
	for settings, want := range map[string]string{
		`, "tenant_id": "tenant", "subscription_id": "sub"`:     "https://storage.azure.com --subscription sub",
		`, "tenant_id": "tenant", "subscription_id": "unknown"`: "https://storage.azure.com --tenant tenant",
		`, "resource_group_name": "group"`:                      "SharedKey lab:",
	} {
		wantState(t, open(t, source.Spec{From: azureDirectory(t, settings)}, reach...), source.Revision{}, want)
	}
	wantFailure(t, open(t, source.Spec{From: azureDirectory(t, `, "use_cli": false`)}, reach...), source.Revision{}, "no Azure credentials")
}

func TestAzureAnswers(t *testing.T) {
	t.Parallel()
	reach := newAzure(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		switch r.URL.Path {
		case "/gone/k":
			w.Header().Set("X-Ms-Error-Code", "ContainerNotFound")
			w.WriteHeader(http.StatusNotFound)
		case "/state/just-leased":
			w.Header().Set("X-Ms-Lease-Status", "locked")
		case "/state/in-blocks":
			fmt.Fprint(w, "no digest")
		case "/state/empty":
		default:
			http.NotFound(w, r)
		}
	})
	blob := func(path string) *source.Source {
		return open(t, source.Spec{From: "azurerm://lab/" + path}, append(reach, "ARM_SAS_TOKEN=sig=lab-secret")...)
	}
	none := source.Revision{}
	wantFailure(t, blob("gone/k"), none, "no container gone")
	wantFailure(t, blob("not/azure"), none, "404")
	wantLocked(t, blob("state/just-leased"), none)
	wantAnswer(t, blob("state/empty"), none, source.ErrNoState)
	inBlocks := blob("state/in-blocks")
	wantAnswer(t, inBlocks, wantState(t, inBlocks, none, "no digest"), source.ErrUnchanged)
}

func TestCloudURLs(t *testing.T) {
	t.Parallel()
	for from, want := range map[string]string{
		"gs://bucket":                              "gs://bucket/pre.tfstate",
		"gs://bucket/a/b/":                         "gs://bucket/a/b/pre.tfstate",
		"azurerm://lab/state/a/k?use_oidc=true":    "azurerm://lab/state/a/kenv:pre",
		"gs:///prefix":                             "needs a bucket",
		"gs://bucket?access_token=x":               `no parameter "access_token"`,
		"gs://bucket?storage_custom_endpoint=host": "must be a URL",
		"azurerm://lab/state":                      "ACCOUNT/CONTAINER/KEY",
		"azurerm://lab.blob.azure.test/state/k":    "without its domain",
		"azurerm://me:pw@lab/state/k":              "takes no credentials",
		"azurerm://lab/state/k?use_msi=yes":        "true or false",
	} {
		s, err := source.Open(source.Spec{From: from, Workspace: "pre", Env: []string{}})
		if err != nil {
			lab.Contains(t, err.Error(), want)
		} else if got := s.Traits().Location; got != want {
			t.Errorf("%s is %s, want %s", from, got, want)
		}
	}
}
