package discover

import (
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
)

// isToolWord reports whether the word, in front of "agent", names a tool that has
// agents of its own. Any other word there may be a cluster's name.
func isToolWord(word string) bool {
	switch word {
	case "build", "builder", "ci", "cd", "cicd", "deploy", "deployment", "release", "pipeline", "pipelines", "runner",
		"jenkins", "teamcity", "bamboo", "buildkite", "gitlab", "github", "gocd", "drone", "woodpecker", "devops", "azdo", "ado", "vsts",
		"terraform", "tfc", "tfe", "puppet", "octopus",
		"monitor", "monitoring", "metrics", "log", "logs", "logging", "backup", "security",
		"zabbix", "datadog", "grafana", "nagios", "icinga", "wazuh", "elastic", "newrelic":
		return true
	}
	return false
}

// toolAgent finds "TOOL agent" in a text, and reports whether anything else in it
// means a cluster's node.
func toolAgent(text string) (tool, agent string, isNode bool) {
	previous := ""
	for word := range words(text) {
		if (word == "agent" || word == "agents") && isToolWord(previous) {
			tool = previous
			agent = word
		} else if rank := strength(previous, word); rank != noStandardRole && standardRoles[rank] == inventory.Nodes {
			isNode = true
		}
		previous = word
	}
	return tool, agent, isNode
}

// dismissToolAgents takes a machine such as build-agent out of the nodes, unless
// it has a master or a server of the same name, whose node it is.
func dismissToolAgents(machines []*Machine) {
	var labels []label
	led := map[string]bool{}
	for i, m := range machines {
		// A neighbour that is still alike was not dismissed.
		if i > 0 && calledAlike(m, machines[i-1]) {
			continue
		}
		if !slices.Contains(m.Roles, inventory.Nodes) || slices.Contains(m.Groups, inventory.Nodes) {
			continue
		}
		labels = m.labels(labels[:0])
		// The first label with a word for a node is the one that gave the role.
		for _, l := range labels {
			tool, agent, isNode := toolAgent(l.text)
			if tool == "" && !isNode {
				continue
			}
			if isNode || slices.ContainsFunc(m.naming().statedRoles, meansNode) {
				break
			}
			if _, seen := led[tool]; !seen {
				led[tool] = hasLeader(machines, tool)
			}
			if !led[tool] {
				m.Roles = slices.DeleteFunc(slices.Clone(m.Roles), func(role string) bool { return role == inventory.Nodes })
				m.origin.noteSeldom().toolAgent = tool + "_" + agent
			}
			break
		}
	}
}

func meansNode(text string) bool {
	_, _, isNode := toolAgent(text)
	return isNode
}

// hasLeader reports whether some machine is called "TOOL master" or "TOOL server".
func hasLeader(machines []*Machine, tool string) bool {
	var labels []label
	for _, m := range machines {
		labels = m.labels(labels[:0])
		for _, l := range labels {
			previous := ""
			for word := range words(l.text) {
				if previous == tool && slices.Contains([]string{"master", "server", "control", "controlplane", "ctrl"}, strings.TrimSuffix(word, "s")) {
					return true
				}
				previous = word
			}
		}
	}
	return false
}
