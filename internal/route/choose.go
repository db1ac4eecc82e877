package route

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/muster/muster/inventory"
)

// hint is one thing that a host can have in common with a bastion.
type hint struct {
	// why completes "the bastion of its ...".
	why string
	// narrow returns the candidates that are closest to the host, or all of them.
	narrow func(host *machine, candidates []*machine) []*machine
}

// hints are in order of strength.
var hints = [...]hint{
	{"source", byScore(func(host, bastion *machine) int { return oneIf(host.host.Source == bastion.host.Source) })},
	{"network", byScore(func(host, bastion *machine) int { return oneIf(shareNetwork(host, bastion)) })},
	{"module", byScore(func(host, bastion *machine) int { return commonStart(modulesOf(host), modulesOf(bastion)) })},
	{"folder", byScore(func(host, bastion *machine) int { return oneIf(same(host.place().Folder, bastion.place().Folder)) })},
	{"state's folder", byStateFolder},
	{"environment tag", byScore(func(host, bastion *machine) int { return oneIf(same(environmentOf(host), environmentOf(bastion))) })},
	{"environment name", byWords},
	{"region", byScore(func(host, bastion *machine) int { return oneIf(same(host.place().Region, bastion.place().Region)) })},
}

// throughBest is the route through those of the candidates that the host is behind.
func (t *Table) throughBest(m *machine, candidates []*machine) *inventory.Route {
	if len(candidates) == 1 && !candidates[0].departed {
		return t.throughSole(candidates[0])
	}
	if !m.departed {
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(bastion *machine) bool { return bastion.departed })
	}
	if len(candidates) == 0 {
		return t.direct("")
	}
	why := "the state's bastion"
	m.groups = t.outputGroupsOf(m)
	for _, h := range hints {
		if areEqualFor(m, candidates) {
			break
		}
		if closest := h.narrow(m, candidates); len(closest) < len(candidates) {
			candidates = closest
			why = "the bastion of its " + h.why
		}
	}
	candidates = byScore(func(_, bastion *machine) int { return bastion.fitness() })(m, candidates)
	if len(candidates) == 1 {
		return t.through(candidates, why)
	}
	if inOneNetwork(candidates) {
		// A bastion behind another is there because the outer one does not reach everything.
		rank := func(bastion *machine) int {
			return 2*oneIf(same(m.place().Subnet, bastion.place().Subnet)) + oneIf(bastion.isInner())
		}
		slices.SortStableFunc(candidates, func(a, b *machine) int { return rank(b) - rank(a) })
		return t.through(candidates, "equal bastions in one network")
	}
	names := make([]string, len(candidates))
	for i, bastion := range candidates {
		names[i] = bastion.host.Name
	}
	t.notices.add(guess, m, "nothing in the state tells which of the bastions %s leads to HOSTS, so the first, %s, is taken; "+
		`to choose, add a block such as route { via = [%[2]q] }`, strings.Join(names, ", "), names[0])
	return t.through(candidates[:1], "a guess: the first of the bastions "+strings.Join(names, ", "))
}

// throughSole is the common case, which must cost nothing for each host.
func (t *Table) throughSole(bastion *machine) *inventory.Route {
	if bastion.jump.behind == nil {
		bastion.jump.behind = t.through([]*machine{bastion}, "the state's bastion")
	}
	return bastion.jump.behind
}

// fitness prefers a bastion that can be dialled, and then one that is listed.
func (m *machine) fitness() int {
	return 8*oneIf(!m.departed) + 4*oneIf(m.hasAddress()) + 2*oneIf(!m.stopped) + oneIf(!m.unlisted)
}

func (m *machine) place() inventory.Place {
	if m.host.Place == nil {
		return inventory.Place{}
	}
	return *m.host.Place
}

func shareNetwork(a, b *machine) bool {
	return same(a.place().Network, b.place().Network) || same(a.place().Subnet, b.place().Subnet)
}

func inOneNetwork(bastions []*machine) bool {
	return !slices.ContainsFunc(bastions[1:], func(other *machine) bool { return !shareNetwork(bastions[0], other) })
}

// areEqualFor reports whether bastions are sure to lead to the same place. Two
// sources can each have a network with one id, as two vCenters do, and bastions
// of different sites can share an outer network that the host is not in.
func areEqualFor(host *machine, bastions []*machine) bool {
	first := bastions[0]
	if slices.ContainsFunc(bastions, func(other *machine) bool { return other.host.Source != first.host.Source }) {
		return false
	}
	elsewhere := host.place().Network != "" && first.place().Network != "" && !shareNetwork(host, first)
	return inOneNetwork(bastions) && !elsewhere
}

