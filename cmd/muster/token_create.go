package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/internal/timetable"
)

func newTokenCreateCommand(a *app) *cobra.Command {
	var token access.Token
	var expires string
	cmd := &cobra.Command{
		Use:   "create NAME --role ROLE",
		Short: "Make a token, and print it once",
		Long: `Prints a new token on standard output, and stores only its hash. Send it as
'Authorization: Bearer TOKEN', or paste it into the page's form.`,
		Example: `  sudo muster token create alice --role approver --expires 90d
  sudo muster token create dashboard --role viewer --pipeline web --pipeline db`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			token.Name = args[0]
			if token.Role == "" {
				return usagef("give the token a role: --role viewer, approver or operator")
			}
			if cmd.Flags().Changed("expires") {
				if token.Expires, err = parseExpiry(expires, time.Now()); err != nil {
					return usagef("--expires %w", err)
				}
			}
			if err := token.Check(); err != nil {
				return usageError{err}
			}
			return a.createToken(cmd, token)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&token.Role), "role", "", "the token's `role`: viewer, approver or operator")
	flags.StringArrayVar(&token.Pipelines, "pipeline", nil, "confine the token to the pipeline of this `name`; may repeat")
	flags.StringVar(&expires, "expires", "", "end the token at this `time`: a duration such as 12h or 90d, or a date")
	completeFlag(cmd, "role", cobra.FixedCompletions([]string{"viewer", "approver", "operator"}, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "pipeline", a.completePipelines)
	return cmd
}

func parseExpiry(text string, now time.Time) (time.Time, error) {
	expiry, err := timetable.ParseUntil(text, now)
	number, inDays := strings.CutSuffix(text, "d")
	if days, notNumber := strconv.ParseInt(number, 10, 16); inDays && notNumber == nil {
		expiry = now.AddDate(0, 0, int(days))
	} else if err != nil {
		return time.Time{}, errors.New(`must be a duration such as 12h or 90d, or a date such as 2027-06-30`)
	}
	if !expiry.After(now) {
		return time.Time{}, fmt.Errorf("%s is in the past", text)
	}
	return expiry.UTC(), nil
}

func (a *app) createToken(cmd *cobra.Command, token access.Token) error {
	store, err := a.tokenStoreToChange(cmd)
	if err != nil {
		return err
	}
	if err := a.checkPipelinesExist(token.Pipelines); err != nil {
		return err
	}
	secret, err := store.Create(token)
	if err != nil {
		return err
	}
	if err := auditToken(cmd.Context(), store, "token create", token.Name+": "+termsOf(token)); err != nil {
		return errors.Join(fmt.Errorf("no token is given out that the audit does not have: %w", err), store.Revoke(token.Name))
	}
	if _, err := fmt.Fprintln(a.stdout, secret); err != nil {
		return fmt.Errorf("print the token: %w; revoke %s, and create it again", err, token.Name)
	}
	a.tell("Created %s in %s: %s.", token.Name, store.Dir, termsOf(token))
	if token.Name != access.Admin {
		a.tell("The token cannot be shown again.")
	}
	return nil
}

func termsOf(token access.Token) string {
	terms := string(token.Role) + " of every pipeline"
	if len(token.Pipelines) > 0 {
		terms = string(token.Role) + " of " + strings.Join(token.Pipelines, ", ")
	}
	if !token.Expires.IsZero() {
		terms += ", until " + expiryText(token)
	}
	return terms
}

// checkPipelinesExist also takes those of other services that share the state directory.
func (a *app) checkPipelinesExist(names []string) error {
	var known []string
	for _, journal := range agent.Journals(a.ownStateDir()) {
		known = append(known, journal.Pipeline)
	}
	pipelines, unloaded := a.loadConfig()
	for _, p := range pipelines {
		if p.Path != "" {
			known = append(known, p.Name)
		}
	}
	slices.Sort(known)
	for _, name := range names {
		switch {
		case slices.Contains(known, name):
		case unloaded != nil:
			return unloaded
		case len(known) == 0:
			return noConfigurationFor(name)
		default:
			return usagef("there is no pipeline %q; there are %s", name, strings.Join(slices.Compact(known), ", "))
		}
	}
	return nil
}
