package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/notify"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

const defaultConfig = "muster.hcl"

// app is what every command shares: the streams and the common flags.
type app struct {
	// program is the name that the binary was called by.
	program        string
	stdin          *os.File
	stdout, stderr io.Writer

	configPath   string
	pipelineName string
	workspace    string
	stateDirFlag string

	// releaseLoan is nil unless the command has borrowed from a stopped service.
	releaseLoan func()
	// openedPlans were opened before the command became a user who may not be able to.
	openedPlans []*os.File
	// keepsToJournals is set when a state directory was named that holds more than the
	// borrowed configuration knows of.
	keepsToJournals bool

	// notifications is nil until a pipeline is opened.
	notifications *notify.Sender
}

// target is one pipeline in one workspace, which is empty when the source decides.
type target struct {
	pipeline  *config.Pipeline
	workspace string
}

// namedConfig is the configuration that the user pointed at, or empty.
func (a *app) namedConfig() string { return cmp.Or(a.configPath, os.Getenv("MUSTER_CONFIG")) }

// ownConfig is the configuration that is named, else this folder's, else empty.
func (a *app) ownConfig() string {
	if path := a.namedConfig(); path != "" {
		return path
	}
	if _, err := os.Lstat(defaultConfig); !errors.Is(err, fs.ErrNotExist) {
		return defaultConfig
	}
	return ""
}

// pipelines loads the configuration and applies --pipeline. With no
// configuration there is one empty pipeline, whose Path is "".
func (a *app) pipelines() ([]*config.Pipeline, error) {
	all, err := a.loadConfig()
	if err != nil || a.pipelineName == "" {
		return all, err
	}
	for _, p := range all {
		if p.Name == a.pipelineName {
			return []*config.Pipeline{p}, nil
		}
	}
	if all[0].Path == "" {
		return nil, noConfigurationFor(a.pipelineName)
	}
	return nil, usagef("there is no pipeline %q; the configuration has %s", a.pipelineName, pipelineNames(all))
}

func noConfigurationFor(pipeline string) error {
	return usagef("--pipeline %s: there is no configuration here; name one with -c or MUSTER_CONFIG", pipeline)
}

func (a *app) loadConfig() ([]*config.Pipeline, error) {
	if path := a.ownConfig(); path != "" {
		return config.Load(path)
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("find the current directory: %w", err)
	}
	return []*config.Pipeline{config.Empty(dir)}, nil
}

// targets lists the pipelines and workspaces that --pipeline and --workspace select.
func (a *app) targets() ([]target, error) {
	pipelines, err := a.pipelines()
	if err != nil {
		return nil, err
	}
	var targets []target
	var known []string
	for _, p := range pipelines {
		workspaces := p.Workspaces()
		known = append(known, workspaces...)
		switch {
		case a.workspace == "":
			for _, workspace := range workspaces {
				targets = append(targets, target{p, workspace})
			}
		case workspaces[0] == "" || slices.Contains(workspaces, a.workspace):
			targets = append(targets, target{p, a.workspace})
		}
	}
	if len(targets) == 0 {
		slices.Sort(known)
		return nil, usagef("there is no workspace %q in the configuration, which has %s",
			a.workspace, strings.Join(slices.Compact(known), ", "))
	}
	return targets, nil
}

// target is targets for a command that works on exactly one.
func (a *app) target() (target, error) {
	targets, err := a.targets()
	if err != nil {
		return target{}, err
	}
	if len(targets) > 1 {
		return target{}, ambiguous(targets)
	}
	return targets[0], nil
}

func ambiguous(targets []target) error {
	var pipelines, workspaces []string
	for _, t := range targets {
		pipelines = append(pipelines, t.pipeline.Name)
		workspaces = append(workspaces, t.workspace)
	}
	pipelines = slices.Compact(pipelines)
	if len(pipelines) > 1 {
		return usagef("there are several pipelines (%s); choose one with --pipeline", strings.Join(pipelines, ", "))
	}
	return usagef("%s has several workspaces (%s); choose one with --workspace", pipelines[0], strings.Join(workspaces, ", "))
}

func pipelineNames(pipelines []*config.Pipeline) string {
	names := make([]string, len(pipelines))
	for i, p := range pipelines {
		names[i] = p.Name
	}
	return strings.Join(names, ", ")
}

// namedStateDir is the state directory that the user or systemd pointed at, or empty.
func (a *app) namedStateDir() string {
	// systemd joins several directories with colons.
	systemd, _, _ := strings.Cut(os.Getenv("STATE_DIRECTORY"), ":")
	return cmp.Or(a.stateDirFlag, os.Getenv("MUSTER_STATE_DIR"), systemd)
}

// stateDir is the absolute folder that holds the pipeline's journal. It may not exist yet.
func (a *app) stateDir(p *config.Pipeline) string { return a.stateDirBeside(p.Dir) }

// ownStateDir is stateDir before the configuration is loaded.
func (a *app) ownStateDir() string {
	path := a.ownConfig()
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return a.stateDirBeside(path)
	}
	return a.stateDirBeside(filepath.Dir(path))
}

func (a *app) stateDirBeside(configDir string) string {
	return absolute(cmp.Or(a.namedStateDir(), filepath.Join(configDir, ".muster")))
}

// absolute leaves a path as it is when the current directory is gone.
func absolute(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func sameFile(one, other string) bool {
	first, firstErr := os.Stat(one)
	second, secondErr := os.Stat(other)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// sources is what overrides the configuration's sources: the arguments, else
// MUSTER_SOURCE. It is nil when neither names one.
func (a *app) sources(args []string) []string {
	if len(args) > 0 {
		return args
	}
	if source := os.Getenv("MUSTER_SOURCE"); source != "" {
		return []string{source}
	}
	return nil
}

// warn prints a warning, which may quote text from a state.
func (a *app) warn(text string) {
	fmt.Fprintf(a.stderr, "muster: warning: %s\n", ui.PrintableLines(text))
}

// showWarnings is the observer of a command that shows no progress.
func (a *app) showWarnings(event agent.Event) {
	if event.Kind == agent.Warning {
		a.warn(event.Text)
	}
}

// printJSON writes the answer to --json.
func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
