package backend

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/muster/muster/internal/textfile"
)

// UserAgent lets a server's log tell muster's reads from Terraform's.
const UserAgent = "muster"

// TLS trusts the system's authorities, those of SSL_CERT_FILE, and those in extra.
func TLS(env Env, extra []byte, insecure bool) (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: insecure, MinVersion: tls.VersionTLS12}
	file := env.Get("SSL_CERT_FILE")
	if file == "" && len(extra) == 0 {
		return config, nil
	}
	var err error
	config.RootCAs, err = x509.SystemCertPool()
	if err != nil {
		config.RootCAs = x509.NewCertPool()
	}
	// Go reads this variable itself only on Linux, and only once.
	if named, err := textfile.Read(file); err == nil {
		config.RootCAs.AppendCertsFromPEM(named)
	}
	if len(extra) > 0 && !config.RootCAs.AppendCertsFromPEM(extra) {
		return nil, errors.New("the backend's CA bundle holds no PEM certificate")
	}
	return config, nil
}

// Proxies are those that the usual variables name.
func Proxies(env Env) httpproxy.Config {
	return httpproxy.Config{
		HTTPProxy:  env.Get("HTTP_PROXY", "http_proxy"),
		HTTPSProxy: env.Get("HTTPS_PROXY", "https_proxy"),
		NoProxy:    env.Get("NO_PROXY", "no_proxy"),
	}
}

// Through is the Proxy of an http.Transport that uses these proxies.
func Through(proxies httpproxy.Config) func(*http.Request) (*url.URL, error) {
	choose := proxies.ProxyFunc()
	return func(request *http.Request) (*url.URL, error) { return choose(request.URL) }
}

// Transport honours the usual proxy variables.
func Transport(env Env, config *tls.Config) *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	transport.Proxy = Through(Proxies(env))
	return transport
}

// Client follows redirects, but takes no header of the caller's to another server.
func Client(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) >= 10 {
			return errors.New("too many redirects")
		}
		if !SameServer(next.URL, via[0].URL) {
			next.Header = http.Header{}
		}
		return nil
	}}
}

// SameServer is whether credentials for one URL may be sent to the other.
func SameServer(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

// RequestFailed words the error of an HTTP client without its URL, which may be signed.
func RequestFailed(err error) error {
	if failed, is := errors.AsType[*url.Error](err); is {
		err = failed.Err
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("%w; name the authority's certificate in SSL_CERT_FILE", err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the server closed the connection")
	}
	return errors.New(Excerpt(err.Error()))
}

// EndOfSecond is the latest moment that an HTTP date can stand for.
func EndOfSecond(date time.Time) time.Time {
	if date.IsZero() {
		return date
	}
	return date.Add(time.Second)
}
