package main

import (
	"testing"

	"github.com/muster/muster/agent"
)

func TestTheActorIsThePersonBehindTheLogin(t *testing.T) {
	for want, env := range map[agent.Actor]map[string]string{
		{Name: "root", Via: "login"}: {"USER": "other"},
		{Name: "ann", Via: "sudo"}:   {"SUDO_USER": "ann", "GITHUB_ACTOR": "bob"},
		{Name: "bob", Via: "github"}: {"GITHUB_ACTOR": "bob"},
		{Name: "cy", Via: "github"}:  {"GITHUB_ACTOR": "bob", "GITHUB_TRIGGERING_ACTOR": "cy"},
		{Name: "di", Via: "gitlab"}:  {"GITLAB_USER_LOGIN": "di"},
	} {
		if got := actorFrom(func(name string) string { return env[name] }, func() string { return "root" }); got != want {
			t.Errorf("%v gave %+v, want %+v", env, got, want)
		}
	}
}
