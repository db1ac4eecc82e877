// Package health tries checks and keeps their verdicts. A run's gates, `muster
// check` and the daemon all probe through one Prober.
package health

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/check"
)

// A gate asks again soon at first, since most services come up at once.
const (
	firstPause   = 200 * time.Millisecond
	longestPause = 3 * time.Second
)

// Hosts are what probes run on.
type Hosts interface {
	// Probe tries once: from the host, else from the controller, or with localhost
	// from where muster runs. A failure that waiting cannot mend is a
	// *backoff.PermanentError. It is called from many goroutines.
	Probe(ctx context.Context, probe check.Probe, host *inventory.Host, localhost bool) error
}

// Prober tries one check. It is safe for concurrent use.
type Prober struct {
	hosts   Hosts
	check   *config.Stage
	view    *targets.View
	secrets *secret.Masker
	turns   *semaphore.Weighted
}

// NewProber gives a Prober that probes at most parallel targets at once. It adds
// the check's secrets to the Masker, with which the caller must hide its errors.
func NewProber(hosts Hosts, check *config.Stage, view *targets.View, secrets *secret.Masker, parallel int) *Prober {
	return &Prober{hosts: hosts, check: check, view: view, secrets: secrets, turns: semaphore.NewWeighted(int64(parallel))}
}

// Once tries each of the check's probes once, from one target.
func (p *Prober) Once(ctx context.Context, target string) error {
	if err := p.turns.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer p.turns.Release(1)
	host := p.view.Host(target)
	probes, err := p.check.Probes(p.view.Scope, host)
	if err != nil {
		return backoff.Permanent(err)
	}
	for _, probe := range probes {
		if script, isScript := probe.(check.Script); isScript {
			script.Step.Hide = func(text string) string {
				p.learnSecrets(host)
				return p.secrets.Hide(text)
			}
			probe = script
		}
		if err := p.hosts.Probe(ctx, probe, host, p.view.IsLocalhost(target)); err != nil {
			p.learnSecrets(host)
			return err
		}
	}
	return nil
}

// learnSecrets is called only after a failure, since a probe that passes says nothing.
func (p *Prober) learnSecrets(host *inventory.Host) {
	p.secrets.Add(p.check.Secrets(p.view.Scope, host))
}

// Patience says how Await goes on after a failure.
type Patience struct {
	Deadline time.Time
	// Report is told each new reason for failing.
	Report func(reason string)
	// GiveUp is asked before each further try. Its error ends the wait.
	GiveUp func() error
}

// Await repeats the check until it has passed often enough in a row. A try that
// is under way at the deadline may finish, so the error is always the probe's.
func (p *Prober) Await(ctx context.Context, target string, patience Patience) error {
	pauses := wait.Doubling(firstPause, min(longestPause, max(p.check.Period, firstPause)))
	reported := ""
	passes := 0
	for {
		err := p.Once(ctx, target)
		passes++
		if err != nil {
			passes = 0
		}
		_, permanent := errors.AsType[*backoff.PermanentError](err)
		switch {
		case permanent, err == nil && passes >= p.check.SuccessThreshold:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && !time.Now().Before(patience.Deadline):
			return fmt.Errorf("%w (tried for %s)", err, p.check.Timeout)
		case err != nil && err.Error() != reported:
			reported = err.Error()
			patience.Report(reported)
		}
		pause := min(pauses.NextBackOff(), max(time.Until(patience.Deadline), firstPause))
		if err := wait.Sleep(ctx, pause); err != nil {
			return err
		}
		if err := patience.GiveUp(); err != nil {
			return err
		}
	}
}
