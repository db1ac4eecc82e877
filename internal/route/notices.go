package route

import (
	"fmt"
	"strings"

	"github.com/muster/muster/internal/prose"
)

type severity int

const (
	warning severity = iota
	guess
	caveat
)

// notices gathers the hosts that each message is about.
type notices struct {
	order []notice
	hosts map[notice][]string
}

// notice has the word HOSTS where their names go.
type notice struct {
	severity severity
	text     string
}

// add passes over a host that is not reached by SSH, or that has departed.
func (n *notices) add(severity severity, m *machine, format string, args ...any) {
	if m.departed || !m.usesSSH() {
		return
	}
	added := notice{severity, fmt.Sprintf(format, args...)}
	if n.hosts == nil {
		n.hosts = map[notice][]string{}
	}
	if n.hosts[added] == nil {
		n.order = append(n.order, added)
	}
	n.hosts[added] = append(n.hosts[added], m.host.Name)
}

// report fills in Warnings and Caveats.
func (t *Table) report() {
	const mostNames, mostTwins = 5, 10
	var clashes []string
	told := map[*machine]bool{}
	for _, m := range t.machines {
		if m.route != nil && m.route.Problem != "" && !m.unlisted && !m.stopped {
			t.notices.add(warning, m, "there is no route to HOSTS: %s", m.route.Problem)
		}
		if m.heir != nil {
			t.notices.add(warning, m, "there is no route to HOSTS: %s", handedOn(m))
		}
		_, hasFirst := t.input.Files.Hosts[m.host.Name][firstArguments]
		_, hasCommon := t.input.Files.Hosts[m.host.Name][commonArguments]
		if hasFirst && hasCommon && m.route != nil && Sets(m.route, commonArguments) {
			t.notices.add(warning, m, "the host_vars of HOSTS set both %s and %s, so no inventory can carry their route; move one of them to group_vars",
				firstArguments, commonArguments)
		}
		if m.twin != nil && !told[m.twin] && len(clashes) < mostTwins {
			told[m] = true
			clashes = append(clashes, t.clash(m))
		}
	}
	for _, n := range t.notices.order {
		text := strings.Replace(n.text, "HOSTS", prose.List(t.notices.hosts[n], mostNames), 1)
		if n.severity == guess {
			t.Guesses = append(t.Guesses, text)
		}
		if n.severity == caveat {
			t.Caveats = append(t.Caveats, text)
		} else {
			t.Warnings = append(t.Warnings, text)
		}
	}
	t.Warnings = append(t.Warnings, clashes...)
}
