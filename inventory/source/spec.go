package source

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/inventory/source/internal/backend"
)

const defaultWorkspace = backend.DefaultWorkspace

// The values of Spec.Trigger.
const (
	// TriggerPoll watches the source, and is the default.
	TriggerPoll = "poll"
	// TriggerPoke leaves it to a webhook or an operator to say when to look.
	TriggerPoke = "poke"
)

// Spec says where a state is and how to read it: a source block, or an argument.
type Spec struct {
	// Name is the block's label.
	Name string
	// Dir is where relative paths start; empty is the current directory.
	Dir string
	// From is a directory, a file, a glob, a URL, or "-" for Stdin. Empty is Dir.
	From  string
	Stdin io.Reader
	// Command prints the state. It runs in the directory From.
	Command []string
	// Optional makes it no error that there is no state, until there has been one.
	Optional bool

	// Workspace is the one to read; empty leaves the choice to the source.
	Workspace string
	// Workspaces are each reconciled on their own; see For.
	Workspaces []string

	// Interval is the pause between polls; zero is the backend's own.
	Interval time.Duration
	// Settle is the quiet period; nil is the backend's own.
	Settle *time.Duration
	// Timeout bounds one fetch; zero is two minutes.
	Timeout time.Duration
	Trigger string
	// Members is nil unless the cloud is asked for those of the scaling groups.
	Members *LiveMembers

	// Passphrase and PassphraseFile open a state that OpenTofu encrypted.
	Passphrase     string
	PassphraseFile string

	// Cache is how long the dynamic inventory may answer without a fetch, and
	// CacheOnError lets an older answer stand in when the fetch fails.
	Cache        time.Duration
	CacheOnError bool

	// WebhookSecret and WebhookSecretFile hold the key that HCP Terraform signs
	// notifications with; see WebhookKey.
	WebhookSecret     string
	WebhookSecretFile string

	// Env is the environment, as os.Environ gives it; nil is the process's.
	Env []string

	// templated is whether From has the workspace's name in it already.
	templated bool
	// evaluate reads the block again, for expressions that use `workspace`.
	evaluate func(workspace string) (Spec, hcl.Diagnostics)
}

// For is the spec of one workspace. An empty name keeps the spec's own choice.
func (s Spec) For(workspace string) (Spec, error) {
	if workspace == "" {
		return s, nil
	}
	if err := checkWorkspace(workspace); err != nil {
		return Spec{}, &SpecError{err.Error()}
	}
	if s.evaluate != nil {
		evaluated, diags := s.evaluate(workspace)
		if diags.HasErrors() {
			return Spec{}, &SpecError{diags.Error()}
		}
		evaluated.Env = s.Env
		evaluated.Stdin = s.Stdin
		s = evaluated
	}
	s.Workspace = workspace
	return s, nil
}

// At is the spec with its settings kept and the state taken from elsewhere: a
// command-line argument, whose relative path starts at the current directory.
func (s Spec) At(from string) Spec {
	s.From = from
	s.Dir = ""
	s.Command = nil
	s.evaluate = nil
	s.Workspaces = nil
	s.templated = false
	return s
}

// WebhookKey is the key of HCP Terraform's notifications, or "" if none is set.
func (s Spec) WebhookKey() (string, error) {
	if s.WebhookSecretFile == "" {
		return s.WebhookSecret, nil
	}
	return readSecret("webhook_secret_file", s.WebhookSecretFile)
}

// Workspaces lists the workspaces of a pipeline with these sources. The one
// name "" means that the sources decide. Sources that list workspaces must list
// the same ones; the others are shared by them all.
func Workspaces(specs []Spec) ([]string, error) {
	var listing *Spec
	for i, spec := range specs {
		switch {
		case len(spec.Workspaces) == 0:
		case listing == nil:
			listing = &specs[i]
		case !slices.Equal(slices.Sorted(slices.Values(spec.Workspaces)), slices.Sorted(slices.Values(listing.Workspaces))):
			return nil, &SpecError{fmt.Sprintf("sources %q and %q list different workspaces; list the same ones, or give one of them a single workspace",
				listing.Name, spec.Name)}
		}
	}
	if listing != nil {
		return listing.Workspaces, nil
	}
	for _, spec := range specs {
		if spec.Workspace != "" {
			return []string{spec.Workspace}, nil
		}
	}
	return []string{""}, nil
}

// SpecError is a mistake in how a source is named, as opposed to a failure to read it.
type SpecError struct{ Problem string }

func (e *SpecError) Error() string { return e.Problem }

// checkWorkspace matters because the name becomes part of paths and keys.
func checkWorkspace(name string) error {
	unsafe := func(r rune) bool { return r <= ' ' || r == 0x7f || r == '/' || r == '\\' }
	if name == "" || name == "." || name == ".." || strings.ContainsFunc(name, unsafe) {
		return fmt.Errorf("%q is not a workspace name: it must be one word with no slash", name)
	}
	return nil
}
