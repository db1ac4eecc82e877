package azure

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory/source/internal/backend"
)

// identity is the Entra identity that a backend's settings name. It is looked
// for only when a token is needed.
type identity struct {
	api   *backend.API
	block backend.Block
	cloud cloud

	credential azcore.TokenCredential
	// issued is the latest token, for the scope issuedFor.
	issued    azcore.AccessToken
	issuedFor string
	// selected is the subscription that az has selected, once it has been asked.
	selected struct{ ID string }
}

func (i *identity) token(ctx context.Context, scope string) (string, error) {
	if i.issuedFor == scope && time.Until(i.issued.ExpiresOn) > time.Minute {
		return i.issued.Token, nil
	}
	var err error
	if i.credential == nil {
		i.credential, err = i.find()
		if err != nil {
			i.credential = nil
			return "", err
		}
	}
	i.issued, err = i.credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
	if err != nil {
		return "", fmt.Errorf("log in to Azure: %s", backend.Excerpt(reasonOf(err), i.block.Text("client_secret", "ARM_CLIENT_SECRET")))
	}
	i.issuedFor = scope
	return i.issued.Token, nil
}

// reasonOf leaves out the trace's ID and time, so that one cause always reads the same.
func reasonOf(err error) string {
	if failed, is := errors.AsType[*azidentity.AuthenticationFailedError](err); is && failed.RawResponse != nil {
		var answer struct {
			Description string `json:"error_description"`
		}
		if body, _ := runtime.Payload(failed.RawResponse); json.Unmarshal(body, &answer) == nil && answer.Description != "" {
			reason, _, _ := strings.Cut(answer.Description, "Trace ID")
			return reason
		}
	}
	return err.Error()
}

// find takes the first kind of identity whose settings are complete, in the backend's order.
func (i *identity) find() (azcore.TokenCredential, error) {
	block := i.block
	tenant := block.Text("tenant_id", "ARM_TENANT_ID")
	client, err := i.textOrFile("client_id", "ARM_CLIENT_ID")
	if err != nil {
		return nil, err
	}
	secret, err := i.textOrFile("client_secret", "ARM_CLIENT_SECRET")
	if err != nil {
		return nil, err
	}
	if i.inAKS() {
		tenant = cmp.Or(tenant, block.Env.Get("AZURE_TENANT_ID"))
		client = cmp.Or(client, block.Env.Get("AZURE_CLIENT_ID"))
	}
	isApplication := tenant != "" && client != ""
	certificate := block.Text("client_certificate", "ARM_CLIENT_CERTIFICATE")
	certificatePath := block.Text("client_certificate_path", "ARM_CLIENT_CERTIFICATE_PATH")
	assertion := i.assertion()

	switch {
	case isApplication && certificate+certificatePath != "":
		return i.byCertificate(tenant, client, certificate, certificatePath)
	case isApplication && secret != "":
		return azidentity.NewClientSecretCredential(tenant, client, secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: i.options(), DisableInstanceDiscovery: true})
	case isApplication && assertion != nil && (i.inAKS() || block.Enabled("use_oidc", "ARM_USE_OIDC", false)):
		return azidentity.NewClientAssertionCredential(tenant, client, assertion,
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: i.options(), DisableInstanceDiscovery: true})
	case block.Enabled("use_msi", "ARM_USE_MSI", false):
		return i.managed(client)
	}
	if _, err := backend.FindProgram("az", block.Env); err == nil && block.Enabled("use_cli", "ARM_USE_CLI", true) {
		return cliLogin{tenant: tenant, subscription: block.Text("subscription_id", "ARM_SUBSCRIPTION_ID")}, nil
	}
	return nil, errors.New("no Azure credentials; set ARM_ACCESS_KEY or ARM_SAS_TOKEN; or ARM_TENANT_ID and ARM_CLIENT_ID with " +
		"ARM_CLIENT_SECRET, a certificate or ARM_USE_OIDC; or ARM_USE_MSI; or run `az login`")
}

func (i *identity) options() azcore.ClientOptions {
	options := azcore.ClientOptions{Transport: i.api.Client, Retry: policy.RetryOptions{MaxRetries: 2}}
	options.Cloud.ActiveDirectoryAuthorityHost = i.cloud.login
	return options
}

// textOrFile reads a setting that has a twin ending in _file_path.
func (i *identity) textOrFile(setting, variable string) (string, error) {
	text := strings.TrimSpace(i.block.Text(setting, variable))
	path := i.block.Text(setting+"_file_path", variable+"_FILE_PATH")
	if path == "" {
		return text, nil
	}
	stored, err := textfile.ReadValue(i.block.Path(path))
	if err != nil {
		return "", fmt.Errorf("read %s_file_path: %w", setting, err)
	}
	stored = strings.TrimSpace(stored)
	if text != "" && stored != "" && text != stored {
		return "", fmt.Errorf("%[1]s and %[1]s_file_path differ; set only one of them", setting)
	}
	return cmp.Or(text, stored), nil
}

// byCertificate does not use azidentity's parser, which cannot open what OpenSSL 3 writes.
func (i *identity) byCertificate(tenant, client, encoded, path string) (azcore.TokenCredential, error) {
	bundle, err := base64.StdEncoding.DecodeString(encoded)
	if encoded == "" {
		bundle, err = limits.ReadFile(i.block.Path(path))
	}
	if err != nil {
		return nil, fmt.Errorf("read the client certificate: %w", err)
	}
	key, certificate, chain, err := pkcs12.DecodeChain(bundle, i.block.Text("client_certificate_password", "ARM_CLIENT_CERTIFICATE_PASSWORD"))
	if err != nil {
		return nil, fmt.Errorf("open the client certificate, which must be in PKCS #12: %w", err)
	}
	return azidentity.NewClientCertificateCredential(tenant, client, append([]*x509.Certificate{certificate}, chain...), key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: i.options(), DisableInstanceDiscovery: true})
}

func (i *identity) managed(client string) (azcore.TokenCredential, error) {
	options := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: i.options()}
	if client != "" {
		options.ID = azidentity.ClientID(client)
	}
	if endpoint := i.block.Text("msi_endpoint", "ARM_MSI_ENDPOINT"); endpoint != "" {
		address, err := url.Parse(endpoint)
		if err != nil || address.Host == "" {
			return nil, errors.New("msi_endpoint is not a URL")
		}
		options.Transport = diverted{to: *address, client: i.api.Client}
	}
	return azidentity.NewManagedIdentityCredential(options)
}

// diverted sends every request to one address, for which azidentity has no option.
type diverted struct {
	to     url.URL
	client *http.Client
}

func (d diverted) Do(request *http.Request) (*http.Response, error) {
	d.to.RawQuery = request.URL.RawQuery
	request = request.Clone(request.Context())
	request.URL = &d.to
	request.Host = d.to.Host
	return d.client.Do(request)
}

// cliLogin is the login of az, which takes a subscription or a tenant but not both.
type cliLogin struct{ tenant, subscription string }

func (l cliLogin) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	// The subscription comes first, since it also tells which of several logins is meant.
	if l.subscription != "" {
		token, err := askCLI(ctx, &azidentity.AzureCLICredentialOptions{Subscription: l.subscription}, options)
		if err == nil {
			return token, nil
		}
	}
	return askCLI(ctx, &azidentity.AzureCLICredentialOptions{TenantID: l.tenant}, options)
}

func askCLI(ctx context.Context, login *azidentity.AzureCLICredentialOptions, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	credential, err := azidentity.NewAzureCLICredential(login)
	if err != nil {
		return azcore.AccessToken{}, err
	}
	return credential.GetToken(ctx, options)
}
