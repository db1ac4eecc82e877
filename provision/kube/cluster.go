// Package kube makes a machine of a Kubernetes Job. The Job's pod does nothing by
// itself: files, secrets and jobs reach it through the API's exec, and a job keeps its
// output and exit code in the pod, as it would on a host. So nothing that Kubernetes
// may do to the pod can start any work, and neither its spec nor its log holds any.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

const (
	// answerTimeout bounds one request, and outagePatience the tries of one.
	answerTimeout  = 30 * time.Second
	outagePatience = 2 * time.Minute
	largestAnswer  = 16 << 20
)

// Options say where the pods run. What is empty is found as kubectl finds it: in
// $KUBECONFIG, then ~/.kube/config, then the account of muster's own pod.
type Options struct{ Kubeconfig, Context, Namespace string }

// Cluster is one namespace of a cluster. It is safe for concurrent use.
//
// It makes plain requests, because client-go's typed clients slow every start.
type Cluster struct {
	server, namespace string
	client            *http.Client
}

// Connect reads the kubeconfig, and dials nothing.
func Connect(options Options) (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = options.Kubeconfig
	rules.MigrationRules = nil
	rules.WarnIfAllMissing = false
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: options.Context})
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, explainKubeconfig(err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, explainKubeconfig(err)
	}
	config.UserAgent = "muster"
	if config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable = true
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, explainKubeconfig(err)
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, explainKubeconfig(err)
	}
	// A redirect would take the token to another server.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Cluster{
		server: strings.TrimSuffix(server.String(), "/"), namespace: cmp.Or(options.Namespace, namespace),
		client: &http.Client{Transport: transport, CheckRedirect: stay},
	}, nil
}

func explainKubeconfig(err error) error {
	switch {
	case clientcmd.IsEmptyConfig(err):
		return errors.New("no cluster is configured here; set kubeconfig in the runner block")
	case strings.HasPrefix(err.Error(), "error loading config file"):
		// The library's message can quote the file, and so a credential.
		return errors.New("the kubeconfig cannot be read; `kubectl config view` shows why")
	}
	return fmt.Errorf("the kubeconfig cannot be used: %w", err)
}

// String names the namespace and the server.
func (c *Cluster) String() string { return "the namespace " + c.namespace + " at " + c.server }

func (c *Cluster) jobsPath() string { return "/apis/batch/v1/namespaces/" + c.namespace + "/jobs" }

func (c *Cluster) corePath(resource string) string {
	return "/api/v1/namespaces/" + c.namespace + "/" + resource
}

// refusal is an answer of the API that is no success.
type refusal struct {
	code    int
	message string
}

func (r *refusal) Error() string {
	if r.code == http.StatusUnauthorized {
		return "the cluster rejected the credentials (401 Unauthorized); renew those of the runner's kubeconfig"
	}
	return fmt.Sprintf("the cluster answered %d: %s", r.code, r.message)
}

// Is counts as a lost link whatever may pass. That includes a refused login, which is
// what a server answers while it starts, and until a credential has been renewed.
func (r *refusal) Is(target error) bool {
	passing := r.code == http.StatusUnauthorized || r.code == http.StatusForbidden || r.code == http.StatusTooManyRequests
	return target == provision.ErrLinkLost && (passing || r.code >= http.StatusInternalServerError)
}

func refusalIn(response *http.Response) *refusal {
	var status struct{ Message string }
	// A proxy answers in words of its own.
	_ = json.NewDecoder(io.LimitReader(response.Body, largestAnswer)).Decode(&status)
	return &refusal{response.StatusCode, inventory.Printable(cmp.Or(status.Message, http.StatusText(response.StatusCode)))}
}

func hasCode(err error, code int) bool {
	refused, isRefusal := errors.AsType[*refusal](err)
	return isRefusal && refused.code == code
}

// linkLost keeps only the words of its cause: a reader must not take a broken stream for one that has ended.
func (c *Cluster) linkLost(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if request, isRequest := errors.AsType[*url.Error](cause); isRequest {
		cause = request.Err
	}
	return fmt.Errorf("%w: the cluster at %s: %s", provision.ErrLinkLost, c.server, inventory.Printable(cause.Error()))
}

// call makes one request. The body and the result may be nil.
func (c *Cluster) call(ctx context.Context, method, path string, query url.Values, body, result any) error {
	var content []byte
	if body != nil {
		var err error
		if content, err = json.Marshal(body); err != nil {
			return err
		}
	}
	limited, stop := context.WithTimeout(ctx, answerTimeout)
	defer stop()
	request, err := http.NewRequestWithContext(limited, method, c.server+path+"?"+query.Encode(), bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	response, err := c.client.Do(request)
	if err != nil {
		return c.linkLost(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return refusalIn(response)
	}
	if result == nil {
		return nil
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, largestAnswer)).Decode(result); err != nil {
		return c.linkLost(ctx, err)
	}
	return nil
}

// persist repeats a call through an outage. The call must be safe to repeat.
func persist(ctx context.Context, call func() error) error {
	giveUp := time.Now().Add(outagePatience)
	pauses := wait.Doubling(100*time.Millisecond, 2*time.Second)
	for {
		err := call()
		if !errors.Is(err, provision.ErrLinkLost) || time.Now().After(giveUp) {
			return err
		}
		if cause := wait.Sleep(ctx, pauses.NextBackOff()); cause != nil {
			return fmt.Errorf("%w (%s)", cause, err.Error())
		}
	}
}
