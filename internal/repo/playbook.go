package repo

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/filekind"
)

// Playbook is a file of plays.
type Playbook struct {
	Path string
	// Patterns are the `hosts` of its own plays.
	Patterns []Pattern
	Imports  []*Playbook
	// Reads are the other files that it names: variables and tasks.
	Reads []string
	// Makes are the groups that it fills as it runs, with add_host or group_by.
	// Where such a name is a template, it has * from there on.
	Makes []string

	importPaths []string
}

// Pattern is the `hosts` of one play.
type Pattern struct {
	Text string
	Line int
}

// WithImports lists the playbook and all that it imports, each once.
func (p *Playbook) WithImports() []*Playbook {
	all := []*Playbook{p}
	for i := 0; i < len(all); i++ {
		for _, imported := range all[i].Imports {
			if !slices.Contains(all, imported) {
				all = append(all, imported)
			}
		}
	}
	return all
}

// WithImports lists a playbook's file and all that it imports, each once.
func WithImports(path string) []string {
	files := []string{path}
	for i := 0; i < len(files); i++ {
		var document yaml.Node
		if yaml.Unmarshal(readText(files[i]), &document) != nil {
			continue // Ansible will name the mistake
		}
		for _, imported := range cmp.Or(newPlaybook(files[i], &document), &Playbook{}).importPaths {
			if filekind.IsFile(imported) && !slices.Contains(files, imported) {
				files = append(files, imported)
			}
		}
	}
	return files
}

// playStart spares parsing the many YAML files that are something else.
var playStart = regexp.MustCompile(`(?m)(^[ -]*|[{,] *)["']?(hosts|include|(ansible\.builtin\.)?import_playbook)["']? *:`)

// surePlay tells a playbook with a mistake from another kind of file.
var surePlay = regexp.MustCompile(`(?ms)^[- ] hosts:.*^  (tasks|roles):`)

func (r *Repository) readPlaybooks(files []string) []*Playbook {
	var playbooks []*Playbook
	byPath := map[string]*Playbook{}
	for _, file := range files {
		if !hasExtension(file, ".yml", ".yaml") {
			continue
		}
		text := readText(file)
		if !playStart.Match(text) {
			continue
		}
		var document yaml.Node
		if err := yaml.Unmarshal(text, &document); err != nil && surePlay.Match(text) {
			r.Problems = append(r.Problems, fmt.Errorf("%s looks like a playbook, but was passed over: %w", file, err))
		} else if p := newPlaybook(file, &document); p != nil {
			playbooks = append(playbooks, p)
			byPath[file] = p
		}
	}
	for _, p := range playbooks {
		for _, path := range p.importPaths {
			if imported := byPath[path]; imported != nil {
				p.Imports = append(p.Imports, imported)
			}
		}
	}
	// A file of tasks may be a list of `include` too.
	return slices.DeleteFunc(playbooks, func(p *Playbook) bool { return len(p.Patterns)+len(p.Imports) == 0 })
}

// newPlaybook gives nil unless the document is a list of plays and imports.
func newPlaybook(path string, document *yaml.Node) *Playbook {
	if len(document.Content) != 1 || document.Content[0].Kind != yaml.SequenceNode {
		return nil
	}
	p := &Playbook{Path: path}
	for _, play := range document.Content[0].Content {
		hosts := field(play, "hosts")
		imported := cmp.Or(field(play, "import_playbook"), field(play, "include"))
		switch {
		case hosts != nil && cmp.Or(field(play, "tasks"), field(play, "roles"), field(play, "pre_tasks"), field(play, "gather_facts"), field(play, "name")) != nil:
			p.Patterns = append(p.Patterns, Pattern{strings.Join(texts(hosts), ","), hosts.Line})
			p.readTasks(play)
		case imported != nil:
			name, _, _ := strings.Cut(imported.Value, " ")
			p.importPaths = append(p.importPaths, filepath.Join(filepath.Dir(path), name))
		}
	}
	return p
}

// readTasks looks at a play and at everything in it.
func (p *Playbook) readTasks(node *yaml.Node) {
	for _, key := range []string{"vars_files", "include_vars", "import_tasks", "include_tasks"} {
		for _, name := range texts(field(node, key)) {
			if path := filepath.Join(filepath.Dir(p.Path), name); filekind.IsFile(path) {
				p.Reads = append(p.Reads, path)
			}
		}
	}
	p.noteGroups(field(node, "add_host"), "groups", "group", "groupname")
	p.noteGroups(field(node, "group_by"), "key")
	for _, child := range node.Content {
		p.readTasks(child)
	}
}

// noteGroups reads a task's arguments, which are a map or KEY=VALUE words.
func (p *Playbook) noteGroups(arguments *yaml.Node, keys ...string) {
	if arguments == nil {
		return
	}
	for _, key := range keys {
		names := texts(field(arguments, key))
		for word := range strings.FieldsSeq(arguments.Value) {
			if value, found := strings.CutPrefix(word, key+"="); found {
				names = append(names, strings.Trim(value, `"'`))
			}
		}
		for name := range strings.SplitSeq(strings.Join(names, ","), ",") {
			if start, _, isTemplate := strings.Cut(name, "{{"); isTemplate {
				name = start + "*"
			}
			// A name that could be anything would excuse every pattern.
			if name = strings.TrimSpace(name); name != "" && name != "*" {
				p.Makes = append(p.Makes, name)
			}
		}
	}
}

// field gives the value of a map's key, also under Ansible's long name, or nil.
func field(node *yaml.Node, key string) *yaml.Node {
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		if strings.TrimPrefix(node.Content[i].Value, "ansible.builtin.") == key {
			return cmp.Or(node.Content[i+1].Alias, node.Content[i+1])
		}
	}
	return nil
}

// texts reads a scalar, or a list of them.
func texts(node *yaml.Node) []string {
	switch {
	case node == nil:
		return nil
	case node.Kind == yaml.ScalarNode:
		return []string{node.Value}
	case node.Kind != yaml.SequenceNode:
		return nil
	}
	var values []string
	for _, item := range node.Content {
		values = append(values, texts(item)...)
	}
	return values
}
