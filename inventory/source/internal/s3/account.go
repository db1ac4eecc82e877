package s3

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// checkAccount refuses the credentials that the backend block would.
func (b *Backend) checkAccount(ctx context.Context) error {
	settings := b.block.Settings
	allowed := settings.List("allowed_account_ids")
	forbidden := settings.List("forbidden_account_ids")
	neverAsks := settings.Enabled("skip_credentials_validation") && settings.Enabled("skip_requesting_account_id")
	if b.session.accountChecked || len(allowed)+len(forbidden) == 0 || neverAsks {
		return nil
	}
	identity, err := b.session.tokenService().GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return b.explain("find the account of the credentials", err)
	}
	account := aws.ToString(identity.Account)
	if slices.Contains(forbidden, account) || len(allowed) > 0 && !slices.Contains(allowed, account) {
		b.session = nil
		return fmt.Errorf("the credentials are of the account %s, which the backend's allowed_account_ids or forbidden_account_ids rule out; use those of another account",
			backend.Excerpt(account))
	}
	b.session.accountChecked = true
	return nil
}
