package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/api"
	"github.com/muster/muster/agent/notify"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory/source"
)

type serveOptions struct {
	listener            api.Options
	logFormat, logLevel string
}

func newServeCommand(a *app) *cobra.Command {
	var options serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Watch the state, and keep the machines configured and checked",
		Long: `Runs every pipeline and workspace of the configuration, each on its own: waits
for an apply to finish, runs the steps that it calls for, and repeats the checks.

SIGHUP loads the configuration again, and keeps the old one if the new one has a
mistake. SIGTERM and Ctrl-C end the service but not its running steps, which it
picks up when it starts again.`,
		Example: `  muster serve -c /etc/muster
  muster serve --log-format json --listen 127.0.0.1:8080`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.refuseRoot(cmd); err != nil {
				return err
			}
			return runServe(cmd.Context(), a, options)
		},
	}
	flags := cmd.Flags()
	addListenerFlags(flags, &options.listener)
	flags.StringVar(&options.logFormat, "log-format", "text", "`format` of the log: text (key=value) or json")
	flags.StringVar(&options.logLevel, "log-level", "info", "least `level` to log: debug, info, warn or error")
	return cmd
}

// server is the process around agent.Service: signals, reloads and systemd.
type server struct {
	app        *app
	log        *slog.Logger
	supervisor *supervisor
	service    *agent.Service
	metrics    *api.Metrics
	// files is one inotify instance for all pipelines.
	files source.Notifier
}

func runServe(ctx context.Context, a *app, options serveOptions) error {
	collectBriskly()
	// SIGHUP is caught before anything else, since it would otherwise end the process.
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	defer signal.Stop(reloads)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	log, err := newServiceLog(a.stderr, options.logFormat, options.logLevel)
	if err != nil {
		return err
	}
	s := &server{app: a, log: log, supervisor: findSupervisor(log), metrics: api.NewMetrics(version())}
	process := a.describeProcess()
	a.notifications = notify.New(s.notified)
	reconcilers, err := s.load()
	if err != nil {
		return err
	}
	s.service = agent.NewService(reconcilers)
	stopListening, err := s.listen(options.listener, stop)
	if err != nil {
		return err
	}
	stopLending := s.lend(process)
	defer stopLending()
	err = s.run(ctx, reloads)
	return cmp.Or(err, stopListening())
}

func (s *server) load() ([]*agent.Reconciler, error) {
	if slices.Contains(s.app.sources(nil), "-") {
		return nil, usagef("serve cannot watch standard input; unset MUSTER_SOURCE, or point it at a file, a directory or a URL")
	}
	targets, err := s.app.targetsToRead()
	if err != nil {
		return nil, err
	}
	// On a reload, a configuration that has gone missing must not be taken for an empty one.
	if targets[0].pipeline.Path == "" && s.service != nil && s.service.Reconcilers()[0].Pipeline().Path != "" {
		return nil, errNoConfig()
	}
	for i, t := range targets {
		if i > 0 && t.pipeline == targets[i-1].pipeline {
			continue
		}
		for _, warning := range t.pipeline.Warnings() {
			s.log.Warn("doubtful configuration", "pipeline", t.pipeline.Name, "problem", warning)
		}
	}
	logEvent := logEvents(s.log)
	observe := func(event agent.Event) {
		s.metrics.Observe(event)
		logEvent(event)
	}
	return s.app.open(targets, stdinIsNoState, agent.Options{Log: s.log, Observe: observe, Notifier: &s.files})
}

// run serves, reloads and answers the watchdog until the service has ended.
func (s *server) run(ctx context.Context, reloads <-chan os.Signal) error {
	ended := make(chan error, 1)
	go func() { ended <- s.service.Run(ctx) }()
	select {
	case <-s.service.Ready():
	case err := <-ended:
		return err
	}
	s.log.Info("ready", "version", version(), "pipelines", len(s.service.Reconcilers()))
	s.supervisor.notify(daemon.SdNotifyReady, s.serving())

	var heartbeats <-chan time.Time
	if s.supervisor.watchdog > 0 {
		ticker := time.NewTicker(s.supervisor.watchdog / 3)
		defer ticker.Stop()
		heartbeats = ticker.C
	}
	for {
		select {
		case <-heartbeats:
			if s.service.Alive() {
				s.supervisor.notify(daemon.SdNotifyWatchdog)
			}
		case <-reloads:
			s.reload()
		case <-ctx.Done():
			s.log.Info("stopping; running steps go on, and are picked up at the next start")
			s.supervisor.notify(daemon.SdNotifyStopping)
			return <-ended
		case err := <-ended:
			if ctx.Err() == nil {
				return err
			}
			// The service ended because of a signal. The case above logs that and returns.
			ended <- err
		}
	}
}

func (s *server) reload() {
	s.supervisor.notify(daemon.SdNotifyReloading, daemon.SdNotifyMonotonicUsec())
	reconcilers, err := s.load()
	if err != nil {
		s.log.Error("reload failed; keeping the old configuration", "error", err)
		s.supervisor.notify(daemon.SdNotifyReady, "STATUS=Reload failed, so the old configuration is in use: "+err.Error())
		return
	}
	s.service.Reload(reconcilers)
	s.log.Info("reloaded", "pipelines", len(reconcilers))
	s.supervisor.notify(daemon.SdNotifyReady, s.serving())
}

func (s *server) serving() string {
	return fmt.Sprintf("STATUS=Serving %s", prose.Count(len(s.service.Reconcilers()), "pipeline"))
}
