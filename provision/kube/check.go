package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/muster/muster/internal/workgroup"
)

// oldestVersion is the first whose exec takes version 5 of the WebSocket protocol by default.
const oldestVersion = "1.30"

// permissions are those of systemd/kubernetes/runner-role.yaml. A WebSocket is opened with GET.
func permissions() []struct{ verb, group, resource string } {
	return []struct{ verb, group, resource string }{
		{"create", "batch", "jobs"}, {"delete", "batch", "jobs"},
		{"list", "", "pods"}, {"create", "", "pods/exec"}, {"get", "", "pods/exec"},
		{"list", "", "events"},
	}
}

// Check finds what would keep such a pod from being made, used or removed. It makes
// nothing, and does not wait for a cluster that is down.
func (c *Cluster) Check(ctx context.Context, spec Spec) error {
	if err := c.checkVersion(ctx); err != nil {
		return err
	}
	if err := c.checkPermissions(ctx); err != nil {
		return err
	}
	trial := url.Values{"dryRun": {"All"}, "fieldValidation": {"Strict"}}
	if err := c.call(ctx, http.MethodPost, c.jobsPath(), trial, spec.job("trial"), nil); err != nil && !exceedsQuota(err) {
		return fmt.Errorf("its Job is refused: %w", err)
	}
	return nil
}

func (c *Cluster) checkVersion(ctx context.Context) error {
	var server struct{ GitVersion string }
	if err := c.call(ctx, http.MethodGet, "/version", nil, nil, &server); err != nil {
		return err
	}
	if found, err := version.ParseGeneric(server.GitVersion); err == nil && found.LessThan(version.MustParseGeneric(oldestVersion)) {
		return fmt.Errorf("the cluster has Kubernetes %s, and a runner needs %s or later", found, oldestVersion)
	}
	return nil
}

func (c *Cluster) checkPermissions(ctx context.Context) error {
	needed := permissions()
	answers := make([]struct{ Status struct{ Allowed bool } }, len(needed))
	asking := workgroup.New()
	for i, permission := range needed {
		resource, part, _ := strings.Cut(permission.resource, "/")
		review := object{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": object{"resourceAttributes": object{
			"namespace": c.namespace, "verb": permission.verb, "group": permission.group, "resource": resource, "subresource": part,
		}}}
		asking.Go(func() error {
			return c.call(ctx, http.MethodPost, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", nil, review, &answers[i])
		})
	}
	if err := asking.Wait(); err != nil {
		return err
	}
	var missing []string
	for i, permission := range needed {
		if !answers[i].Status.Allowed {
			missing = append(missing, permission.verb+" "+permission.resource)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("its login may not %s in the namespace %s; bind it to the Role that docs/runners.md gives", strings.Join(missing, ", "), c.namespace)
	}
	return nil
}
