// Package redact knows what is secret, and hides it.
package redact

import (
	"encoding/base64"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/results"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// Secrets are those that steps and checks can come by.
type Secrets struct {
	// All knows every secret. Steps add their own as they are evaluated.
	All Masker
	// State knows those that the state holds, which no journal file may repeat.
	State Masker
}

// Gather finds the secrets of the state, the inventory, the logins and the
// sensitive results.
func Gather(built *rules.Result, inv *inventory.Inventory, access *config.Access, stored results.Set) *Secrets {
	fromState := append(clusterSecrets(inv), built.Secrets()...)
	secrets := &Secrets{}
	secrets.State.Add(fromState)
	secrets.All.Add(fromState, access.Secrets, secretsOf(inv), sensitiveResults(stored))
	return secrets
}

func sensitiveResults(stored results.Set) []string {
	var texts []string
	for _, step := range stored {
		if !step.Sensitive {
			continue
		}
		for _, result := range step.ByTarget {
			texts = append(texts, result.Stdout)
			texts = append(texts, TextsOf(result.Structured)...)
		}
	}
	return texts
}

// secretsOf lists the texts of an inventory's secret variables.
func secretsOf(inv *inventory.Inventory) []string {
	var texts []string
	collect := func(vars inventory.Vars) {
		if !vars.HasSecrets() {
			return
		}
		inventory.MapLeaves(vars, func(leaf any) any {
			if secret, ok := leaf.(inventory.Secret); ok {
				texts = append(texts, TextsOf(secret)...)
			}
			return nil
		})
	}
	for _, host := range inv.Hosts {
		collect(host.Vars)
	}
	for _, group := range inv.Groups {
		collect(group.Vars)
	}
	return texts
}

// clusterSecrets lists the clusters' credentials, also as a kubeconfig spells them.
func clusterSecrets(inv *inventory.Inventory) []string {
	var texts []string
	for _, cluster := range inv.Clusters {
		if access := cluster.Access; access != nil {
			texts = append(texts, access.Token, string(access.ClientKey), base64.StdEncoding.EncodeToString(access.ClientKey))
		}
	}
	return texts
}

// TextsOf lists the strings in a value, at any depth.
func TextsOf(value any) []string {
	var texts []string
	inventory.MapLeaves(inventory.Reveal(value), func(leaf any) any {
		if text, ok := leaf.(string); ok {
			texts = append(texts, text)
		}
		return nil
	})
	return texts
}
