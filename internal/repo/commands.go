package repo

import (
	"cmp"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Command is a use of ansible-playbook that the repository has written down.
type Command struct {
	// File is where it is written.
	File   string
	Origin Origin
	// Dir is the folder that the playbook's path starts at. It may be empty.
	Dir      string
	Playbook *Playbook

	// These are the flags, as written. They may hold the script's own variables.
	Inventories, ExtraVars, Tags, SkipTags []string
	User, KeyFile, VaultFile, Limit        string
	// AsksBecome is also set for a password among the extra variables.
	Become, AsksVault, AsksBecome bool

	// InventoryPaths are those of the Inventories that are here.
	InventoryPaths []string
	// Machines are the resources whose addresses a provisioner lists with -i, and
	// Values what it passes with -e. Their addresses start at the folder of File.
	Machines []string
	Values   map[string]Reference
}

// ListsHosts reports whether the command's inventory is a list of hosts, and no file.
func (c Command) ListsHosts() bool {
	return len(c.Inventories) > 0 && !slices.ContainsFunc(c.Inventories, func(name string) bool { return !strings.Contains(name, ",") })
}

// Origin is the kind of file that has a Command. The surer kinds come first.
type Origin int

// The origins.
const (
	InTerraform Origin = iota
	// InScript includes the jobs of a CI system.
	InScript
	InManual
	// InTargets is a Makefile or the like, whose commands are not meant to run in turn.
	InTargets
)

func originOf(file string) (Origin, bool) {
	name := strings.ToLower(filepath.Base(file))
	switch {
	case isCode(name):
		return InTerraform, true
	case name == "makefile", name == "justfile", strings.HasPrefix(name, "taskfile."):
		return InTargets, true
	case hasExtension(name, ".sh", ".bash"), strings.HasPrefix(name, "jenkinsfile"), name == ".gitlab-ci.yml",
		strings.Contains(name, "pipeline"), strings.Contains(file, "/.github/"), strings.Contains(file, "/.circleci/"):
		return InScript, true
	case hasExtension(name, ".md", ".rst", ".adoc"), strings.HasPrefix(name, "readme"):
		return InManual, true
	}
	return 0, false
}

var (
	commandLine = regexp.MustCompile("ansible-playbook +([^\n;&|`#]+)")
	// expansion is a variable of Terraform's, a shell's or a CI system's, which may hold spaces.
	expansion      = regexp.MustCompile(`\$\{\{.*?\}\}|\$\{[^}]*\}|\$\([^)]*\)`)
	becomePassword = regexp.MustCompile(`^ansible_(become|sudo)_pass(word)?=\S*$`)
	blockComment   = regexp.MustCompile(`(?ms)^\s*/\*.*?\*/`)
	word           = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
)

func findCommands(top string, files []string, playbooks []*Playbook) []Command {
	var commands []Command
	for _, file := range files {
		origin, mayHaveOne := originOf(file)
		if !mayHaveOne || len(playbooks) == 0 {
			continue
		}
		text := strings.NewReplacer("\\\n", " ", `\"`, `"`).Replace(string(readText(file)))
		if origin == InTerraform {
			text = blockComment.ReplaceAllString(text, "")
			// Without a provisioner, the command is a hint in an output.
			if !strings.Contains(text, "-exec") {
				origin = InManual
			}
		}
		self := ""
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			if header := resourceHeader.FindStringSubmatch(line); header != nil {
				self = header[1] + "." + header[2]
			}
			if (origin != InManual || isCode(filepath.Base(file))) && (strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//")) || !strings.Contains(line, "ansible-playbook") {
				continue
			}
			marked, expansions := markExpansions(line)
			for _, match := range commandLine.FindAllStringSubmatch(marked, -1) {
				command, names := parseCommand(match[1])
				command.File = file
				command.Origin = origin
				if origin == InTerraform {
					command.readReferences(expansions, self)
				}
				for _, name := range names {
					if command.Playbook, command.Dir = findPlaybook(name, file, top, playbooks); command.Playbook != nil {
						commands = append(commands, command)
					}
				}
			}
		}
	}
	slices.SortStableFunc(commands, func(a, b Command) int {
		if a.Origin == InTerraform || b.Origin == InTerraform {
			return int(a.Origin - b.Origin)
		}
		return cmp.Or(depth(top, a.File)-depth(top, b.File), int(a.Origin-b.Origin))
	})
	return commands
}

