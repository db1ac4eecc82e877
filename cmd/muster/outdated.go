package main

import (
	"fmt"
	"slices"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/cmd/muster/internal/loan"
	"github.com/muster/muster/internal/filekind"
)

const howToReload = "'systemctl reload muster', or SIGHUP"

// outdated is one way in which the running service is behind what is on disk.
type outdated struct {
	// What is configuration or program.
	What string `json:"what"`
	// Reason also says what to do.
	Reason string `json:"reason"`
}

// servicesOf asks again, since a command may show a service's journal without having borrowed from it.
func (a *app) servicesOf(p *config.Pipeline) []*loan.Loan {
	// borrow has warned of a service that does not answer.
	services, _ := loan.Find(a.stateDir(p))
	return services
}

func outdatedOf(status *agent.Status, p *config.Pipeline, services []*loan.Loan) []outdated {
	var found []outdated
	add := func(what, reason string) {
		if entry := (outdated{what, reason}); reason != "" && !slices.Contains(found, entry) {
			found = append(found, entry)
		}
	}
	for _, service := range services {
		for _, file := range service.Files {
			if file.Pipeline != status.Name || service.Workspace != "" && service.Workspace != status.Workspace {
				continue
			}
			add("configuration", changeOf(file))
			if service.ProgramReplaced {
				add("program", "the service runs an older muster than the one installed; restart it: 'systemctl restart muster'")
			}
		}
		wouldServe := p.Path != "" && sameFile(p.Dir, service.Config) && service.Pipeline == ""
		if wouldServe && !service.Serves(p.Name) {
			add("configuration", fmt.Sprintf("the service has not loaded %s; reload it: %s", p.Path, howToReload))
		}
	}
	return found
}

// changeOf is empty while the file is as the service loaded it.
func changeOf(file loan.File) string {
	if file.Path == "" {
		return ""
	}
	if !filekind.Exists(file.Path) {
		return removedText(file)
	}
	pipelines, err := config.Load(file.Path)
	switch {
	case err != nil:
		return fmt.Sprintf("the service runs an older %s, and the new one has a mistake; see 'muster validate', then reload: %s", file.Path, howToReload)
	case pipelines[0].Digest != file.Digest:
		return fmt.Sprintf("the service runs an older %s than the one on disk; reload it: %s", file.Path, howToReload)
	}
	return ""
}

func removedText(file loan.File) string {
	return fmt.Sprintf("the service still runs %s, which has been removed; reload it: %s", file.Path, howToReload)
}

// warnOfRemovedFiles covers the pipelines that status no longer lists.
func (a *app) warnOfRemovedFiles(listed []*agent.Status, services []*loan.Loan) {
	for _, service := range services {
		for _, file := range service.Files {
			isListed := slices.ContainsFunc(listed, func(status *agent.Status) bool { return status.Name == file.Pipeline })
			if !isListed && file.Path != "" && !filekind.Exists(file.Path) {
				a.warn(removedText(file))
			}
		}
	}
}
