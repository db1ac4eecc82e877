// Package api is the daemon's listener: the status page, /api/v1, the webhooks,
// the probes and the metrics. openapi.yaml describes it.
package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/access"
)

const (
	maxBody = 1 << 20
	// longestWait bounds every request that waits for the source or for a run, but the lengthy ones.
	longestWait = 30 * time.Second
)

// Options say where to listen and whom to answer.
type Options struct {
	// Address is HOST:PORT. Unless it is loopback, TLS or InsecureHTTP is required.
	Address                  string
	CertificateFile, KeyFile string
	InsecureHTTP             bool
	// URL is where browsers reach the listener, when that is through a proxy or by a name.
	URL string
	// AllowedHosts are more names that a request's Host header may carry.
	AllowedHosts []string
	// AllowExec lets an operator run any command on the hosts: with exec, or with a run's variables.
	AllowExec bool
	// StateDir keeps the tokens and the sessions.
	StateDir string
	Metrics  *Metrics
	Log      *slog.Logger
}

// OptionError is a mistake in the Options, as opposed to a failure to listen.
type OptionError struct{ Problem string }

func (e *OptionError) Error() string { return e.Problem }

// Server answers for one agent.Service.
type Server struct {
	service  *agent.Service
	options  Options
	log      *slog.Logger
	listener net.Listener
	// certificate is nil without TLS.
	certificate *certificate
	url         *url.URL
	tokens      access.Store
	// cookieName differs between daemons, because cookies ignore the port, and two
	// tunnels to localhost would otherwise sign each other out.
	cookieName string
	// lastFault is the text of the store's error that was logged last.
	lastFault   atomic.Value
	connections connections
	tasks       tasks
	withdrawURL func()
}

// Listen binds the address, and makes the admin token if there is none and none was revoked.
func Listen(service *agent.Service, options Options) (*Server, error) {
	s := &Server{service: service, options: options, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler))}
	address, err := s.checkOptions()
	if err != nil {
		return nil, err
	}
	s.tokens = access.Store{Dir: options.StateDir}
	id, err := s.tokens.Prepare()
	if err != nil {
		return nil, err
	}
	s.cookieName = "muster_" + id
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; is another muster serving? Choose another address with --listen", err)
	}
	s.listener = listener
	s.connections.protected = map[net.Conn]bool{}
	if s.url == nil {
		s.url = s.ownURL()
	}
	s.withdrawURL, err = publishURL(options.StateDir, s.URL())
	if err != nil {
		listener.Close()
		return nil, err
	}
	return s, nil
}

// checkOptions returns the resolved address, so that what is checked is what is bound.
func (s *Server) checkOptions() (*net.TCPAddr, error) {
	o := s.options
	address, err := net.ResolveTCPAddr("tcp", o.Address)
	if err != nil {
		return nil, &OptionError{fmt.Sprintf("--listen takes HOST:PORT, such as 127.0.0.1:7420: %v", err)}
	}
	switch {
	case (o.CertificateFile == "") != (o.KeyFile == ""):
		return nil, &OptionError{"--tls-cert and --tls-key go together"}
	case o.CertificateFile != "":
		s.certificate = &certificate{certificateFile: o.CertificateFile, keyFile: o.KeyFile}
		if _, err := s.certificate.current(); err != nil {
			return nil, &OptionError{err.Error()}
		}
	case !address.IP.IsLoopback() && !o.InsecureHTTP:
		return nil, &OptionError{fmt.Sprintf("--listen %s is not loopback, so the token would cross the network in the clear; "+
			"give --tls-cert and --tls-key, or --insecure-http if a proxy or the network protects it", o.Address)}
	}
	if o.URL != "" {
		public, err := url.Parse(o.URL)
		if err != nil || public.Host == "" || public.Scheme != "http" && public.Scheme != "https" || public.User != nil {
			return nil, &OptionError{fmt.Sprintf("--url is such as https://muster.example.com, not %q", o.URL)}
		}
		s.url = (&url.URL{Scheme: public.Scheme, Host: public.Host, Path: public.Path}).JoinPath("/")
	}
	return address, nil
}

// ownURL names the listener as a browser on this machine, or one that trusts
// the certificate, would.
func (s *Server) ownURL() *url.URL {
	host, port, _ := net.SplitHostPort(s.listener.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if s.certificate == nil {
		return &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port), Path: "/"}
	}
	return &url.URL{Scheme: "https", Host: net.JoinHostPort(s.certificate.nameFor(host), port), Path: "/"}
}

// URL returns the status page's URL, without the token. It ends in a slash.
func (s *Server) URL() string { return s.url.String() }

// Address returns the address that is bound, with its real port.
func (s *Server) Address() string { return s.listener.Addr().String() }

// Serve blocks until ctx ends, which also ends the requests that are waiting. A run that
// a request has started is left open, as the Service leaves its own.
func (s *Server) Serve(ctx context.Context) error {
	defer s.withdrawURL()
	defer s.tasks.wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.tasks.serving = ctx
	server := &http.Server{
		Handler:           s.handler(),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext:       withConnection,
		ConnState:         s.connections.track,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       20 * time.Second,
		WriteTimeout:      longestWait + writeTime,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    32 << 10,
		// Anyone can cause these, so they must not fill the service's log.
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	listener := s.listener
	if s.certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.current() },
		})
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	select {
	case err := <-ended:
		return errors.Join(fmt.Errorf("listen on %s: %w", s.Address(), err), server.Close())
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		server.Close()
	}
	<-ended
	return nil
}
