package secret

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/inventory"
)

// Shortest keeps a secret such as "1" from blotting out every log.
const Shortest = 4

const (
	// shortestDistinctive is the length from which a number or a line does not turn up by chance.
	shortestDistinctive = 8
	// longestWhole is the size up to which a secret of several lines is also known
	// as a whole, which covers its lines that are too short to count alone.
	longestWhole = 16 << 10
	// foldWidth is the column that YAML passes before it folds a line.
	foldWidth = 80
	// wordEnd is how many bytes of a word tell whether a fold may follow it.
	wordEnd = 3
)

// Reach is how far before and after a piece of text HideIn needs to see.
const Reach = 32 * pieceSize

// Span is a range of bytes in a text.
type Span struct{ Start, End int }

// Masker hides known secrets in text. The zero value knows none. It is safe for concurrent use.
type Masker struct {
	mu       sync.RWMutex
	patterns patterns
	// quotable is set once a secret differs from its bare form.
	quotable bool
	// wordEnds has the last bytes of each word after which a secret may be folded.
	wordEnds map[string]bool
}

// Add makes more texts secret, and each of their lines.
func (m *Masker) Add(lists ...[]string) { m.add(slices.Concat(lists...), Shortest) }

// AddDistinctive is Add without short numbers and short lines, such as "5432" and "done".
func (m *Masker) AddDistinctive(secrets []string) { m.add(secrets, shortestDistinctive) }

func (m *Masker) add(secrets []string, shortestPart int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		isNumber := strings.Trim(secret, "0123456789.-") == ""
		if !isNumber && !strings.Contains(secret, "\n") {
			m.learn(secret)
			continue
		}
		if !isNumber && len(secret) <= longestWhole {
			m.learn(secret)
		}
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortestPart {
				m.learn(line)
			}
		}
	}
}

func (m *Masker) learn(secret string) {
	if len(secret) < Shortest {
		return
	}
	m.patterns.add(secret)
	for _, spelling := range spellings(secret) {
		switch form := bare(spelling, nil); {
		case form == secret:
		case len(form) >= Shortest:
			m.quotable = true
			m.patterns.add(form)
		default:
			for _, quoted := range quotings(spelling) {
				m.patterns.add(quoted)
			}
		}
	}
	if last := strings.LastIndexAny(secret, " "+yamlSpaces); last > 0 {
		m.learnFolds(secret[:last])
	}
}

func (m *Masker) learnFolds(words string) {
	m.quotable = true
	if m.wordEnds == nil {
		m.wordEnds = map[string]bool{}
	}
	for word := range strings.FieldsSeq(words) {
		word = bare(word, nil)
		m.wordEnds[word[max(0, len(word)-wordEnd):]] = true
	}
}

// MayGoOn reports whether a line could end in the first part of a secret that YAML
// has folded. It can then be masked only together with the next line.
func (m *Masker) MayGoOn(line string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if len(line) < foldWidth || m.patterns.isEmpty() {
		return false
	}
	form := bare(line[len(line)-foldWidth:], nil)
	for size := 1; size <= min(wordEnd, len(form)); size++ {
		if m.wordEnds[form[len(form)-size:]] {
			return true
		}
	}
	return strings.HasSuffix(line, `\`)
}

// Finds reports whether text holds a secret.
func (m *Masker) Finds(text string) bool { return len(m.find(text)) > 0 }

// Hide replaces each secret in text.
func (m *Masker) Hide(text string) string { return m.HideIn(text, []Span{{0, len(text)}})[0] }

// HideIn gives some pieces of a text, in order. Of a secret that reaches across
// their edges, each part is replaced.
func (m *Masker) HideIn(text string, pieces []Span) []string {
	secrets := m.find(text)
	hidden := make([]string, len(pieces))
	for i, piece := range pieces {
		for len(secrets) > 0 && secrets[0].End <= piece.Start {
			secrets = secrets[1:]
		}
		hidden[i] = cover(text, piece, secrets)
	}
	return hidden
}

func cover(text string, piece Span, secrets []Span) string {
	if len(secrets) == 0 {
		return text[piece.Start:piece.End]
	}
	var covered strings.Builder
	at := piece.Start
	for _, secret := range secrets {
		if max(at, secret.Start) >= piece.End {
			break
		}
		covered.WriteString(text[at:max(at, secret.Start)])
		covered.WriteString(inventory.Masked)
		at = min(secret.End, piece.End)
	}
	return covered.String() + text[at:piece.End]
}

// find gives the places of secrets, in order and apart from each other.
func (m *Masker) find(text string) []Span {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.patterns.isEmpty() {
		return nil
	}
	found := m.patterns.find(text)
	if !m.quotable && !strings.ContainsAny(text, `\%`) {
		return found
	}
	found = append(found, m.findQuoted(text)...)
	slices.SortFunc(found, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	var joined []Span
	for _, span := range found {
		joined = join(joined, span)
	}
	return joined
}

func (m *Masker) findQuoted(text string) []Span {
	found := m.patterns.find(bare(text, nil))
	if len(found) == 0 {
		return nil
	}
	// Most text has no secret, so only now is it worth asking where each byte came from.
	places := make([]Span, len(found))
	at, next := 0, 0
	bare(text, func(from Span) {
		if next < len(found) && at == found[next].Start {
			places[next].Start = from.Start
		}
		at++
		if next < len(found) && at == found[next].End {
			places[next].End = from.End
			next++
		}
	})
	return places
}

// join adds a span that starts no earlier than the last, as part of that if they touch.
func join(spans []Span, next Span) []Span {
	if last := len(spans) - 1; last >= 0 && next.Start <= spans[last].End {
		spans[last].End = max(spans[last].End, next.End)
		return spans
	}
	return append(spans, next)
}
