package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// cloud has the addresses of one Azure.
type cloud struct {
	login, storageSuffix string
	// manager is Resource Manager, and managerAudience what its tokens are for.
	manager, managerAudience string
	// exchangeAudience is what a CI system's token must be for.
	exchangeAudience string
}

const tokenExchange = "api://AzureADTokenExchange"

func findCloud(ctx context.Context, api *backend.API, block backend.Block) (cloud, error) {
	host := block.Text("metadata_host", "ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST")
	if host == "" {
		return cloudNamed(block.Text("environment", "ARM_ENVIRONMENT"))
	}
	found, err := cloudAt(ctx, api, host)
	if err != nil {
		return cloud{}, fmt.Errorf("ask metadata_host for the cloud's addresses: %w", err)
	}
	return found, nil
}

func cloudNamed(name string) (cloud, error) {
	switch strings.ToLower(name) {
	case "", "public", "global", "canary":
		return cloud{
			login: "https://login.microsoftonline.com/", storageSuffix: "core.windows.net", exchangeAudience: tokenExchange,
			manager: "https://management.azure.com", managerAudience: "https://management.core.windows.net/",
		}, nil
	case "usgovernment", "usgovernmentl4", "usgovernmentl5", "dod":
		return cloud{
			login: "https://login.microsoftonline.us/", storageSuffix: "core.usgovcloudapi.net", exchangeAudience: tokenExchange + "USGov",
			manager: "https://management.usgovcloudapi.net", managerAudience: "https://management.core.usgovcloudapi.net/",
		}, nil
	case "china":
		return cloud{
			login: "https://login.chinacloudapi.cn/", storageSuffix: "core.chinacloudapi.cn", exchangeAudience: tokenExchange + "China",
			manager: "https://management.chinacloudapi.cn", managerAudience: "https://management.core.chinacloudapi.cn/",
		}, nil
	}
	return cloud{}, fmt.Errorf("the Azure environment %q is unknown; use public, usgovernment or china, or set metadata_host", name)
}

func cloudAt(ctx context.Context, api *backend.API, host string) (cloud, error) {
	var answer struct {
		Authentication struct {
			LoginEndpoint string
			Audiences     []string
		}
		ResourceManager string
		Suffixes        struct{ Storage string }
	}
	if err := api.Call(ctx, http.MethodGet, "https://"+host+"/metadata/endpoints?api-version=2023-11-01", nil, nil, &answer); err != nil {
		return cloud{}, err
	}
	if answer.Suffixes.Storage == "" || len(answer.Authentication.Audiences) == 0 {
		return cloud{}, errors.New("the answer names no storage suffix or no audience")
	}
	return cloud{
		login: answer.Authentication.LoginEndpoint, storageSuffix: answer.Suffixes.Storage, exchangeAudience: tokenExchange,
		manager: strings.TrimSuffix(answer.ResourceManager, "/"), managerAudience: answer.Authentication.Audiences[0],
	}, nil
}
