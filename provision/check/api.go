package check

import (
	"context"
	"errors"
	"time"
)

// Port passes when a TCP connection can be made.
type Port struct {
	// Host defaults to 127.0.0.1.
	Host    string
	Port    int
	Timeout time.Duration
}

// HTTP passes when a request gets an expected answer.
type HTTP struct {
	// URL, when set, replaces Protocol, Host, Port and Path, which default to
	// http, 127.0.0.1, the protocol's port and /.
	URL                  string
	Protocol, Host, Path string
	Port                 int

	// Method defaults to GET.
	Method      string
	Headers     map[string]string
	RequestBody string

	// Codes lists the good statuses, by default 200. A redirect is followed
	// unless its own status is listed.
	Codes []int
	// BodyContains is text, and BodyMatch a regular expression, that the first
	// megabyte of the body must hold.
	BodyContains, BodyMatch string

	// CAFile is a file where muster runs; failing that, on the probing machine.
	// CA is PEM. Either replaces the system's authorities.
	CAFile, CA string
	ServerName string
	Insecure   bool

	Timeout time.Duration
}

// Kubernetes passes when the API is ready and all that is named is too.
type Kubernetes struct {
	// MinNodes is how many nodes must be Ready.
	MinNodes int
	// Namespace defaults to the context's, else "default". "*" means all.
	Namespace string
	// Objects are written as for kubectl get: KIND/NAME, or KIND for all of that
	// kind that Selector matches. Each must be Current by kstatus.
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
	// Revision is a whole revision, a branch or tag, a commit or its first seven
	// digits or more, or a chart's version.
	Revision string
	Timeout  time.Duration
}

var errUnfinished = errors.New("unfinished")

// Probe implements Probe.
func (Port) Probe(context.Context, From) error { return errUnfinished }

// Probe implements Probe.
func (HTTP) Probe(context.Context, From) error { return errUnfinished }

// Probe implements Probe.
func (Kubernetes) Probe(context.Context, From) error { return errUnfinished }

// Probe implements Probe.
func (Flux) Probe(context.Context, From) error { return errUnfinished }

// Validate reports a mistake that no try could get past.
func (Port) Validate() error { return nil }

// Validate reports a mistake that no try could get past.
func (HTTP) Validate() error { return nil }

// Validate reports a mistake that no try could get past.
func (Kubernetes) Validate() error { return nil }

// Validate reports a mistake that no try could get past.
func (Flux) Validate() error { return nil }
