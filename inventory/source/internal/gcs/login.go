package gcs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory/source/internal/backend"
)

const (
	platformScope = "https://www.googleapis.com/auth/cloud-platform"
	readOnlyScope = "https://www.googleapis.com/auth/devstorage.read_only"
)

// login is a token, and the project that its requests are billed to. It keeps
// no oauth2.TokenSource, since that is tied to the context of one fetch.
type login struct {
	token   *oauth2.Token
	project string
}

func (l login) header() http.Header {
	header := http.Header{}
	if l.token != nil {
		header = backend.Bearer(l.token.AccessToken)
	}
	if l.project != "" {
		header.Set("X-Goog-User-Project", l.project)
	}
	return header
}

// logIn takes the backend's credentials in the backend's order.
func logIn(ctx context.Context, api *backend.API, block backend.Block) (login, error) {
	if block.Env.Get("STORAGE_EMULATOR_HOST") != "" {
		return login{}, nil
	}
	own, err := ownLogin(context.WithValue(ctx, oauth2.HTTPClient, api.Client), block)
	if err != nil {
		return login{}, err
	}
	own.project = cmp.Or(block.Env.Get("GOOGLE_CLOUD_QUOTA_PROJECT"), own.project)
	account := block.Text("impersonate_service_account", "GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT")
	if account == "" {
		return own, nil
	}
	assumed, err := impersonate(ctx, api, block, own, account)
	if err != nil {
		return login{}, fmt.Errorf("impersonate %s: %w", backend.Excerpt(account), err)
	}
	return assumed, nil
}

func ownLogin(ctx context.Context, block backend.Block) (login, error) {
	if token := block.Text("access_token", "GOOGLE_OAUTH_ACCESS_TOKEN"); token != "" {
		return login{token: &oauth2.Token{AccessToken: token}}, nil
	}
	credentials, err := credentialsFile(block)
	if err != nil {
		return login{}, fmt.Errorf("read the Google credentials: %w", err)
	}
	if credentials == nil {
		token, err := google.ComputeTokenSource("").Token()
		if err != nil {
			return login{}, fmt.Errorf("no Google credentials; set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login` (%s)",
				backend.Excerpt(err.Error()))
		}
		return login{token: token}, nil
	}

	var file struct {
		Type    google.CredentialsType `json:"type"`
		Project string                 `json:"quota_project_id"`
	}
	if json.Unmarshal(credentials, &file) != nil {
		return login{}, errors.New("the Google credentials are neither JSON nor the path of a file with JSON in it")
	}
	token, err := tokenFor(ctx, credentials, file.Type, universeOf(block))
	if err != nil {
		return login{}, fmt.Errorf("log in to Google: %s", backend.Excerpt(err.Error()))
	}
	return login{token: token, project: file.Project}, nil
}

func tokenFor(ctx context.Context, file []byte, kind google.CredentialsType, universe string) (*oauth2.Token, error) {
	if kind == google.ServiceAccount && universe != googleUniverse {
		// Other universes have no token service, and take a token that the key signs.
		signer, err := google.JWTAccessTokenSourceWithScope(file, platformScope)
		if err != nil {
			return nil, err
		}
		return signer.Token()
	}
	credentials, err := google.CredentialsFromJSONWithType(ctx, file, kind, platformScope)
	if err != nil {
		return nil, err
	}
	return credentials.TokenSource.Token()
}

// credentialsFile gives nil when there is none, which leaves the machine's own account.
func credentialsFile(block backend.Block) ([]byte, error) {
	if given := block.Text("credentials", "GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS"); given != "" {
		return fileOrContent(block, given)
	}
	if path := block.Env.Get("GOOGLE_APPLICATION_CREDENTIALS"); path != "" {
		if _, err := os.Stat(block.Path(path)); err != nil {
			// The value is not shown, since it may be the key itself.
			return nil, errors.New("GOOGLE_APPLICATION_CREDENTIALS names no file that can be read")
		}
		return textfile.Read(block.Path(path))
	}
	home := block.Env.Get("HOME")
	if home == "" { // as in a service
		if account, err := user.Current(); err == nil {
			home = account.HomeDir
		}
	}
	content, err := textfile.Read(home + "/.config/gcloud/application_default_credentials.json")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return content, err
}

// fileOrContent reads a setting that holds either a path or the thing itself.
func fileOrContent(block backend.Block, value string) ([]byte, error) {
	if _, err := os.Stat(block.Path(value)); value != "" && err == nil {
		return textfile.Read(block.Path(value))
	}
	return []byte(value), nil
}

// impersonate gives a token of the account that can only read.
func impersonate(ctx context.Context, api *backend.API, block backend.Block, own login, account string) (login, error) {
	const accounts = "projects/-/serviceAccounts/"
	var delegates []string
	for _, delegate := range block.Settings.List("impersonate_service_account_delegates") {
		delegates = append(delegates, accounts+delegate)
	}
	question, err := json.Marshal(map[string][]string{"scope": {readOnlyScope}, "delegates": delegates})
	if err != nil {
		return login{}, err
	}
	var answer struct {
		AccessToken string
		ExpireTime  time.Time
	}
	address := "https://iamcredentials." + universeOf(block) + "/v1/" + accounts + url.PathEscape(account) + ":generateAccessToken"
	if err := api.Call(ctx, http.MethodPost, address, own.header(), bytes.NewReader(question), &answer); err != nil {
		return login{}, err
	}
	token := &oauth2.Token{AccessToken: answer.AccessToken, Expiry: answer.ExpireTime}
	return login{token: token, project: block.Env.Get("GOOGLE_CLOUD_QUOTA_PROJECT")}, nil
}
