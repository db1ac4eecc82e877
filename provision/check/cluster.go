package check

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/muster/muster/provision/local"
)

// pageLimit bounds one answer of the API.
const pageLimit = 64 << 20

// cluster reads a Kubernetes API for the length of one try. It makes plain REST
// calls, because client-go's discovery client links every typed API group, which
// slows the start of every command.
type cluster struct {
	server    string
	namespace string
	client    *http.Client
	// forgetLogin makes the next try run the credential plugin again.
	forgetLogin func()
	// now is the time of the latest answer, by the cluster's clock if it gave one.
	now time.Time

	groups    []apiGroup
	resources map[string][]resource
}

// apiError is an answer of the API other than 200.
type apiError struct {
	code    int
	message string
}

func (e *apiError) Error() string {
	switch e.code {
	case http.StatusUnauthorized:
		return "the cluster rejected the credentials (401 Unauthorized): they have expired or been revoked; log in to the cloud again, or renew token in the kubernetes block"
	case http.StatusForbidden:
		return "forbidden: " + e.message + "; grant that user get and list on what the check reads"
	}
	return fmt.Sprintf("the API answered %d: %s", e.code, e.message)
}

func hasStatus(err error, code int) bool {
	answer, ok := errors.AsType[*apiError](err)
	return ok && answer.code == code
}

// inCluster makes one try against a cluster whose API is ready.
func inCluster(ctx context.Context, from From, timeout time.Duration, try func(context.Context, *cluster) error) error {
	ctx, cancel := limit(ctx, cmp.Or(timeout, clusterTimeout))
	defer cancel()
	c, err := connect(ctx, from)
	if err == nil {
		err = c.ready(ctx)
	}
	if err == nil {
		err = try(ctx, c)
	}
	return printable(err)
}

func connect(ctx context.Context, from From) (*cluster, error) {
	if from.Kubeconfig == nil {
		return nil, errors.New("there is no cluster to check; name a cluster or a kubeconfig in a kubernetes block")
	}
	kubeconfig, err := from.Kubeconfig(ctx)
	if err != nil {
		return nil, err
	}
	config, namespace, err := kubeconfig.load(ctx)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	c := &cluster{server: strings.TrimSuffix(server.String(), "/"), namespace: namespace, resources: map[string][]resource{}}
	c.forgetLogin, err = cmp.Or(from.Logins, &Logins{}).logIn(ctx, config, kubeconfig.Remote)
	if err != nil {
		return nil, err
	}
	// A server treats an expired certificate as none, and would only say 401.
	if pair, err := tls.X509KeyPair(config.CertData, config.KeyData); err == nil && time.Now().After(pair.Leaf.NotAfter) && config.BearerToken == "" {
		c.forgetLogin()
		return nil, fmt.Errorf("the client certificate expired on %s; renew it and refresh the state or the kubeconfig", pair.Leaf.NotAfter.Format(time.DateOnly))
	}

	// The transport is made here because client-go would cache one for each try.
	transport := transportVia(ctx, from.Executor, "")
	transport.Proxy = config.Proxy
	if _, here := from.Executor.(*local.Executor); here && transport.Proxy == nil {
		transport.Proxy = http.ProxyFromEnvironment
	}
	transport.TLSClientConfig, err = rest.TLSConfigFor(config)
	if err != nil {
		return nil, fmt.Errorf("the cluster's certificates cannot be used: %w", err)
	}
	config.UserAgent = "muster"
	authenticated, err := rest.HTTPWrappersForConfig(config, transport)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's login cannot be used: %w", err)
	}
	// A redirect would take the token to another server.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.client = &http.Client{Transport: authenticated, CheckRedirect: stay}
	return c, nil
}

func (c *cluster) ready(ctx context.Context) error {
	err := c.get(ctx, "/readyz", nil, nil)
	answer, answered := errors.AsType[*apiError](err)
	if !answered || answer.code < http.StatusInternalServerError {
		return err
	}
	var failing []string
	for line := range strings.Lines(answer.message) {
		if part, failed := strings.CutPrefix(line, "[-]"); failed {
			part, _, _ = strings.Cut(part, ":")
			failing = append(failing, part)
		}
	}
	return fmt.Errorf("the API at %s is not ready: %s", c.server, cmp.Or(strings.Join(failing, ", "), http.StatusText(answer.code)))
}

// get decodes the answer into result, unless that is nil.
func (c *cluster) get(ctx context.Context, path string, query url.Values, result any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.server+path, nil)
	if err != nil {
		return err
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Accept", "application/json, */*")
	response, err := c.client.Do(request)
	if err != nil {
		return c.unreachable(ctx, err)
	}
	defer response.Body.Close()
	c.now, err = http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		c.now = time.Now()
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, pageLimit))
	if err != nil {
		return c.unreachable(ctx, err)
	}
	if response.StatusCode != http.StatusOK {
		if response.StatusCode == http.StatusUnauthorized {
			c.forgetLogin()
		}
		return &apiError{response.StatusCode, statusMessage(response, body)}
	}
	if result != nil && json.Unmarshal(body, result) != nil {
		return fmt.Errorf("%s%s did not answer as a Kubernetes API does", c.server, path)
	}
	return nil
}

func statusMessage(response *http.Response, body []byte) string {
	var status struct {
		Message string `json:"message"`
	}
	if json.Unmarshal(body, &status) == nil && status.Message != "" {
		return status.Message
	}
	if strings.HasPrefix(string(body), "[") {
		return string(body)
	}
	return http.StatusText(response.StatusCode)
}

func (c *cluster) unreachable(ctx context.Context, err error) error {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("untrusted CA: the certificate of %s is not signed by the cluster's authority; if the cluster was made again, refresh the state or the kubeconfig", c.server)
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not valid: %w", c.server, invalid.Err)
	}
	return fmt.Errorf("cannot reach the API at %s: %w", c.server, requestCause(ctx, err))
}
