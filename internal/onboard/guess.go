package onboard

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
)

// candidate is a set of hosts that a group's name may stand for.
type candidate struct {
	// words is what the state calls them.
	words []string
	// Either child is a group that has them, or condition chooses them.
	child, condition string
	hosts            []string
	// score is zero if nothing speaks for it.
	score int
}

func (c candidate) label() string {
	how := "where " + c.condition
	if c.child != "" {
		how = "the group " + c.child
	}
	return how + ": " + prose.List(c.hosts, 3)
}

func (c candidate) block(name string) string {
	line := "where = " + c.condition
	if c.child != "" {
		line = "children = " + hcltext.Texts([]string{c.child})
	}
	return "group " + hcltext.Quote(name) + " {\n  " + line + "\n}\n"
}

func isGroupName(name string) bool {
	_, err := netip.ParseAddr(name)
	return err != nil && inventory.AcceptedGroupName(name)
}

// guess lists what a name may mean, the likeliest first. isOnly says that no other
// name lacks hosts, so that this one may mean them all.
func guess(name string, inv *inventory.Inventory, isOnly bool) []candidate {
	wanted := wordsOf(name)
	var found []candidate
	for _, c := range candidatesIn(inv) {
		c.score = likeness(wanted, c.words)
		if c.condition == "true" && (isOnly && len(kindsIn(inv)) == 1 || len(wanted) == 0) {
			c.score = 1
		}
		found = append(found, c)
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return b.score - a.score })
	var distinct []candidate
	for _, c := range found {
		if len(distinct) < 8 && !slices.ContainsFunc(distinct, func(other candidate) bool { return slices.Equal(other.hosts, c.hosts) }) {
			distinct = append(distinct, c)
		}
	}
	return distinct
}

// candidatesIn has those first that will also suit machines that are made later.
func candidatesIn(inv *inventory.Inventory) (all []candidate) {
	if len(inv.Hosts) == 0 {
		return nil
	}
	for _, group := range inv.Groups {
		// etcd has the masters only for want of its own.
		if members := inv.Members(group.Name); len(members) > 0 && group.Name != inventory.All && group.Name != inventory.Etcd {
			all = append(all, candidate{words: wordsOf(group.Name), child: group.Name, hosts: hostNames(members)})
		}
	}
	places := map[string]int{}
	add := func(host *inventory.Host, condition, text string) {
		if _, known := places[condition]; !known {
			places[condition] = len(all)
			all = append(all, candidate{words: wordsOf(text), condition: condition})
		}
		all[places[condition]].hosts = append(all[places[condition]].hosts, host.Name)
	}
	for _, host := range inv.Hosts {
		if kind := kindOf(host); kind != host.Name && kind != "" {
			add(host, "startswith(host.name, "+hcltext.Quote(kind)+")", kind)
		}
	}
	for _, host := range inv.Hosts {
		for _, key := range slices.Sorted(maps.Keys(host.Tags)) {
			condition := "lookup(host.tags, " + hcltext.Quote(key) + ", null) == " + hcltext.Quote(host.Tags[key])
			if key != "Name" {
				add(host, condition, cmp.Or(host.Tags[key], key))
			}
		}
	}
	for _, host := range inv.Hosts {
		add(host, "host.name == "+hcltext.Quote(host.Name), host.Name)
	}
	for i, c := range all {
		// A prefix may cover longer names too.
		if prefix, isPrefix := strings.CutPrefix(c.condition, `startswith(host.name, "`); isPrefix {
			all[i].hosts = slices.DeleteFunc(hostNames(inv.Hosts), func(name string) bool { return !strings.HasPrefix(name, strings.TrimSuffix(prefix, `")`)) })
		}
	}
	return append(all, candidate{condition: "true", hosts: hostNames(inv.Hosts)})
}

func hostNames(hosts []*inventory.Host) (names []string) {
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return names
}

// kindOf is a host's name without its number. It is empty for an address.
func kindOf(host *inventory.Host) string {
	if _, err := netip.ParseAddr(host.Name); err == nil {
		return ""
	}
	return strings.TrimRight(host.Name, "0123456789")
}

// kindsIn lists the resources that the hosts come from.
func kindsIn(inv *inventory.Inventory) map[string]bool {
	kinds := map[string]bool{}
	for _, host := range inv.Hosts {
		kinds[strings.TrimRight(strings.TrimSuffix(host.Resource, "]"), "0123456789")] = true
	}
	return kinds
}

var letters = regexp.MustCompile(`[a-z]+`)

// wordsOf gives the words of a name that tell machines apart, each in one spelling.
func wordsOf(name string) (words []string) {
	name = strings.NewReplacer("k8s", "", "k3s", "", "ec2", "", "load_balancer", "lb", "load-balancer", "lb", "control_plane", "master", "control-plane", "master").
		Replace(strings.ToLower(name))
	for _, word := range letters.FindAllString(name, -1) {
		if len(word) > 2 {
			word = strings.TrimSuffix(word, "s")
		}
		for _, ending := range []string{"server", "host"} {
			word = strings.TrimSuffix(word, ending)
		}
		switch word {
		case "", "vm", "instance", "machine", "group", "tag", "role", "name", "aw", "kube", "cluster", "all":
			continue
		case "database", "postgre", "postgresql", "mysql", "mariadb", "mongo", "mongodb":
			word = "db"
		case "loadbalancer", "balancer", "haproxy":
			word = "lb"
		case "controlplane", "manager", "controller":
			word = "master"
		case "worker", "agent":
			word = "node"
		case "jump", "jumpbox":
			word = "bastion"
		}
		words = append(words, word)
	}
	// Beside another word, "node" only means a machine.
	if others := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "node" }); len(others) > 0 && !strings.Contains(name, "worker") {
		return others
	}
	return slices.Compact(words)
}

// likeness is zero unless each of the words of one name is, or nearly is, a word of the other.
func likeness(wanted, offered []string) int {
	within := func(few, many []string, alike func(a, b string) bool) bool {
		return len(few) > 0 && !slices.ContainsFunc(few, func(a string) bool {
			return !slices.ContainsFunc(many, func(b string) bool { return alike(a, b) })
		})
	}
	equal := func(a, b string) bool { return a == b }
	near := func(a, b string) bool {
		shortest := min(len(a), len(b))
		return a == b || shortest >= 3 && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)) || shortest >= 5 && levenshtein.Distance(a, b, nil) == 1
	}
	switch {
	case within(wanted, offered, equal) && within(offered, wanted, equal):
		return 5
	case within(wanted, offered, equal):
		return 4
	case within(offered, wanted, equal):
		return 3
	case within(wanted, offered, near), within(offered, wanted, near):
		return 2
	}
	return 0
}
