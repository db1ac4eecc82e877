package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/spf13/pflag"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/api"
	"github.com/muster/muster/inventory"
)

func addListenerFlags(flags *pflag.FlagSet, options *api.Options) {
	flags.StringVar(&options.Address, "listen", "127.0.0.1:7420", "`address` of the status page, the API and the metrics")
	flags.StringVar(&options.CertificateFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	flags.StringVar(&options.KeyFile, "tls-key", "", "PEM `file` with the certificate's key")
	flags.BoolVar(&options.InsecureHTTP, "insecure-http", false, "allow plain HTTP on an address that is not loopback")
	flags.StringVar(&options.URL, "url", "", "the page's `URL` in links, when it is reached through a proxy or by a name")
	flags.StringSliceVar(&options.AllowedHosts, "allow-host", nil, "also answer requests for this host `name`; may repeat")
	flags.BoolVar(&options.AllowExec, "allow-exec", false, "let an operator's token run any command on the hosts: exec, and variables for run")
}

// listen serves the page and the API until stop is called. If the listener
// fails before that, it calls fail.
func (s *server) listen(options api.Options, fail func()) (stop func() error, err error) {
	options.StateDir = s.app.stateDir(s.service.Reconcilers()[0].Pipeline())
	options.Metrics = s.metrics
	options.Log = s.log
	listener, err := api.Listen(s.service, options)
	if is[*api.OptionError](err) {
		return nil, usageError{err}
	}
	if err != nil {
		return nil, err
	}
	s.app.notifications.LinkTo(listener.URL())
	s.log.Info("listening; `muster status` prints a link to sign in", "address", listener.Address(), "url", listener.URL())

	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		ended <- listener.Serve(ctx)
		fail()
	}()
	return func() error {
		cancel()
		return <-ended
	}, nil
}

// signInText ends the output of status while a daemon serves any of the pipelines.
func (a *app) signInText(reconcilers []*agent.Reconciler, statuses []*agent.Status) string {
	if !slices.ContainsFunc(statuses, func(status *agent.Status) bool { return status.Served }) {
		return ""
	}
	link, err := api.SignInLink(a.stateDir(reconcilers[0].Pipeline()))
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			a.warn(fmt.Sprintf("there is no link to the status page: %v", err))
		}
		return ""
	}
	return "\nStatus page: " + inventory.Printable(link) + "\n"
}
