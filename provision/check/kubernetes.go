package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Kubernetes passes when the API is ready and all that is named is too.
type Kubernetes struct {
	// MinNodes is how many nodes must be Ready.
	MinNodes int
	// Namespace defaults to the context's, else "default". "*" means all.
	Namespace string
	// Objects are written as for kubectl get: KIND/NAME, or KIND for all of that
	// kind that Selector matches. Each must be Current by kstatus, and must not
	// have failed.
	Objects []string
	// Selector is a label selector. With no Objects it selects Deployments,
	// StatefulSets and DaemonSets.
	Selector string
	// Service and Ingress name objects that must have an address and answer HTTP
	// there.
	Service, Ingress string
	// HTTP is that request. The object supplies the host, and by default the
	// port and protocol.
	HTTP    HTTP
	Timeout time.Duration
}

// Validate reports a mistake that no try could get past.
func (k Kubernetes) Validate() error {
	if k.MinNodes < 0 {
		return fmt.Errorf("min_nodes is %d; it cannot be negative", k.MinNodes)
	}
	for _, name := range []string{k.Service, k.Ingress} {
		if name != "" && !isObjectName(name) {
			return fmt.Errorf("%q is not the name of a Service or an Ingress; its namespace belongs in namespace", name)
		}
	}
	if h := k.HTTP; k.Service+k.Ingress == "" && (h.Path+h.Protocol+h.BodyContains+h.BodyMatch != "" || h.Port != 0 || len(h.Codes) > 0) {
		return errors.New("an HTTP request is described, but not where to send it; set service or ingress")
	}
	return cmp.Or(validateSelection(k.Objects, k.Selector), k.HTTP.Validate())
}

// Probe implements Probe.
func (k Kubernetes) Probe(ctx context.Context, from From) error {
	if err := k.Validate(); err != nil {
		return printable(err)
	}
	return inCluster(ctx, from, k.Timeout, func(ctx context.Context, c *cluster) error {
		namespace := cmp.Or(k.Namespace, c.namespace)
		var found failures
		if k.MinNodes > 0 {
			found.add(k.probeNodes(ctx, c))
		}
		objects, unfound := k.selected(ctx, c, namespace)
		found = append(found, unfound...)
		found.judgeWithPods(ctx, c, objects)
		for _, front := range []selection{
			{resource: builtIn("v1", "Service", "services"), namespace: namespace, name: k.Service},
			{resource: builtIn("networking.k8s.io/v1", "Ingress", "ingresses"), namespace: namespace, name: k.Ingress},
		} {
			if front.name == "" {
				continue
			}
			objects, err := c.require(ctx, front)
			if err != nil {
				found.add(err)
				continue
			}
			found.judge(objects, func(o *object) error { return probeFront(ctx, from, o, k.HTTP) })
		}
		return found.orNil()
	})
}

func (k Kubernetes) probeNodes(ctx context.Context, c *cluster) error {
	nodes, err := c.find(ctx, selection{resource: builtIn("v1", "Node", "nodes")})
	if err != nil {
		return err
	}
	var unready failures
	unready.judge(nodes, nodeNotReady)
	ready := len(nodes) - len(unready)
	if ready >= k.MinNodes {
		return nil
	}
	return append(failures{fmt.Errorf("nodes: %d/%d ready, at least %d needed", ready, len(nodes), k.MinNodes)}, unready...)
}

// selected returns the objects to judge, and why any could not be had.
func (k Kubernetes) selected(ctx context.Context, c *cluster, namespace string) (objects []*object, unfound failures) {
	for _, reference := range k.Objects {
		kind, name, _ := strings.Cut(reference, "/")
		r, err := c.resolve(ctx, kind, "")
		if err != nil {
			unfound.add(err)
			continue
		}
		matched, err := c.require(ctx, selection{r, namespace, name, k.Selector})
		if err != nil {
			unfound.add(err)
			continue
		}
		objects = append(objects, matched...)
	}
	if len(k.Objects) > 0 || k.Selector == "" {
		return objects, unfound
	}
	workloads := selection{namespace: namespace, selector: k.Selector}
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		workloads.resource = builtIn("apps/v1", kind, strings.ToLower(kind)+"s")
		matched, err := c.find(ctx, workloads)
		if err != nil {
			return nil, failures{err}
		}
		objects = append(objects, matched...)
	}
	if len(objects) == 0 {
		workloads.Name = "deployments, statefulsets or daemonsets"
		unfound.add(workloads.absent())
	}
	return objects, unfound
}
