package format

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory"
)

// maxListed bounds what ranges and aliases in a small file can expand to.
const maxListed = 2_000_000

// maxNames is lower, since a host or a group takes far more memory than other items.
const maxNames = 300_000

// builder collects what a parser reads, and remembers on which line.
type builder struct {
	name string
	// trusted keeps templates as Jinja.
	trusted bool
	// outerGroups are declared outside the file.
	outerGroups []string

	inv    inventory.Inventory
	hosts  map[string]*inventory.Host
	groups map[string]*inventory.Group
	// hostLines and groupLines hold where each name first appears.
	hostLines, groupLines map[string]int
	members, children     map[[2]string]bool
	spent                 int
}

func newBuilder(name string, trusted bool) *builder {
	return &builder{
		name: name, trusted: trusted,
		hosts: map[string]*inventory.Host{}, groups: map[string]*inventory.Group{},
		hostLines: map[string]int{}, groupLines: map[string]int{},
		members: map[[2]string]bool{}, children: map[[2]string]bool{},
	}
}

func (b *builder) errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", b.name, line, fmt.Errorf(format, args...))
}

// checkText refuses a stray byte in the words that a line is read for.
func (b *builder) checkText(line int, words ...string) error {
	for _, word := range words {
		if !utf8.ValidString(word) {
			return b.errorAt(line, "%w", textfile.ErrStrayByte)
		}
	}
	return nil
}

func (b *builder) spend(line, items int) error {
	b.spent += items
	if b.spent > maxListed {
		return b.errorAt(line, "the inventory expands to more than %d items; check its ranges and aliases", maxListed)
	}
	if len(b.hosts) > maxNames || len(b.groups) > maxNames {
		return b.errorAt(line, "the inventory has more hosts or groups than the limit of %d; check its ranges", maxNames)
	}
	return nil
}

// text is a string of the file as a value.
func (b *builder) text(text string) any {
	if b.trusted && IsTemplateLike(text) {
		return inventory.Jinja(text)
	}
	return text
}

func (b *builder) group(name string, line int) *inventory.Group {
	if b.groups[name] == nil {
		b.groups[name] = &inventory.Group{Name: name}
		b.groupLines[name] = line
		b.inv.Groups = append(b.inv.Groups, b.groups[name])
	}
	return b.groups[name]
}

func (b *builder) addChild(parent *inventory.Group, child string) {
	link := [2]string{parent.Name, child}
	if b.children[link] || parent.Name == inventory.All && child != inventory.All {
		return
	}
	b.children[link] = true
	parent.Children = append(parent.Children, child)
}

// addHosts lists the hosts that a pattern such as web[01:20]:2222 stands for.
// As in Ansible, a variable that is set again is replaced.
func (b *builder) addHosts(group *inventory.Group, pattern string, vars inventory.Vars, line int) error {
	pattern, port := cutPort(pattern)
	names, err := expandRanges(pattern)
	if err != nil {
		return b.errorAt(line, "host %q: %w", pattern, err)
	}
	if err := b.spend(line, len(names)*(1+len(vars))); err != nil {
		return err
	}
	for _, name := range names {
		host := b.hosts[name]
		if host == nil {
			host = &inventory.Host{Name: name, Key: name}
			if err := host.Validate(); name == "" {
				return b.errorAt(line, "a host has no name")
			} else if err != nil {
				return b.errorAt(line, "%w", err)
			}
			if port != "" {
				host.Vars = inventory.Vars{"ansible_port": port}
			}
			b.hosts[name] = host
			b.hostLines[name] = line
			b.inv.Hosts = append(b.inv.Hosts, host)
		}
		setVars(&host.Vars, vars)
		if link := [2]string{group.Name, name}; !isImplicit(group) && !b.members[link] {
			b.members[link] = true
			group.Hosts = append(group.Hosts, name)
		}
	}
	return b.spend(line, 0)
}

