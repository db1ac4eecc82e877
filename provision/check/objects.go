package check

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	allNamespaces = "*"
	pageSize      = "250"
)

type object = unstructured.Unstructured

// resource is a kind of object as one version of the API serves it.
type resource struct {
	Name         string   `json:"name"`
	SingularName string   `json:"singularName"`
	ShortNames   []string `json:"shortNames"`
	Kind         string   `json:"kind"`
	Namespaced   bool     `json:"namespaced"`

	groupVersion string
	// hasStatus means that the kind has a status for a controller to write.
	hasStatus bool
}

// builtIn describes a resource that every cluster serves, and so needs no discovery.
func builtIn(groupVersion, kind, plural string) resource {
	return resource{Name: plural, Kind: kind, Namespaced: kind != "Node", groupVersion: groupVersion}
}

type apiGroup struct {
	Name string `json:"name"`
	// Versions has the preferred one first.
	Versions []apiVersion `json:"versions"`
}

type apiVersion struct {
	GroupVersion string `json:"groupVersion"`
}

func apiPath(groupVersion string) string {
	if groupVersion == "v1" {
		return "/api/v1"
	}
	return "/apis/" + groupVersion
}

// unknownKindError means that discovery worked and did not list the kind.
type unknownKindError struct{ kind string }

func (e unknownKindError) Error() string {
	return fmt.Sprintf("the server doesn't have a resource type %q", e.kind)
}

// resolve finds a kind spelt as for kubectl: deploy, Deployment or
// deployments.apps. It looks only in groups whose names end in groupSuffix.
func (c *cluster) resolve(ctx context.Context, spelling, groupSuffix string) (resource, error) {
	if c.groups == nil {
		var list struct {
			Groups []apiGroup `json:"groups"`
		}
		if err := c.get(ctx, "/apis", nil, &list); err != nil {
			return resource{}, err
		}
		c.groups = append([]apiGroup{{Versions: []apiVersion{{"v1"}}}}, list.Groups...)
	}
	kind, qualifier, _ := strings.Cut(strings.ToLower(spelling), ".")
	var failure error = unknownKindError{spelling}
	for _, group := range c.groups {
		if !strings.HasSuffix(group.Name, groupSuffix) || qualifier != "" && !strings.HasPrefix(group.Name+".", qualifier+".") {
			continue
		}
		for _, version := range group.Versions {
			served, err := c.served(ctx, version.GroupVersion)
			if err != nil {
				// One broken extension must not hide the kinds of the others.
				failure = fmt.Errorf("looking for the resource type %q in %s: %w", spelling, version.GroupVersion, err)
			}
			for _, r := range served {
				if !strings.Contains(r.Name, "/") && (kind == r.Name || kind == r.SingularName || kind == strings.ToLower(r.Kind) || slices.Contains(r.ShortNames, kind)) {
					r.groupVersion = version.GroupVersion
					r.hasStatus = slices.ContainsFunc(served, func(other resource) bool { return other.Name == r.Name+"/status" })
					return r, nil
				}
			}
		}
	}
	return resource{}, failure
}

func (c *cluster) served(ctx context.Context, groupVersion string) ([]resource, error) {
	if resources, known := c.resources[groupVersion]; known {
		return resources, nil
	}
	var list struct {
		Resources []resource `json:"resources"`
	}
	if err := c.get(ctx, apiPath(groupVersion), nil, &list); err != nil {
		return nil, err
	}
	c.resources[groupVersion] = list.Resources
	return list.Resources, nil
}

// selection is one object by name, or those of a kind that a selector matches.
type selection struct {
	resource
	namespace, name, selector string
}

func (s selection) path() string {
	path := apiPath(s.groupVersion)
	if s.Namespaced && s.namespace != allNamespaces {
		path += "/namespaces/" + url.PathEscape(s.namespace)
	}
	return path + "/" + s.Name
}

func (s selection) place() string {
	switch {
	case !s.Namespaced:
		return ""
	case s.namespace == allNamespaces:
		return " in any namespace"
	}
	return " in " + s.namespace
}

// absent words the failure of a selection that matched nothing.
func (s selection) absent() error {
	switch {
	case s.name != "":
		return fmt.Errorf("%s/%s%s: not found", strings.ToLower(s.Kind), s.name, s.place())
	case s.selector != "":
		return fmt.Errorf("no %s found%s with the labels %s", s.Name, s.place(), s.selector)
	}
	return fmt.Errorf("no %s found%s", s.Name, s.place())
}

// find returns no error when nothing matches.
func (c *cluster) find(ctx context.Context, s selection) ([]*object, error) {
	if s.name != "" && (s.namespace != allNamespaces || !s.Namespaced) {
		found := &object{}
		err := c.get(ctx, s.path()+"/"+url.PathEscape(s.name), nil, &found.Object)
		if hasStatus(err, http.StatusNotFound) {
			return nil, nil
		}
		return []*object{found}, err
	}
	query := url.Values{"limit": {pageSize}, "labelSelector": {s.selector}}
	if s.name != "" {
		query = url.Values{"fieldSelector": {"metadata.name=" + s.name}}
	}
	var objects []*object
	for {
		var page struct {
			Metadata struct {
				Continue string `json:"continue"`
			} `json:"metadata"`
			Items []map[string]any `json:"items"`
		}
		if err := c.get(ctx, s.path(), query, &page); err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			// Lists of built-in kinds leave these out, and kstatus goes by them.
			found := &object{Object: item}
			found.SetAPIVersion(s.groupVersion)
			found.SetKind(s.Kind)
			objects = append(objects, found)
		}
		if page.Metadata.Continue == "" {
			return objects, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

// require is find for a selection that must match.
func (c *cluster) require(ctx context.Context, s selection) ([]*object, error) {
	objects, err := c.find(ctx, s)
	if err == nil && len(objects) == 0 {
		return nil, s.absent()
	}
	return objects, err
}

// validateSelection checks what the Kubernetes and Flux probes have in common.
func validateSelection(objects []string, selector string) error {
	selects := len(objects) == 0
	for _, reference := range objects {
		kind, name, named := strings.Cut(reference, "/")
		if kind == "" || named && !isObjectName(name) {
			return fmt.Errorf(`objects has %q; write KIND/NAME, as in "deployment/web", or KIND alone`, reference)
		}
		selects = selects || !named
	}
	if _, err := labels.Parse(selector); err != nil {
		return fmt.Errorf("selector %q is not a label selector such as app=web: %w", selector, err)
	}
	if selector != "" && !selects {
		return fmt.Errorf("selector %q would select nothing, since every one of objects has a name; add a KIND alone, or remove it", selector)
	}
	return nil
}

func isObjectName(name string) bool {
	return strings.Trim(name, ".") != "" && !strings.ContainsAny(name, "/%, ")
}