// depth counts a CI system's folder as the top. What lies deep is more often a test or a vendored tool's.
func depth(top, file string) int {
	if strings.Contains(strings.TrimPrefix(file, top), "/.") {
		return 1
	}
	return Distance(top, file)
}

// parseCommand gives no playbooks for a command that changes nothing.
func parseCommand(arguments string) (c Command, playbooks []string) {
	var words []string
	for _, quoted := range word.FindAllString(arguments, -1) {
		words = append(words, strings.NewReplacer(`"`, "", "'", "").Replace(quoted))
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.StringArrayVarP(&c.Inventories, "inventory", "i", nil, "")
	flags.StringArrayVar(&c.Inventories, "inventory-file", nil, "")
	flags.StringArrayVarP(&c.ExtraVars, "extra-vars", "e", nil, "")
	flags.StringSliceVarP(&c.Tags, "tags", "t", nil, "")
	flags.StringSliceVar(&c.SkipTags, "skip-tags", nil, "")
	flags.StringVarP(&c.User, "user", "u", "", "")
	flags.StringVarP(&c.Limit, "limit", "l", "", "")
	flags.StringVar(&c.KeyFile, "private-key", "", "")
	flags.StringVar(&c.KeyFile, "key-file", "", "")
	flags.StringVar(&c.VaultFile, "vault-password-file", "", "")
	flags.StringVar(&c.VaultFile, "vault-pass-file", "", "")
	flags.BoolVarP(&c.Become, "become", "b", false, "")
	flags.BoolVarP(&c.AsksVault, "ask-vault-pass", "J", false, "")
	flags.BoolVar(&c.AsksVault, "ask-vault-password", false, "")
	flags.BoolVarP(&c.AsksBecome, "ask-become-pass", "K", false, "")
	// An unknown flag would take the playbook for its value.
	flags.CountP("verbose", "v", "")
	flags.BoolP("diff", "D", false, "")
	flags.BoolP("ask-pass", "k", false, "")
	flags.Bool("flush-cache", false, "")
	flags.Bool("force-handlers", false, "")
	isPreview := flags.BoolP("check", "C", false, "")
	for _, name := range []string{"syntax-check", "list-hosts", "list-tasks", "list-tags"} {
		flags.BoolVar(isPreview, name, false, "")
	}
	if flags.Parse(words) != nil || *isPreview {
		return c, nil
	}
	c.ExtraVars = slices.DeleteFunc(c.ExtraVars, func(argument string) bool {
		isPassword := becomePassword.MatchString(argument)
		c.AsksBecome = c.AsksBecome || isPassword
		return isPassword
	})
	return c, flags.Args()
}

// findPlaybook takes, of the playbooks whose path ends as written, the one nearest
// to the file. A script may have changed its folder in any way.
func findPlaybook(written, file, top string, playbooks []*Playbook) (found *Playbook, dir string) {
	parts := strings.Split(filepath.Clean(strings.TrimRight(written, ".,)")), "/")
	start := 0
	for i, part := range parts {
		if part == ".." || part == "" || strings.ContainsAny(part, "$~") {
			start = i + 1
		}
	}
	ending := "/" + strings.Join(parts[start:], "/")
	for _, p := range playbooks {
		if strings.HasSuffix(p.Path, ending) && (found == nil || Distance(file, p.Path) < Distance(file, found.Path)) {
			found = p
		}
	}
	if found != nil && start == 0 && Within(top, strings.TrimSuffix(found.Path, ending)) {
		dir = strings.TrimSuffix(found.Path, ending)
	}
	return found, dir
}

// IsLiteral reports whether a command's argument means what it says, and is neither
// a variable nor a manual's placeholder.
func IsLiteral(argument string) bool {
	return argument != "" && !strings.ContainsAny(argument, "$<>{}") && !placeholder.MatchString(argument)
}

var placeholder = regexp.MustCompile(`(?i)path[/_-]to|your[_-]`)
