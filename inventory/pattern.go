package inventory

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Pattern is a parsed Ansible host pattern, such as nodes:&muster_added:!node3.
type Pattern struct{ terms []term }

type term struct {
	// operator is 0 to add hosts, '&' to intersect or '!' to exclude.
	operator byte
	name     string
	// wildcard is set for a glob or a ~regular expression.
	wildcard *regexp.Regexp
	slice    *subscript
}

// subscript is [first] or [first:last], whose end is included as in Ansible.
type subscript struct{ first, last int }

// ParsePattern reads Ansible's pattern syntax: names, globs, ~expressions and
// subscripts, joined by commas or colons, with & and ! before a term.
func ParsePattern(text string) (Pattern, error) {
	var pattern Pattern
	for _, part := range splitPattern(text) {
		parsed, err := parseTerm(part)
		if err != nil {
			return Pattern{}, fmt.Errorf("host pattern %q: %w", text, err)
		}
		pattern.terms = append(pattern.terms, parsed)
	}
	if len(pattern.terms) == 0 {
		return Pattern{}, fmt.Errorf("host pattern %q names nothing; write a group or a host", text)
	}
	return pattern, nil
}

func splitPattern(text string) []string {
	if _, err := netip.ParseAddr(text); err == nil {
		return []string{text}
	}
	var parts []string
	for piece := range strings.SplitSeq(text, ",") {
		piece = strings.TrimSpace(piece)
		bare := strings.TrimLeft(piece, "&!")
		if _, err := netip.ParseAddr(bare); err == nil {
			parts = append(parts, piece)
			continue
		}
		depth := 0
		parts = append(parts, strings.FieldsFunc(piece, func(r rune) bool {
			switch r {
			case '[', '(':
				depth++
			case ']', ')':
				depth--
			}
			return depth == 0 && (r == ':' || r == ' ')
		})...)
	}
	return parts
}

func parseTerm(text string) (parsed term, err error) {
	if text[0] == '&' || text[0] == '!' {
		parsed.operator = text[0]
		text = text[1:]
	}
	if expression, ok := strings.CutPrefix(text, "~"); ok {
		parsed.wildcard, err = regexp.Compile("^(?:" + expression + ")")
		return parsed, err
	}
	parsed.name, parsed.slice = cutSubscript(text)
	if parsed.name == "" {
		return parsed, fmt.Errorf("a name is missing after %q", string(parsed.operator))
	}
	if strings.ContainsAny(parsed.name, "*?[") {
		glob := strings.NewReplacer(`\*`, ".*", `\?`, ".", `\[!`, "[^", `\[`, "[", `\]`, "]")
		parsed.wildcard, err = regexp.Compile("^" + glob.Replace(regexp.QuoteMeta(parsed.name)) + "$")
	}
	return parsed, err
}

func cutSubscript(text string) (string, *subscript) {
	open := strings.LastIndexByte(text, '[')
	if open <= 0 || !strings.HasSuffix(text, "]") {
		return text, nil
	}
	from, to, ranged := strings.Cut(text[open+1:len(text)-1], ":")
	if ranged && from == "" {
		from = "0"
	}
	switch {
	case !ranged:
		to = from
	case to == "":
		to = "-1"
	}
	first, firstErr := strconv.Atoi(from)
	last, lastErr := strconv.Atoi(to)
	if firstErr != nil || lastErr != nil {
		return text, nil
	}
	return text[:open], &subscript{first, last}
}

// Terms lists the parts of the pattern that add hosts or narrow them, without their
// & and their subscripts. It leaves out those that exclude hosts, and ~expressions.
func (p Pattern) Terms() []string {
	var names []string
	for _, t := range p.terms {
		if t.operator != '!' && t.name != "" {
			names = append(names, t.name)
		}
	}
	return names
}

// Names reports whether the pattern asks for a group or host by that very name.
func (p Pattern) Names(name string) bool {
	return slices.ContainsFunc(p.terms, func(t term) bool { return t.name == name && t.operator != '!' })
}

// Widened returns the pattern as it would be if the given groups kept nobody out.
func (p Pattern) Widened(groups ...string) Pattern {
	var wide Pattern
	for _, t := range p.terms {
		switch {
		case !slices.Contains(groups, t.name):
			wide.terms = append(wide.terms, t)
		case t.operator == 0:
			wide.terms = append(wide.terms, term{name: All})
		}
	}
	return wide
}

// Select returns the matching hosts. As in Ansible, the plain terms are joined
// first, wherever they stand; then the others narrow the result.
func (p Pattern) Select(inv *Inventory) []*Host {
	var selected []*Host
	seen := map[*Host]bool{}
	for _, t := range p.terms {
		if t.operator != 0 {
			continue
		}
		for _, host := range t.hosts(inv) {
			if !seen[host] {
				seen[host] = true
				selected = append(selected, host)
			}
		}
	}
	if !slices.ContainsFunc(p.terms, func(t term) bool { return t.operator == 0 }) {
		selected = slices.Clone(inv.Hosts)
	}
	for _, t := range p.terms {
		if t.operator == 0 {
			continue
		}
		named := map[*Host]bool{}
		for _, host := range t.hosts(inv) {
			named[host] = true
		}
		selected = slices.DeleteFunc(selected, func(h *Host) bool { return named[h] == (t.operator == '!') })
	}
	return selected
}

func (t term) hosts(inv *Inventory) []*Host {
	var hosts []*Host
	switch {
	case t.name == Ungrouped:
		hosts = ungrouped(inv)
	case t.operator == 0 && t.slice == nil && inv.Host(t.name) != nil:
		// As in Ansible, a plain name means the host even if a group has it too.
		hosts = []*Host{inv.Host(t.name)}
	case t.name == All || inv.Group(t.name) != nil:
		hosts = inv.Members(t.name)
	case t.wildcard != nil:
		hosts = matching(inv, t.wildcard)
	default:
		if host := inv.Host(t.name); host != nil {
			hosts = []*Host{host}
		}
	}
	if t.slice == nil {
		return hosts
	}
	first := t.slice.first
	last := t.slice.last
	if first < 0 {
		first += len(hosts)
	}
	if last < 0 {
		last += len(hosts)
	}
	last = min(last, len(hosts)-1)
	if first < 0 || first > last {
		return nil
	}
	return hosts[first : last+1]
}

func matching(inv *Inventory, wildcard *regexp.Regexp) []*Host {
	if wildcard.MatchString(All) {
		return inv.Members(All)
	}
	var hosts []*Host
	for _, group := range inv.Groups {
		if wildcard.MatchString(group.Name) {
			hosts = append(hosts, inv.Members(group.Name)...)
		}
	}
	for _, host := range inv.Hosts {
		if wildcard.MatchString(host.Name) {
			hosts = append(hosts, host)
		}
	}
	seen := map[*Host]bool{}
	return slices.DeleteFunc(hosts, func(h *Host) bool {
		repeated := seen[h]
		seen[h] = true
		return repeated
	})
}

func ungrouped(inv *Inventory) []*Host {
	grouped := map[string]bool{}
	for _, group := range inv.Groups {
		if group.Name != All && group.Name != Ungrouped {
			for _, name := range group.Hosts {
				grouped[name] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(inv.Hosts), func(h *Host) bool { return grouped[h.Name] })
}