func setVars(target *inventory.Vars, vars inventory.Vars) {
	for name, value := range vars {
		if *target == nil {
			*target = make(inventory.Vars, len(vars))
		}
		(*target)[name] = value
	}
}

func (b *builder) finish() (*inventory.Inventory, error) {
	b.inv.Groups = slices.DeleteFunc(b.inv.Groups, func(group *inventory.Group) bool {
		return isImplicit(group) && len(group.Vars)+len(group.Children) == 0
	})
	for _, host := range b.inv.Hosts {
		if address, ok := host.Vars[addressVariable].(string); ok {
			host.Address = address
			delete(host.Vars, addressVariable)
		}
		if len(host.Vars) == 0 {
			host.Vars = nil
		}
	}
	err := b.inv.Validate()
	if problem, ok := errors.AsType[*inventory.Problem](err); ok {
		return nil, b.errorAt(max(b.hostLines[problem.Host], b.groupLines[problem.Group]), "%w", err)
	}
	return &b.inv, err
}

// cutPort splits name:22 and [2001:db8::1]:22, and leaves a bare IPv6 address whole.
func cutPort(pattern string) (string, json.Number) {
	at := strings.LastIndexByte(pattern, ':')
	port, err := strconv.ParseUint(pattern[at+1:], 10, 16)
	if at < 0 || err != nil {
		return pattern, ""
	}
	name := pattern[:at]
	number := json.Number(strconv.FormatUint(port, 10))
	if inner, ok := strings.CutPrefix(name, "["); ok && strings.HasSuffix(inner, "]") {
		if _, err := netip.ParseAddr(inner[:len(inner)-1]); err == nil {
			return inner[:len(inner)-1], number
		}
	}
	if strings.Contains(name[strings.LastIndexByte(name, ']')+1:], ":") {
		return pattern, ""
	}
	return name, number
}

// expandRanges expands every [FIRST:LAST] and [FIRST:LAST:STEP], of digits or letters.
func expandRanges(pattern string) ([]string, error) {
	const longestPattern = 1024
	head, rest, found := strings.Cut(pattern, "[")
	if !found || len(pattern) > longestPattern {
		return []string{pattern}, nil
	}
	bounds, rest, closed := strings.Cut(rest, "]")
	items, ok := rangeItems(strings.Split(bounds, ":"))
	if !closed || !ok {
		return nil, errors.New("brackets hold a rising range such as [01:20], [a:f] or [0:10:2]")
	}
	tails, err := expandRanges(rest)
	if err != nil {
		return nil, err
	}
	if len(items)*len(tails) > maxRange {
		return nil, fmt.Errorf("its ranges give more than %d hosts", maxRange)
	}
	names := make([]string, 0, len(items)*len(tails))
	for _, item := range items {
		for _, tail := range tails {
			names = append(names, head+item+tail)
		}
	}
	return names, nil
}

const maxRange = 100_000

// rangeItems stops just past maxRange.
func rangeItems(bounds []string) (items []string, ok bool) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	step := uint64(1)
	if len(bounds) == 3 {
		step, _ = strconv.ParseUint(bounds[2], 10, 31)
	}
	if len(bounds) < 2 || len(bounds) > 3 || step == 0 {
		return nil, false
	}
	first := bounds[0]
	last := bounds[1]
	if len(first) == 1 && len(last) == 1 && isLetter(first[0]) && isLetter(last[0]) {
		for i := strings.Index(letters, first); i <= strings.Index(letters, last); i += int(step) {
			items = append(items, letters[i:i+1])
		}
		return items, len(items) > 0
	}
	width := 0
	if len(first) > 1 && first[0] == '0' {
		width = len(first)
	}
	from, fromErr := strconv.ParseUint("0"+first, 10, 31)
	to, toErr := strconv.ParseUint(last, 10, 31)
	if fromErr != nil || toErr != nil || width > 0 && len(last) != width {
		return nil, false
	}
	for i := from; i <= to && len(items) <= maxRange; i += step {
		items = append(items, fmt.Sprintf("%0*d", width, i))
	}
	return items, len(items) > 0
}
