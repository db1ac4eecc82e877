package templates

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
)

//go:embed starters/*.hcl
var starters embed.FS

// Starter is what a first configuration is fitted to.
type Starter struct {
	// SourceName labels the source block. From is empty for a state that was piped.
	SourceName, From, Workspace string
	// Preset and Output are the inventory block's settings, or empty.
	Preset, Output string
	// Inventory is what the state gives. It is empty when there is no state yet.
	Inventory *inventory.Inventory
	// Suggestions are offered as comments.
	Suggestions []discover.Suggestion
	// Sections were fitted to a repository.
	Sections Sections
}

// Sections are parts of a configuration. Each that is not empty takes the place of
// the starter's own.
type Sections struct {
	// Sources are the source blocks, and Inventory is the body of that block.
	Sources, Inventory string
	// Access has the ssh, ansible and bastion blocks.
	Access, Steps string
}

// Text returns a commented configuration. With an installer's preset it has that
// installer's steps and checks.
func (s Starter) Text() ([]byte, error) {
	steps, err := fs.ReadFile(starters, "starters/"+s.stepsFile()+".hcl")
	if err != nil {
		return nil, fmt.Errorf("read the starter steps: %w", err)
	}
	sections := []string{
		s.header(), cmp.Or(s.Sections.Sources, s.source()), s.inventory(),
		cmp.Or(s.Sections.Access, s.access()), cmp.Or(s.Sections.Steps, string(steps)), guardSection,
	}
	return hclwrite.Format([]byte(strings.Join(sections, "\n"))), nil
}

func (s Starter) stepsFile() string {
	switch installer, _, _ := strings.Cut(s.Preset, "-"); {
	case installer == "openshift", installer == "kubespray", installer == "k3s":
		return installer
	case len(s.Inventory.Hosts) == 0 && len(s.Inventory.Clusters) > 0:
		return "cluster"
	}
	return "playbook"
}

func (s Starter) header() string {
	text := `# Every block is optional, and relative paths start at this file.
#
#   muster hosts     lists what the state holds
#   muster render    prints the inventory
#   muster plan      says which steps would run
#   muster apply     runs them, and the checks
`
	var found []string
	for _, group := range s.Inventory.Groups {
		if count := len(group.Hosts); count > 0 && len(found) < 20 {
			found = append(found, fmt.Sprintf("#   %-16s %d\n", inventory.Printable(group.Name), count))
		}
	}
	if len(found) > 0 {
		text += "#\n# When this file was written, the groups and their sizes were:\n#\n" + strings.Join(found, "")
	}
	return text
}

func (s Starter) source() string {
	if s.From == "" {
		return `# The state was piped in. To have muster read it, name a Terraform directory, a
# state file or a URL.
#
# source "terraform" {
#   from = "../terraform"
# }
`
	}
	text := "# A Terraform directory, a state file or a URL. muster only ever reads it.\n" +
		"source " + hcltext.Quote(s.SourceName) + " {\n" + setting("from", s.From)
	if s.Workspace == "" {
		return text + "\n# Each workspace can be reconciled on its own:\n# workspaces = [\"dev\", \"pro\"]\n}\n"
	}
	return text + setting("workspace", s.Workspace) + "}\n"
}

func (s Starter) inventory() string {
	text := setting("preset", s.Preset) + setting("output", s.Output)
	if text != "" {
		text += "\n"
	}
	for _, suggestion := range s.Suggestions {
		text += "# " + inventory.Printable(suggestion.When) + ", use this:\n# " + strings.Join(suggestion.Lines, "\n# ") + "\n\n"
	}
	if s.Sections.Inventory != "" {
		return "inventory {\n" + text + strings.TrimLeft(s.Sections.Inventory, "\n") + "}\n"
	}
	text += `# Names, addresses and roles are inferred; "muster explain HOST" says how.
# These override them:
#
# address = host.private_ip
# exclude = lookup(host.tags, "Managed", "") == "no"
#
# role "infra" {
#   where = lookup(host.tags, "Tier", "") == "edge"
# }
`
	if s.Preset == "k3s" {
		return "inventory {\n" + text + "#\n# group \"k3s_cluster\" {\n#   vars = { k3s_version = \"v1.31.12+k3s1\" }\n# }\n}\n"
	}
	return "inventory {\n" + text + "#\n# group \"all\" {\n#   host_vars = { zone = host.zone }\n# }\n}\n"
}

func (s Starter) access() string {
	if s.stepsFile() == "cluster" {
		return s.kubernetes()
	}
	text := `# Without these, the SSH agent and ~/.ssh/config decide.
ssh {
# user     = "ubuntu"
# key_file = "~/.ssh/id_ed25519"
}

# Playbooks run faster with a Python that stays warm on each host.
ansible {
accelerate = true
}
`
	bastions := s.Inventory.Members(inventory.Bastions)
	if len(bastions) == 0 {
		return text + `
# Ansible runs on this machine. To run it on a bastion instead:
#
# bastion {
#   address = "bastion.example.com"
# }
`
	}
	return text + "\n# Ansible runs on the bastion, " + inventory.Printable(bastions[0].Name) + `, and logs in to the other
# hosts with the bastion's own key. Delete this block if muster itself runs there.
bastion {
# credentials = "copy" # lend it your key for each run
# mode        = "jump" # or run Ansible here, through the bastion
}
`
}

func (s Starter) kubernetes() string {
	return "# The cloud's credential plugin must be installed, unless you set a token.\nkubernetes {\n" +
		setting("cluster", s.Inventory.Clusters[0].Resource) + "# token = env(\"KUBE_TOKEN\")\n}\n"
}

const guardSection = `# A change that removes or replaces more hosts than this waits for "muster approve".
guard {
max_removed = "50%"
}
`

// setting is a line that sets a text, or nothing if that is empty.
func setting(name, value string) string {
	if value == "" {
		return ""
	}
	return name + " = " + hcltext.Quote(value) + "\n"
}