func byScore(score func(host, bastion *machine) int) func(*machine, []*machine) []*machine {
	return func(host *machine, candidates []*machine) []*machine {
		var best []*machine
		most := 0
		for _, bastion := range candidates {
			points := score(host, bastion)
			if points > most {
				most = points
				best = nil
			}
			if points == most {
				best = append(best, bastion)
			}
		}
		return best
	}
}

var moduleStep = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^module\.[^.\[]+(\["(?:[^"\\]|\\.)*"\]|\[\d+\])?\.`)
})

// modulesOf lists the module calls in a machine's Terraform address, with their keys.
func modulesOf(m *machine) []string {
	var modules []string
	for rest := m.host.Resource; strings.HasPrefix(rest, "module."); {
		step := moduleStep().FindString(rest)
		if step == "" {
			break
		}
		modules = append(modules, step)
		rest = rest[len(step):]
	}
	return modules
}

// byStateFolder prefers the state that is nearest in a tree such as live/prod/network.
func byStateFolder(host *machine, candidates []*machine) []*machine {
	if !inOneTree(host, candidates) {
		return candidates
	}
	return byScore(commonFolders)(host, candidates)
}

func commonFolders(a, b *machine) int { return commonStart(foldersOf(a), foldersOf(b)) }

// inOneTree reports whether the states' paths can be compared. One in another kind
// of store is not further away for that.
func inOneTree(host *machine, candidates []*machine) bool {
	return !slices.ContainsFunc(candidates, func(bastion *machine) bool { return commonFolders(host, bastion) == 0 })
}

func foldersOf(m *machine) []string {
	parts := strings.Split(m.place().State, "/")
	return parts[:len(parts)-1]
}

func environmentOf(m *machine) string {
	for _, key := range []string{"Environment", "environment", "Env", "env", "Stage", "stage"} {
		if value := m.host.Tags[key]; value != "" {
			return strings.ToLower(value)
		}
	}
	return ""
}

// byWords pairs live_api with live_bastion. The host must have a word that some
// of the bastions lack, and no word that points at the others.
func byWords(host *machine, candidates []*machine) []*machine {
	closest := candidates
	for _, word := range wordsOf(host, inOneTree(host, candidates)) {
		having := slices.DeleteFunc(slices.Clone(candidates), func(bastion *machine) bool {
			if bastion.jump.words == nil {
				bastion.jump.words = wordsOf(bastion, true)
			}
			return !slices.Contains(bastion.jump.words, word)
		})
		if len(having) > 0 {
			closest = slices.DeleteFunc(having, func(bastion *machine) bool { return !slices.Contains(closest, bastion) })
		}
	}
	if len(closest) == 0 {
		return candidates
	}
	return closest
}

// wordsOf gives the words in a machine's names that could name an environment.
func wordsOf(m *machine, withState bool) []string {
	host := m.host
	address := strings.Replace(host.Resource, host.Type+".", ".", 1)
	text := strings.Join([]string{cmp.Or(host.MachineName, host.Name), address, host.Source}, " ")
	text += m.groups
	if withState {
		text += " " + m.place().State
	}
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.DeleteFunc(words, func(word string) bool {
		return len(word) < 2 || !unicode.IsLetter(rune(word[0])) || isGeneric(strings.TrimRight(word, "0123456789"))
	})
}

// outputGroupsOf names the groups of a host that an output gave. Outputs with
// one address make one host, and only its groups then show that test_api_ip
// named it as well as live_api_ip.
func (t *Table) outputGroupsOf(m *machine) string {
	if !strings.HasPrefix(m.host.Resource, "output.") || m.bastion {
		return ""
	}
	if t.groupsOf == nil {
		t.groupsOf = map[string]string{}
		for _, group := range t.input.Current.Groups {
			for _, name := range group.Hosts {
				t.groupsOf[name] += " " + group.Name
			}
		}
	}
	return t.groupsOf[m.host.Name]
}

// isGeneric knows the words that say what a thing is, and not where.
func isGeneric(word string) bool {
	switch word {
	case "module", "output", "this", "main", "default", "terraform", "tfstate", "json", "state", "ip", "ips", "ipv", "address",
		"public", "private", "host", "hosts", "server", "instance", "machine", "vm", "ec", "node", "bastion", "jump", "jumphost":
		return true
	}
	return false
}

func commonStart(a, b []string) int {
	length := 0
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

// same reports whether two facts are known and equal.
func same(a, b string) bool { return a != "" && a == b }

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
