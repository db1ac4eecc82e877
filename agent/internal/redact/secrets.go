// Package redact gathers every secret that a pipeline's steps and checks can come by.
package redact

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/results"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// Secrets are those of one run, or of the daemon's checks.
type Secrets struct {
	// All knows every secret. Steps add their own as they are evaluated.
	All secret.Masker
	// State knows those that the state holds, which no journal file may repeat. It
	// lacks those that a result could well hold by chance, such as a port.
	State secret.Masker

	hash func([]byte) string
	// hashes are sorted. They are of the secrets from outside the journal, which can be gone later.
	hashes func() []string
}

// Sources are where secrets come from.
type Sources struct {
	Pipeline  *config.Pipeline
	Built     *rules.Result
	Inventory *inventory.Inventory
	Access    *config.Access
	Results   results.Set
	Checkouts config.Checkouts
	// Hash gives the keyed hash that stands for a secret in the journal.
	Hash func([]byte) string
}

// Gather finds the secrets of the state, the inventory, the logins, the steps and
// the sensitive results.
func Gather(from Sources) *Secrets {
	fromState := append(clusterSecrets(from.Inventory), from.Built.Secrets()...)
	secrets := &Secrets{hash: from.Hash}
	given := slices.Concat(fromState, from.Access.Secrets, from.Access.Sensitive, secret.InInventory(from.Inventory), stageSecrets(from))
	secrets.hashes = sync.OnceValue(func() []string { return secrets.hashesOf(given) })
	secrets.State.AddDistinctive(fromState)
	secrets.All.Add(given, sensitiveResults(from.Results))
	return secrets
}

// Hashes stand for the secrets that were gathered, less the results.
func (s *Secrets) Hashes() []string { return s.hashes() }

// hashesOf gives each hash with its secret's length, by which Holds can look for it.
func (s *Secrets) hashesOf(texts []string) []string {
	var hashes []string
	for _, text := range texts {
		hashes = append(hashes, s.hashOf(strings.TrimSpace(text)))
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

func (s *Secrets) hashOf(text string) string {
	return strconv.Itoa(len(text)) + ":" + s.hash([]byte(text))
}

// Holds reports whether text has, just as it was given, a secret that only its hash stands for.
func (s *Secrets) Holds(text string, hashes []string) bool {
	wanted := map[string]bool{}
	sizes := map[int]bool{}
	for _, hash := range hashes {
		length, _, _ := strings.Cut(hash, ":")
		size, _ := strconv.Atoi(length)
		wanted[hash] = true
		sizes[size] = true
	}
	for size := range sizes {
		for at := 0; size >= secret.Shortest && at+size <= len(text); at++ {
			if wanted[s.hashOf(text[at:at+size])] {
				return true
			}
		}
	}
	return false
}

// Beyond adds to some hashes those of more secrets, less any that Hashes has.
func (s *Secrets) Beyond(hashes, more []string) []string {
	all := slices.Concat(hashes, s.hashesOf(more))
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), s.gathered)
}

// Lost keeps the hashes of secrets that were neither gathered nor are among more.
func (s *Secrets) Lost(hashes, more []string) []string {
	others := s.hashesOf(more)
	return slices.DeleteFunc(slices.Clone(hashes), func(hash string) bool {
		return strings.HasPrefix(hash, "0:") || s.gathered(hash) || slices.Contains(others, hash)
	})
}

func (s *Secrets) gathered(hash string) bool {
	_, found := slices.BinarySearch(s.Hashes(), hash)
	return found
}

// stageSecrets are known before any step runs, since one step may print what
// another has left on a host.
func stageSecrets(from Sources) []string {
	scope := config.NewScope(from.Built, from.Inventory, nil).WithCheckouts(from.Checkouts)
	var texts []string
	for _, stage := range from.Pipeline.Stages {
		texts = append(texts, stage.Secrets(scope, nil)...) //nolint:staticcheck // it is for muster's own use
	}
	return texts
}

func sensitiveResults(stored results.Set) []string {
	var texts []string
	for _, step := range stored {
		if !step.Sensitive {
			continue
		}
		for _, result := range step.ByTarget {
			texts = append(texts, result.Texts()...)
		}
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
