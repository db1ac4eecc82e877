package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory/source/internal/backend"
)

// assertion gives the function that gets the OIDC token of a CI job or a pod, or
// nil if the settings name none. It is called for each login, since such tokens expire.
func (i *identity) assertion() func(context.Context) (string, error) {
	block := i.block
	issuer := block.Text("oidc_request_url", "ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI")
	bearer := block.Text("oidc_request_token", "ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN")
	canAsk := issuer != "" && bearer != ""
	// Terraform and OpenTofu each have their own name for this setting.
	connection := cmp.Or(block.Text("ado_pipeline_service_connection_id"), block.Text("ado_service_connection_id",
		"ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID", "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID"))
	federated := block.Env.Get("AZURE_FEDERATED_TOKEN_FILE")

	switch {
	case canAsk && connection != "":
		return func(ctx context.Context) (string, error) {
			return i.ask(ctx, http.MethodPost, issuer, bearer, map[string]string{"api-version": "7.1", "serviceConnectionId": connection})
		}
	case block.Text("oidc_token", "ARM_OIDC_TOKEN") != "", block.Text("oidc_token_file_path", "ARM_OIDC_TOKEN_FILE_PATH") != "":
		return func(context.Context) (string, error) { return i.textOrFile("oidc_token", "ARM_OIDC_TOKEN") }
	// A GitHub runner in AKS has both. Only OpenTofu then takes the pod's token unasked.
	case federated != "" && (!canAsk || !block.ByTerraform() || i.inAKS()):
		return func(context.Context) (string, error) { return textfile.ReadValue(block.Path(federated)) }
	case canAsk:
		return func(ctx context.Context) (string, error) {
			return i.ask(ctx, http.MethodGet, issuer, bearer, map[string]string{"audience": i.cloud.exchangeAudience})
		}
	}
	return nil
}

func (i *identity) inAKS() bool {
	return i.block.Enabled("use_aks_workload_identity", "ARM_USE_AKS_WORKLOAD_IDENTITY", false)
}

// ask gets a token from GitHub Actions or Azure Pipelines. It adds those of the
// parameters that the issuer's address lacks.
func (i *identity) ask(ctx context.Context, method, issuer, bearer string, parameters map[string]string) (string, error) {
	address, err := url.Parse(issuer)
	if err != nil {
		return "", errors.New("oidc_request_url is not a URL")
	}
	query := address.Query()
	for name, value := range parameters {
		query.Set(name, cmp.Or(query.Get(name), value))
	}
	address.RawQuery = query.Encode()
	var answer struct{ Value, OIDCToken string }
	if err := i.api.Call(ctx, method, address.String(), backend.Bearer(bearer), nil, &answer); err != nil {
		return "", fmt.Errorf("get the job's OIDC token: %w", err)
	}
	return cmp.Or(answer.Value, answer.OIDCToken), nil
}
