package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/internal/timetable"
)

func newTokenCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token COMMAND",
		Short: "Create, list and revoke the tokens of the page and the API",
		Long: `A token has a name, which the audit records, and a role. A viewer sees status,
hosts, runs and logs, but no inventory. An approver can also approve. An operator
can do everything. Changes hold at once, also for a service that is running.`,
		Example: `  sudo muster token create alice --role approver
  sudo muster token list`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usagef("token takes create, list or revoke, not %q", args[0])
			}
			return cmd.Help()
		},
	}
	for _, child := range []*cobra.Command{
		writing(a, audited(newTokenCreateCommand(a))), readOnly(a, newTokenListCommand(a)), writing(a, audited(newTokenRevokeCommand(a))),
	} {
		explainArguments(child)
		cmd.AddCommand(child)
	}
	return cmd
}

func newTokenListCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the tokens",
		Long: `Lists each token's name, role, pipelines and expiry. It shows no secret.
With --pipeline, it lists those that can see that pipeline.`,
		Example: `  sudo muster token list`,
		Args:    cobra.ExactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			store, err := a.tokenStore()
			if err != nil {
				return err
			}
			tokens, err := store.List()
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("pipeline") {
				tokens = slices.DeleteFunc(tokens, func(token access.Token) bool { return !token.Sees(a.pipelineName) })
			}
			if asJSON {
				return a.printJSON(map[string]any{"tokens": tokens})
			}
			if len(tokens) == 0 {
				a.tell("There are no tokens to list in %s.", store.Dir)
				return nil
			}
			table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "NAME\tROLE\tPIPELINES\tCREATED\tEXPIRES")
			for _, token := range tokens {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", token.Name, token.Role, cmp.Or(strings.Join(token.Pipelines, ","), "(all)"),
					token.Created.Local().Format(time.DateOnly), expiryText(token))
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {tokens: [...]}")
	return cmd
}

func expiryText(token access.Token) string {
	switch {
	case token.Expires.IsZero():
		return "never"
	case token.HasExpired():
		return timetable.Format(token.Expires.Local()) + " (expired)"
	}
	return timetable.Format(token.Expires.Local())
}

func newTokenRevokeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a token and its sessions",
		Long: `Ends a token at once, and signs out every browser that used it.

Revoking admin deletes api-token from the state directory. The service makes no
new one, and the link that status prints then leads to the form for signing in.
'muster token create admin --role operator' brings it back, with a new secret.`,
		Example:           `  sudo muster token revoke alice --reason "has left the team"`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: byPosition(a.completeTokens, cobra.NoFileCompletions),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := args[0]
			if cmd.Flags().Changed("pipeline") {
				return usagef("revoke ends the whole token, so --pipeline has no meaning here; revoke it, and create one with fewer pipelines")
			}
			store, err := a.tokenStoreToChange(cmd)
			if err != nil {
				return err
			}
			if err := store.Revoke(name); err != nil {
				return err
			}
			a.tell("Revoked %s, and ended its sessions.", name)
			if name == access.Admin {
				a.tell("The link that status prints no longer signs in. For a new one, run: muster token create admin --role operator")
			}
			// The audit comes last, so that a fault in it keeps no token alive.
			if err := auditToken(cmd.Context(), store, "token revoke", name); err != nil {
				return fmt.Errorf("the token is revoked, but the audit does not have that: %w", err)
			}
			return nil
		},
	}
}

func auditToken(ctx context.Context, store access.Store, action, subject string) error {
	actor := agent.ActorOf(ctx)
	return agent.RecordAudit(store.Dir, agent.AuditEntry{Actor: actor.Name, Via: actor.Via, Action: action, Subject: subject, Reason: actor.Reason})
}

func (a *app) completeTokens(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	a.borrowToComplete(cmd.Context())
	tokens, _ := access.Store{Dir: a.ownStateDir()}.List()
	var names []string
	for _, token := range tokens {
		names = append(names, token.Name)
	}
	return offer(names, args, typed)
}

// tokenStore does not load the configuration, so that a mistake there keeps nobody from revoking a token.
func (a *app) tokenStore() (access.Store, error) {
	store := access.Store{Dir: a.ownStateDir()}
	if !filekind.Exists(store.Dir) && !filekind.Exists(a.ownConfig()) && a.namedStateDir() == "" {
		return store, usagef("there is no service, configuration or journal here, and so no place for tokens; %s", nameTheJournal)
	}
	return store, nil
}

// tokenStoreToChange refuses what would do other than it seems to, or shut the service out of its own files.
func (a *app) tokenStoreToChange(cmd *cobra.Command) (access.Store, error) {
	// Borrowing may have set a.workspace and a.pipelineName, so only the flags tell what was asked for.
	if cmd.Flags().Changed("workspace") {
		return access.Store{}, usagef("a token is for all the workspaces of its pipelines, so --workspace has no meaning here")
	}
	store, err := a.tokenStore()
	if owner, known := store.Owner(); known && owner != os.Geteuid() && owner != 0 {
		return store, usagef("the tokens in %s belong to the user with the id %d, who could not read what another writes there; run: sudo -u '#%[2]d' %s ...",
			store.Dir, owner, cmd.CommandPath())
	}
	return store, err
}
