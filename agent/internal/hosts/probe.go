package hosts

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"path"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/check"
)

// cleanupGrace bounds what is still done once the context has ended.
const cleanupGrace = 30 * time.Second

// Probe tries a probe once: from the host, else from where Ansible runs, or with
// localhost from where muster runs. It does not wait for an sshd to come up. A
// changed host key, or a host with no route, gives a *backoff.PermanentError.
func (s *Session) Probe(ctx context.Context, probe check.Probe, host *inventory.Host, localhost bool) error {
	err := s.probe(brief(ctx), probe, host, localhost)
	if _, noRoute := errors.AsType[*route.Error](err); noRoute || len(ChangedKeys(err)) > 0 {
		return backoff.Permanent(err)
	}
	return err
}

func (s *Session) probe(ctx context.Context, probe check.Probe, host *inventory.Host, localhost bool) error {
	if host != nil {
		if handled, err := s.probeFromOutside(ctx, probe, host); handled {
			return err
		}
	}
	at, _, err := s.locate(host, localhost)
	if err != nil {
		return err
	}
	from := check.From{Executor: at.Executor, Logins: &s.logins}
	from.Kubeconfig = func(ctx context.Context) (check.Kubeconfig, error) { return s.probeKubeconfig(ctx, at) }
	switch probe.(type) {
	case check.Kubernetes, check.Flux:
		// In jump mode too, a private cluster is reached only from the bastion.
		if host == nil && !localhost && s.access.Bastion != nil {
			gate, err := s.anyGate(ctx)
			if gate == nil {
				return cmp.Or(err, errors.New("the bastion is not in the state"))
			}
			from.Executor = gate
		}
	case check.Script:
		// Checks go on between runs and beside them, so each try has its own file.
		var scratch string
		from.Env, err = s.environment(ctx, at, host, nil, func(ctx context.Context, at *location, name string, content []byte) (_ string, err error) {
			scratch, err = at.absolute(ctx, path.Join(at.dir, runDir+"-"+name+"-"+rand.Text()))
			if err != nil {
				return "", err
			}
			return scratch, at.Put(ctx, scratch, bytes.NewReader(content), 0o600)
		})
		if scratch != "" {
			defer s.removeScratch(ctx, at, scratch)
		}
		if err != nil {
			return err
		}
	}
	return probe.Probe(ctx, from)
}

func (s *Session) removeScratch(ctx context.Context, at *location, file string) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cleanupGrace)
	defer stop()
	if err := remove(ctx, at, file); err != nil {
		s.log.Warn("a check's kubeconfig was left behind", "machine", at.name, "file", file, "error", err)
	}
}
