package ansible

import (
	"errors"
	"fmt"
	"strings"
)

// ErrNothingDone marks a run that cannot have changed any host. No exit code
// makes such a run good.
var ErrNothingDone = errors.New("nothing was applied")

const previewAdvice = "For a preview, use `muster diff`"

// idleOption is an option with which ansible-playbook applies nothing.
type idleOption struct {
	name string
	// shortest is the shortest abbreviation that no other option shares.
	shortest string
}

// idleOptions are from ansible/cli/playbook.py. A test holds them to its parser.
func idleOptions() []idleOption {
	return []idleOption{
		{"--check", "--ch"},
		{"--syntax-check", "--sy"},
		{"--list-hosts", "--list-h"},
		{"--list-tasks", "--list-tas"},
		{"--list-tags", "--list-tag"},
		{"--version", "--vers"},
		{"--help", "--h"},
	}
}

// CheckArgs refuses arguments with which ansible-playbook would apply nothing.
// The error's text is meant to follow the word "args".
func CheckArgs(args []string) error {
	for _, argument := range args {
		if argument == "--" {
			break
		}
		option := idleOptionIn(argument)
		if option == "" {
			continue
		}
		spelling := option
		if argument != option {
			spelling = fmt.Sprintf("%s (as %q)", option, argument)
		}
		advice := "Take it out, and run ansible-playbook by hand for that"
		if option == "--check" {
			advice = "Take it out. " + previewAdvice
		}
		return fmt.Errorf("has %s, with which Ansible applies nothing. %s", spelling, advice)
	}
	return nil
}

// idleOptionIn reads an argument as Python's argparse does. That never takes what
// looks like an option for the value of the one before, so each stands alone.
func idleOptionIn(argument string) string {
	for _, option := range idleOptions() {
		if strings.HasPrefix(argument, option.shortest) && strings.HasPrefix(option.name, argument) {
			return option.name
		}
	}
	letters, isOption := strings.CutPrefix(argument, "-")
	if !isOption {
		return ""
	}
	// These letters take no value, so another option may follow them in one word.
	letters = strings.TrimLeft(letters, "bDJkKv")
	switch {
	case strings.HasPrefix(letters, "C"):
		return "--check"
	case strings.HasPrefix(letters, "h"):
		return "--help"
	}
	return ""
}

// intent is what Ansible says that it was asked to do, wherever that came from.
type intent struct {
	checkMode     bool
	only, skipped []string
	// tagsChose is set if the tags select some task, and tagsLeftOut if they do not
	// select all. Neither is set in a run without tags.
	tagsChose, tagsLeftOut bool
}

func (i *intent) add(next event) {
	switch next.Event {
	case "options":
		i.checkMode = next.Check
		i.only = next.Tags
		i.skipped = next.SkipTags
	case "chosen":
		i.tagsChose = true
	case "left_out":
		i.tagsLeftOut = true
	}
}

// checkWorked gives ErrNothingDone for a run that did no work, whatever its exit
// code. Only a run that came to its end can show that its tags select nothing.
func (p *Playbook) checkWorked(run history, code int) error {
	switch asked := run.intent; {
	case p.Compare != nil && len(run.plays) > 0 && !asked.checkMode:
		return fmt.Errorf("Ansible ran %s for real, although it was given --check; whatever starts ansible-playbook has taken that out", p.Path) //nolint:staticcheck // a name
	case p.Compare == nil && asked.checkMode:
		return fmt.Errorf("%w: Ansible ran %s in check mode; take --check out of args, or out of whatever starts ansible-playbook. %s",
			ErrNothingDone, p.Path, previewAdvice)
	case run.galaxyFailed:
		return fmt.Errorf("%w: ansible-galaxy could not install %s; its output says why", ErrNothingDone, p.Requirements)
	case code != 0 && run.totals == nil && len(run.plays) == 0:
		return fmt.Errorf("%w: ansible-playbook stopped with exit code %d before its first play; its output says why", ErrNothingDone, code)
	case code == 0 && asked.tagsLeftOut && !asked.tagsChose:
		return fmt.Errorf("%w: %s select no task of %s; compare them with what ansible-playbook --list-tags prints",
			ErrNothingDone, asked.describeTags(), p.Path)
	}
	return nil
}

func (i *intent) describeTags() string {
	text := "the tags" + sample(i.only)
	if len(i.skipped) > 0 {
		text += " less the skipped ones" + sample(i.skipped)
	}
	return oneLine(text)
}
