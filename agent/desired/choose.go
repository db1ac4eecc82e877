package desired

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory/source"
)

// soleName names the only source when it has no block. The name does not depend
// on the path, since it is part of each host's identity.
const soleName = "default"

// choose takes the first of: the arguments, MUSTER_SOURCE, the configuration,
// piped standard input, the current directory.
func choose(p *config.Pipeline, options Options) (specs []source.Spec, warnings []string) {
	if len(options.Sources) > 0 {
		return specsOfArguments(options.Sources, p.Sources), nil
	}
	if from := getenv(options.Env, "MUSTER_SOURCE"); from != "" {
		return specsOfArguments([]string{from}, p.Sources), nil
	}
	if len(p.Sources) > 0 {
		return p.Sources, nil
	}
	if options.Piped && isPiped(options.Stdin) {
		input := bufio.NewReader(options.Stdin)
		piped := []source.Spec{{Name: soleName, From: "-", Stdin: input}}
		// CI systems and ssh give every command an empty pipe.
		if _, err := input.Peek(1); err == nil || !isWorkingDirectory(options.Env) {
			return piped, nil
		}
		warnings = []string{"standard input is empty, so the state of the current directory is used"}
	}
	return []source.Spec{{Name: soleName}}, warnings
}

func getenv(env []string, name string) string {
	if env == nil {
		return os.Getenv(name)
	}
	for _, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

func isPiped(input io.Reader) bool {
	file, isFile := input.(*os.File)
	if !isFile {
		return input != nil
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice == 0
}

func isWorkingDirectory(env []string) bool {
	signs := []string{"terraform.tfstate", "terraform.tfstate.d", ".terraform", "terragrunt.hcl", getenv(env, "TF_DATA_DIR")}
	return slices.ContainsFunc(signs, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

// specsOfArguments gives arguments the names and settings of the source blocks that
// they replace one for one, so that hosts keep their identity.
func specsOfArguments(arguments []string, configured []source.Spec) []source.Spec {
	specs := make([]source.Spec, len(arguments))
	taken := map[string]bool{}
	for i, argument := range arguments {
		switch {
		case len(arguments) == len(configured):
			specs[i] = configured[i].At(argument)
		case len(arguments) == 1:
			specs[i] = source.Spec{Name: soleName, From: argument}
		default:
			name := nameOf(argument)
			for n := 2; taken[name]; n++ {
				name = fmt.Sprintf("%s-%d", nameOf(argument), n)
			}
			taken[name] = true
			specs[i] = source.Spec{Name: name, From: argument}
		}
	}
	return specs
}

// nameOf takes a word from the argument: "network" for network/terraform.tfstate.
func nameOf(argument string) string {
	path := argument
	switch {
	case argument == "-":
		return "stdin"
	case strings.Contains(argument, "://"):
		address, err := url.Parse(argument)
		if err != nil {
			return "source"
		}
		path = "/" + address.Hostname() + address.Path
	default:
		if absolute, err := filepath.Abs(argument); err == nil {
			path = absolute
		}
	}
	if filepath.Base(path) == "terraform.tfstate" {
		path = filepath.Dir(path)
	}
	name := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".json"), ".tfstate")
	if strings.Trim(name, "/.") == "" {
		return "source"
	}
	return name
}

// inWorkspace points the sources at one workspace of the pipeline. These follow it:
//   - the sources that list `workspaces`, if any does;
//   - otherwise, those with the same `workspace` as the first source that names one;
//   - otherwise, all of them.
//
// The rest keep their own, and so are shared by every workspace. leader is the
// index of the first source that follows.
func inWorkspace(specs []source.Spec, workspace string) (selected []source.Spec, leader int, err error) {
	names, err := source.Workspaces(specs)
	if err != nil {
		return nil, 0, err
	}
	follows := func(spec source.Spec) bool { return spec.Workspace == names[0] }
	lists := func(spec source.Spec) bool { return len(spec.Workspaces) > 0 }
	if slices.ContainsFunc(specs, lists) {
		follows = lists
		if workspace == "" && len(names) == 1 {
			workspace = names[0]
		}
		if !slices.Contains(names, workspace) {
			return nil, 0, &source.SpecError{Problem: "choose one of the pipeline's workspaces with --workspace: " + strings.Join(names, ", ")}
		}
	}
	selected = slices.Clone(specs)
	for i, spec := range specs {
		if spec.From == "-" && slices.ContainsFunc(specs[:i], func(earlier source.Spec) bool { return earlier.From == "-" }) {
			return nil, 0, &source.SpecError{Problem: `standard input can be read only once, but "-" is named twice`}
		}
		if follows(spec) {
			selected[i], err = spec.For(workspace)
			if err != nil {
				return nil, 0, err
			}
		}
	}
	return selected, slices.IndexFunc(specs, follows), nil
}
