package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	fluxNamespace = "flux-system"
	fluxLabel     = "app.kubernetes.io/part-of=flux"
	fluxGroups    = ".toolkit.fluxcd.io"
	// shortestCommit is the abbreviation that git makes.
	shortestCommit = 7
)

// Flux passes when the controllers are available and the objects have synced.
type Flux struct {
	// Namespace holds the objects. By default named objects are looked for in
	// flux-system, and others everywhere.
	Namespace string
	// Controllers names Deployments that must be among Flux's.
	Controllers []string
	// Objects are KIND/NAME or KIND. By default they are every GitRepository,
	// Kustomization and HelmRelease that Selector matches.
	Objects  []string
	Selector string
	// Revision is a whole revision, a branch or tag, or a commit or its first
	// seven digits or more. Where all of the objects are HelmReleases, it is the
	// chart's version.
	Revision string
	Timeout  time.Duration
}

// Validate reports a mistake that no try could get past.
func (f Flux) Validate() error { return validateSelection(f.Objects, f.Selector) }

// Probe implements Probe.
func (f Flux) Probe(ctx context.Context, from From) error {
	if err := f.Validate(); err != nil {
		return printable(err)
	}
	return inCluster(ctx, from, f.Timeout, func(ctx context.Context, c *cluster) error {
		controllers, err := fluxControllers(ctx, c)
		if err != nil {
			return err
		}
		var found failures
		for _, name := range f.Controllers {
			if !slices.ContainsFunc(controllers, func(o *object) bool { return o.GetName() == name }) {
				found.add(fmt.Errorf("deployment/%s: not found among Flux's controllers", name))
			}
		}
		found.judge(controllers, unavailable)

		objects, static, unfound := f.selected(ctx, c)
		found = append(found, unfound...)
		found.judge(static, suspended)
		if f.Revision != "" && len(objects) == 0 && len(static) > 0 {
			found.add(fmt.Errorf("expected revision %s, but %s has none: add a source or a kustomization to objects", f.Revision, title(static[0])))
		}
		onlyCharts := !slices.ContainsFunc(objects, func(o *object) bool { return o.GetKind() != "HelmRelease" })
		found.judge(objects, func(o *object) error {
			if err := unsynced(o); err != nil || f.Revision == "" || o.GetKind() == "HelmRelease" && !onlyCharts {
				return err
			}
			if revision := revisionOf(o); !sameRevision(revision, f.Revision) {
				return fmt.Errorf("at revision %s, expected %s", cmp.Or(revision, "<none>"), f.Revision)
			}
			return nil
		})
		return found.orNil()
	})
}

// fluxControllers looks in the usual namespace first, which needs fewer rights.
func fluxControllers(ctx context.Context, c *cluster) ([]*object, error) {
	for _, namespace := range []string{fluxNamespace, allNamespaces} {
		controllers, err := c.find(ctx, selection{builtIn("apps/v1", "Deployment", "deployments"), namespace, "", fluxLabel})
		if err != nil || len(controllers) > 0 {
			return controllers, err
		}
	}
	return nil, errors.New("no Flux controllers found: no deployment has the label " + fluxLabel + "; install Flux first, as with `flux bootstrap`")
}

func unavailable(controller *object) error {
	if number(controller.Object, "spec", "replicas") == 0 {
		return errors.New("0/0 ready: it is scaled to zero")
	}
	return notCurrent(controller)
}

// selected returns the objects to judge, and why any could not be had. The
// static ones have no status, since no controller reconciles them.
func (f Flux) selected(ctx context.Context, c *cluster) (objects, static []*object, unfound failures) {
	references := f.Objects
	find := c.require
	if len(f.Objects) == 0 {
		references = []string{"gitrepositories.source", "kustomizations.kustomize", "helmreleases.helm"}
		find = c.find
	}
	for _, reference := range references {
		kind, name, named := strings.Cut(reference, "/")
		r, err := c.resolve(ctx, kind, fluxGroups)
		if _, unknown := errors.AsType[unknownKindError](err); unknown && len(f.Objects) == 0 {
			continue
		}
		if err != nil {
			unfound.add(err)
			continue
		}
		namespace := allNamespaces
		if named {
			namespace = fluxNamespace
		}
		matched, err := find(ctx, selection{r, cmp.Or(f.Namespace, namespace), name, f.Selector})
		if err != nil {
			unfound.add(err)
			continue
		}
		for _, o := range matched {
			if !r.hasStatus || r.Kind == "HelmRepository" && text(o.Object, "spec", "type") == "oci" {
				static = append(static, o)
			} else {
				objects = append(objects, o)
			}
		}
	}
	if len(objects)+len(static)+len(unfound) == 0 {
		kinds := resource{Name: "gitrepositories, kustomizations or helmreleases", Namespaced: true}
		unfound.add(selection{kinds, cmp.Or(f.Namespace, allNamespaces), "", f.Selector}.absent())
	}
	return objects, static, unfound
}

func suspended(o *object) error {
	if suspend, _, _ := unstructured.NestedBool(o.Object, "spec", "suspend"); suspend {
		return errors.New("suspended; `flux resume` starts it again")
	}
	return nil
}

// unsynced is stricter than kstatus, which calls an object with no status Current.
func unsynced(o *object) error {
	if err := suspended(o); err != nil {
		return err
	}
	ready := conditionOf(o, "Ready")
	// An ExternalArtifact gives the generation only in its conditions.
	observed := cmp.Or(number(o.Object, "status", "observedGeneration"), ready.generation)
	switch {
	// Flux leaves observedGeneration behind while it retries, so the condition tells more.
	case ready.status != "" && ready.status != "True" && ready.generation == o.GetGeneration() && observed != ready.generation:
		return errors.New(joinParts(": ", "not ready", explanation(o)))
	case observed != o.GetGeneration():
		return errors.New(staleGeneration(o, observed))
	case ready.generation != 0 && ready.generation != o.GetGeneration():
		return errors.New(staleGeneration(o, ready.generation))
	}
	if err := notCurrent(o); err != nil {
		return err
	}
	if ready.status != "True" {
		return errors.New("not ready: it has no Ready condition yet")
	}
	return nil
}

// revisionOf is what a source has fetched, or what was last applied.
func revisionOf(o *object) string {
	released := ""
	if history := items(o.Object, "status", "history"); len(history) > 0 {
		released = text(history[0], "chartVersion")
	}
	return cmp.Or(
		text(o.Object, "status", "artifact", "revision"),
		text(o.Object, "status", "lastAppliedRevision"),
		released,
		text(o.Object, "status", "lastAttemptedRevision"),
	)
}

func sameRevision(actual, wanted string) bool {
	ref, commit := splitRevision(actual)
	wantedRef, wantedCommit := splitRevision(wanted)
	return actual == wanted || ref == wantedRef && wantedCommit == "" ||
		len(wantedCommit) >= shortestCommit && strings.HasPrefix(commit, wantedCommit) && (wantedRef == "" || wantedRef == ref) ||
		ref != "" && ref == wanted
}

// splitRevision reads main@sha1:COMMIT, the older main/COMMIT, or either half alone.
func splitRevision(revision string) (ref, commit string) {
	at := strings.LastIndexAny(revision, "@:/")
	commit = revision[at+1:]
	if len(commit) < shortestCommit || strings.Trim(commit, "0123456789abcdef") != "" {
		ref = revision
		commit = ""
	} else if at >= 0 && revision[at] == ':' {
		ref = revision[:max(0, strings.LastIndexByte(revision, '@'))]
	} else {
		ref = revision[:max(0, at)]
	}
	return strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/tags/"), commit
}
