package agent

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/inventory"
)

// shortestSecret keeps a secret such as "1" from blotting out every log. The
// parts of a secret of several lines must be longer, since lines like "---" or
// "done" say nothing.
const (
	shortestSecret     = 4
	shortestSecretLine = 8
)

// masker hides known secrets in text. It is safe for concurrent use.
type masker struct {
	mu    sync.RWMutex
	known map[string]bool
	// secrets are sorted longest first, so that one inside another is no matter.
	secrets  []string
	replacer *strings.Replacer
}

func (m *masker) add(lists ...[]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := len(m.secrets)
	for _, secret := range slices.Concat(lists...) {
		secret = strings.TrimSpace(secret)
		m.learn(secret, shortestSecret)
		// Ansible prints values as JSON.
		if quoted, err := json.Marshal(secret); err == nil {
			m.learn(string(quoted[1:len(quoted)-1]), shortestSecret)
		}
		for line := range strings.Lines(secret) {
			m.learn(strings.TrimSpace(line), shortestSecretLine)
		}
	}
	if len(m.secrets) == before {
		return
	}
	slices.SortFunc(m.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	pairs := make([]string, 0, 2*len(m.secrets))
	for _, secret := range m.secrets {
		pairs = append(pairs, secret, inventory.Masked)
	}
	m.replacer = strings.NewReplacer(pairs...)
}

func (m *masker) learn(secret string, shortest int) {
	if len(secret) < shortest || m.known[secret] {
		return
	}
	if m.known == nil {
		m.known = map[string]bool{}
	}
	m.known[secret], m.secrets = true, append(m.secrets, secret)
}

func (m *masker) hide(text string) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	// Searching for a few secrets is many times faster than the replacer's walk.
	const few = 16
	if len(m.secrets) <= few && !slices.ContainsFunc(m.secrets, func(s string) bool { return strings.Contains(text, s) }) {
		return text
	}
	return m.replacer.Replace(text)
}

func (m *masker) finds(text string) bool { return m.hide(text) != text }

// safeCut moves a cut in text forward, past any secret that it would split.
func (m *masker) safeCut(text []byte, cut int) int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, secret := range m.secrets {
		from := max(0, cut-len(secret)+1)
		if at := bytes.Index(text[from:min(len(text), cut+len(secret)-1)], []byte(secret)); at >= 0 {
			return from + at + len(secret)
		}
	}
	return cut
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
				texts = append(texts, textsOf(secret)...)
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

// textsOf lists the strings in a value, at any depth.
func textsOf(value any) []string {
	var texts []string
	inventory.MapLeaves(inventory.Reveal(value), func(leaf any) any {
		if text, ok := leaf.(string); ok {
			texts = append(texts, text)
		}
		return nil
	})
	return texts
}
