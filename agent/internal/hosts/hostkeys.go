package hosts

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
)

// parallelVerifications bounds the key exchanges that are under way at once.
const parallelVerifications = 64

// verifyHostKeys pins keys before a playbook, since Ansible trusts no others. A
// host that does not answer is returned with the reason, and fails when a play
// comes to it. A key that cannot be trusted stops the step.
//
// Hosts outside the limit need pins too, because plays delegate to them, but they
// are not waited for. Removed hosts are not dialled: the address may be another's.
func (r *playbookRun) verifyHostKeys(ctx context.Context) (unreachable map[string]error, err error) {
	s := r.site
	limit, excluded, removed := nameSet(r.task.Limit), nameSet(r.task.Exclude), map[string]bool{}
	if group := r.fleet.Group(inventory.Removed); group != nil {
		removed = nameSet(group.Hosts)
	}
	if s.via != nil {
		if err := s.pool.Bastion().Connect(ctx); err != nil {
			return nil, err
		}
	}
	unreachable = map[string]error{}
	var mutex sync.Mutex
	start := time.Now()
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(parallelVerifications)
	for _, host := range r.fleet.Hosts {
		needed := r.task.Limit == nil || limit[host.Name]
		target, err := s.target(host)
		untouchable := host.Skip || excluded[host.Name] || removed[host.Name]
		if err != nil || untouchable || s.isBastion(host) || !needed && s.isPinned(target) {
			continue
		}
		work.Go(func() error {
			var wait time.Duration
			if needed {
				wait = max(s.patience(target)-time.Since(start), 0)
			}
			err := s.verifyHostKey(ssh.WithWait(ctx, wait), target)
			if needed {
				s.noteAbsence(target, err)
			}
			if err == nil || needed && !errors.Is(err, provision.ErrLinkLost) {
				return err
			}
			mutex.Lock()
			defer mutex.Unlock()
			unreachable[host.Name] = err
			return nil
		})
	}
	return unreachable, work.Wait()
}

// Verify tries each host once, the bastion first, and pins the keys that are
// new. It reports only keys that cannot be trusted: a host that is down fails
// later, in the step that needs it.
func (s *Site) Verify(ctx context.Context, hosts []*inventory.Host) error {
	ctx = brief(ctx)
	if s.via != nil {
		if err := s.pool.Bastion().Connect(ctx); err != nil {
			return keyProblem(err)
		}
	}
	problems := make([]error, len(hosts))
	var work errgroup.Group
	work.SetLimit(parallelVerifications)
	for i, host := range hosts {
		if target, err := s.target(host); err == nil && !host.Skip && !s.isBastion(host) {
			work.Go(func() error {
				problems[i] = keyProblem(s.verifyHostKey(ctx, target))
				return nil
			})
		}
	}
	return errors.Join(work.Wait(), errors.Join(problems...))
}

func keyProblem(err error) error {
	if errors.Is(err, ssh.ErrHostKey) {
		return err
	}
	return nil
}

// verificationLife spares a playbook the key exchanges that its run has just made.
const verificationLife = 30 * time.Second

func (s *Site) verifyHostKey(ctx context.Context, target ssh.Target) error {
	if at, ok := s.verified.Load(target); ok && time.Since(at.(time.Time)) < verificationLife {
		return nil
	}
	err := s.executor(target).VerifyHostKey(ctx)
	if err == nil {
		s.verified.Store(target, time.Now())
	}
	return err
}

// TrustLatecomers gives a further try the keys of hosts that have come up since
// the last. Should that fail, the try fails on those hosts and says why.
func (r *playbookRun) TrustLatecomers(ctx context.Context) {
	unreachable, err := r.verifyHostKeys(ctx)
	if err == nil {
		r.unreachable = unreachable
		err = r.playbook.Trust(ctx, r.site.control, r.site.pins.KnownHosts())
	}
	if err == nil {
		r.playbook.FactOwners = r.factOwners()
		err = r.playbook.UpdateFactOwners(ctx, r.site.control)
	}
	if err != nil {
		r.site.log.Warn("host keys were not refreshed for the next try", "step", r.task.Step.Name, "error", err)
	}
}

func nameSet(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
