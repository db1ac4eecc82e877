package azure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// resource is a storage account as Resource Manager has it.
type resource struct {
	identity *identity
	account  string
}

func (r resource) key(ctx context.Context) (string, error) {
	var answer struct{ Keys []struct{ Value string } }
	// This is a POST that changes nothing.
	if err := r.call(ctx, http.MethodPost, "/listKeys", &answer); err != nil {
		return "", err
	}
	if len(answer.Keys) == 0 {
		return "", errors.New("the account has no key")
	}
	return answer.Keys[0].Value, nil
}

func (r resource) blobEndpoint(ctx context.Context) (string, error) {
	var answer struct {
		Properties struct{ PrimaryEndpoints struct{ Blob string } }
	}
	if err := r.call(ctx, http.MethodGet, "", &answer); err != nil {
		return "", err
	}
	endpoint := answer.Properties.PrimaryEndpoints.Blob
	if !strings.HasPrefix(endpoint, "https://") {
		return "", errors.New("the account has no blob endpoint")
	}
	return strings.TrimSuffix(endpoint, "/"), nil
}

func (r resource) call(ctx context.Context, method, action string, answer any) error {
	who := r.identity
	group := who.block.Text("resource_group_name")
	if group == "" {
		return errors.New("resource_group_name is not set")
	}
	token, err := who.token(ctx, who.cloud.managerAudience+"/.default")
	if err != nil {
		return err
	}
	subscription, err := who.subscription(ctx)
	if err != nil {
		return err
	}
	address := fmt.Sprintf("%s/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Storage/storageAccounts/%s%s?api-version=2023-01-01",
		who.cloud.manager, url.PathEscape(subscription), url.PathEscape(group), r.account, action)
	return who.api.Call(ctx, method, address, backend.Bearer(token), nil, answer)
}

// subscription is the one that is set, or else the one that az has selected.
func (i *identity) subscription(ctx context.Context) (string, error) {
	if id := i.block.Text("subscription_id", "ARM_SUBSCRIPTION_ID"); id != "" {
		return id, nil
	}
	if _, byCLI := i.credential.(cliLogin); !byCLI {
		return "", errors.New("no subscription; set subscription_id or ARM_SUBSCRIPTION_ID")
	}
	if i.selected.ID != "" {
		return i.selected.ID, nil
	}
	output, err := backend.Run(ctx, "", i.block.Env.All(), "az", "account", "show", "-o", "json")
	if err != nil {
		return "", err
	}
	if json.Unmarshal(output, &i.selected) != nil || i.selected.ID == "" {
		return "", errors.New("`az account show` names no subscription; set subscription_id or ARM_SUBSCRIPTION_ID")
	}
	return i.selected.ID, nil
}
