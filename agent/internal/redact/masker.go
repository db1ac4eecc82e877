package redact

import (
	"bytes"
	"cmp"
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

// Masker hides known secrets in text. The zero value knows none. It is safe for concurrent use.
type Masker struct {
	mu    sync.RWMutex
	known map[string]bool
	// secrets are sorted longest first, so that one inside another is no matter.
	secrets  []string
	replacer *strings.Replacer
}

// Add makes more texts secret.
func (m *Masker) Add(lists ...[]string) {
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

func (m *Masker) learn(secret string, shortest int) {
	if len(secret) < shortest || m.known[secret] {
		return
	}
	if m.known == nil {
		m.known = map[string]bool{}
	}
	m.known[secret] = true
	m.secrets = append(m.secrets, secret)
}

// Hide replaces each secret in text.
func (m *Masker) Hide(text string) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	// Searching for a few secrets is many times faster than the replacer's walk.
	const few = 16
	if len(m.secrets) <= few && !slices.ContainsFunc(m.secrets, func(s string) bool { return strings.Contains(text, s) }) {
		return text
	}
	return m.replacer.Replace(text)
}

// Finds reports whether text holds a secret.
func (m *Masker) Finds(text string) bool { return m.Hide(text) != text }

// SafeCut moves a cut in text forward, past any secret that it would split.
func (m *Masker) SafeCut(text []byte, cut int) int {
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
