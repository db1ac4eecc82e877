package check

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/provision"
)

const (
	// readLimit bounds what is read of a body or of a file.
	readLimit = 1 << 20
	// quotedBody is the longest body that a failure shows. It is shown whole or
	// not at all, so that a secret in it can still be masked.
	quotedBody   = 200
	maxRedirects = 10
)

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

	// Codes lists the good statuses, by default 200. A redirect to the same host
	// is followed unless its own status is listed.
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
	// FromOutside asks whoever chooses From.Executor for a machine other than the
	// one that is probed.
	FromOutside bool

	// dialled replaces the URL's host for the connection alone.
	dialled string
}

// Validate reports a mistake that no try could get past.
func (h HTTP) Validate() error {
	if _, err := h.target(); err != nil {
		return err
	}
	methods := []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
	if !slices.Contains(methods, h.method()) {
		return fmt.Errorf("method is %q; it must be one of %s", h.Method, strings.Join(methods, ", "))
	}
	for _, code := range h.Codes {
		if code < 100 || code > 599 {
			return fmt.Errorf("http_codes has %d; a status is from 100 to 599", code)
		}
	}
	if _, err := regexp.Compile(h.BodyMatch); err != nil {
		return fmt.Errorf("body_match: %w; body_contains takes plain text", err)
	}
	if h.Insecure && h.CAFile+h.CA != "" {
		return errors.New("insecure would ignore the authority in ca_file or ca; remove one of them")
	}
	return nil
}

// Probe implements Probe.
func (h HTTP) Probe(ctx context.Context, from From) error {
	if err := h.Validate(); err != nil {
		return printable(err)
	}
	ctx, cancel := limit(ctx, h.Timeout)
	defer cancel()
	target, _ := h.target()
	if err := h.ask(ctx, from.Executor, target); err != nil {
		// A login or a query may hold a secret.
		shown := url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path}
		return printable(fmt.Errorf("%s %s: %w", h.method(), &shown, err))
	}
	return nil
}

func (h HTTP) method() string { return cmp.Or(strings.ToUpper(h.Method), http.MethodGet) }

func (h HTTP) target() (*url.URL, error) {
	protocol := cmp.Or(strings.ToLower(h.Protocol), "http")
	if protocol != "http" && protocol != "https" {
		return nil, fmt.Errorf(`protocol is %q; it must be "http" or "https"`, h.Protocol)
	}
	if text := h.URL; text != "" {
		if !strings.Contains(text, "://") {
			text = protocol + "://" + text
		}
		target, err := url.Parse(text)
		if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" {
			return nil, errors.New("url must look like http://HOST[:PORT]/PATH, or the same with https")
		}
		return target, nil
	}
	if err := (Port{Host: h.Host, Port: cmp.Or(h.Port, 80)}).Validate(); err != nil {
		return nil, err
	}
	host := net.JoinHostPort(cmp.Or(h.Host, defaultHost), strconv.Itoa(h.Port))
	target, err := url.Parse(protocol + "://" + strings.TrimSuffix(host, ":0") + "/" + strings.TrimPrefix(h.Path, "/"))
	if err != nil {
		return nil, errors.New("path is not a valid part of a URL; write a percent sign as %25")
	}
	return target, nil
}

func (h HTTP) expects(status int) bool {
	return slices.Contains(h.Codes, status) || len(h.Codes) == 0 && status == http.StatusOK
}

func (h HTTP) ask(ctx context.Context, from provision.Executor, target *url.URL) error {
	request, err := http.NewRequestWithContext(ctx, h.method(), target.String(), strings.NewReader(h.RequestBody))
	if err != nil {
		return requestCause(ctx, err)
	}
	request.Header.Set("User-Agent", "muster")
	for name, value := range h.Headers {
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")

	transport := transportVia(ctx, from, h.dialled)
	transport.DisableKeepAlives = true
	defer transport.CloseIdleConnections()
	transport.TLSClientConfig, err = h.trust(ctx, from, request.Host)
	if err != nil {
		return err
	}
	client := &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, past []*http.Request) error {
		// Another host's answer says nothing about this one, and must not get the headers.
		if h.expects(next.Response.StatusCode) || next.URL.Hostname() != target.Hostname() {
			return http.ErrUseLastResponse
		}
		if len(past) > maxRedirects {
			return fmt.Errorf("more than %d redirects", maxRedirects)
		}
		return nil
	}}
	response, err := client.Do(request)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return errors.New("the server's certificate is not signed by a trusted authority; give that authority in ca_file")
	}
	if name, wrong := errors.AsType[x509.HostnameError](err); wrong {
		return fmt.Errorf("%w; set server_name to a name that the certificate has", name)
	}
	if err != nil {
		return requestCause(ctx, err)
	}
	defer response.Body.Close()
	return h.judge(ctx, response)
}

func (h HTTP) judge(ctx context.Context, response *http.Response) error {
	if !h.expects(response.StatusCode) {
		expected := []string{}
		for _, code := range h.Codes {
			expected = append(expected, strconv.Itoa(code))
		}
		detail := ""
		if location, err := response.Location(); err == nil {
			detail = "; it redirects to " + location.Host
		} else if 0 < response.ContentLength && response.ContentLength <= quotedBody {
			body, _ := io.ReadAll(response.Body)
			detail = quote(body)
		}
		return fmt.Errorf("got %s, expected %s%s", response.Status, cmp.Or(strings.Join(expected, " or "), "200"), detail)
	}
	if h.BodyContains == "" && h.BodyMatch == "" {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, readLimit))
	if err != nil {
		return fmt.Errorf("reading the body: %w", networkCause(ctx, err))
	}
	if !bytes.Contains(body, []byte(h.BodyContains)) {
		return fmt.Errorf("the body does not contain \"%s\"%s", h.BodyContains, quote(body))
	}
	// The last line break is dropped so that ^ok$ matches what echo writes.
	if matched, _ := regexp.Match(h.BodyMatch, bytes.TrimRight(body, "\r\n")); !matched {
		return fmt.Errorf("the body does not match \"%s\"%s", h.BodyMatch, quote(body))
	}
	return nil
}

func quote(body []byte) string {
	body = bytes.TrimSpace(body)
	if len(body) == 0 || len(body) > quotedBody || body[0] == '<' {
		return ""
	}
	return "; the server said: " + string(body)
}

func (h HTTP) trust(ctx context.Context, from provision.Executor, hostHeader string) (*tls.Config, error) {
	config := &tls.Config{
		ServerName:         cmp.Or(h.ServerName, (&url.URL{Host: hostHeader}).Hostname()),
		InsecureSkipVerify: h.Insecure,
	}
	if h.CA+h.CAFile == "" {
		return config, nil
	}
	config.RootCAs = x509.NewCertPool()
	if h.CA != "" && !config.RootCAs.AppendCertsFromPEM([]byte(h.CA)) {
		return nil, errors.New("ca holds no PEM certificate")
	}
	if h.CAFile == "" {
		return config, nil
	}
	authorities, err := textfile.Read(h.CAFile)
	if errors.Is(err, fs.ErrNotExist) {
		authorities, err = readThrough(ctx, from, h.CAFile)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("ca_file %s exists neither where muster runs nor on the probing machine", h.CAFile)
	case err != nil:
		return nil, fmt.Errorf("reading ca_file: %w", err)
	case !config.RootCAs.AppendCertsFromPEM(authorities):
		return nil, fmt.Errorf("ca_file %s holds no PEM certificate", h.CAFile)
	}
	return config, nil
}
