package main

import (
	"cmp"
	"os"
	"os/user"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
)

const reasonFlag = "reason"

// audited gives a command whose use goes into the audit a flag to say why.
func audited(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String(reasonFlag, "", "why: a `text` for the audit")
	return cmd
}

// nameActor puts who asks into the command's context. It must come before the command
// takes on the service's user and environment.
func nameActor(cmd *cobra.Command) {
	actor := actorFrom(os.Getenv, ownLogin)
	if flag := cmd.Flags().Lookup(reasonFlag); flag != nil {
		actor.Reason = flag.Value.String()
	}
	cmd.SetContext(agent.WithActor(cmd.Context(), actor))
}

// actorFrom believes the environment. Whoever can set that can also write the journal,
// except through sudo, which sets SUDO_USER itself.
func actorFrom(getenv func(string) string, login func() string) agent.Actor {
	// A job that is run again keeps its first GITHUB_ACTOR.
	github := cmp.Or(getenv("GITHUB_TRIGGERING_ACTOR"), getenv("GITHUB_ACTOR"))
	switch {
	case getenv("SUDO_USER") != "":
		return agent.Actor{Name: getenv("SUDO_USER"), Via: "sudo"}
	case github != "":
		return agent.Actor{Name: github, Via: "github"}
	case getenv("GITLAB_USER_LOGIN") != "":
		return agent.Actor{Name: getenv("GITLAB_USER_LOGIN"), Via: "gitlab"}
	}
	return agent.Actor{Name: login(), Via: "login"}
}

func ownLogin() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}
