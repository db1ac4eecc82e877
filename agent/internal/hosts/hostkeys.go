package hosts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/workgroup"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
)

// parallelVerifications bounds the key exchanges that are under way at once.
const parallelVerifications = 64

// needsOf reports whether a playbook is to configure the host.
func needsOf(task steps.Task) func(*inventory.Host) bool {
	limit := plan.SetOf(task.Limit)
	excluded := plan.SetOf(task.Exclude)
	return func(host *inventory.Host) bool {
		return (task.Limit == nil || limit[host.Name]) && !excluded[host.Name] && !host.Skip
	}
}

// verifyHostKeys pins keys before a playbook, since Ansible trusts no others. A
// host that does not answer is returned with the reason, and fails when a play
// comes to it. A key that cannot be trusted stops the step.
//
// Hosts outside the limit need pins too, because plays delegate to them, but they
// are not waited for. Removed hosts are not dialled: the address may be another's.
func (r *playbookRun) verifyHostKeys(ctx context.Context) (unreachable map[string]error, err error) {
	s := r.session.outside()
	needs := needsOf(r.task)
	untouchable := plan.SetOf(r.task.Exclude)
	if group := r.routedInventory.Group(inventory.Removed); group != nil {
		untouchable = plan.SetOf(slices.Concat(r.task.Exclude, group.Hosts))
	}
	unreachable = map[string]error{}
	machines := map[*inventory.Host]*ssh.Executor{}
	var needed []*ssh.Executor
	for _, host := range r.routedInventory.Hosts {
		machine, err := s.executor(r.routedInventory, host)
		problem, noRoute := errors.AsType[*route.Error](err)
		switch {
		case noRoute && problem.Ambiguous && needs(host):
			return nil, err
		case noRoute:
			unreachable[host.Name] = err
		case err != nil, host.Skip, untouchable[host.Name]:
		case needs(host):
			machines[host] = machine
			needed = append(needed, machine)
		case !s.isPinned(machine):
			machines[host] = machine
		}
	}

	jumps := s.connectJumps(ctx, needed)
	if err := jumps.stopsAll(needed); err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	start := time.Now()
	work, ctx := workgroup.WithContext(ctx)
	work.SetLimit(parallelVerifications)
	for host, machine := range machines {
		work.Go(func() error {
			var wait time.Duration
			if needs(host) {
				wait = max(s.patience(machine)-time.Since(start), 0).Round(100 * time.Millisecond)
			}
			err := jumps.failure(machine)
			switch {
			case err != nil:
			case r.task.IsSlice && !needs(host):
				err = s.glanceAt(ctx, machine)
			default:
				err = s.verifyHostKey(waiting(ctx, wait), machine)
			}
			if needs(host) {
				s.noteAbsence(machine, err)
			}
			if err == nil || needs(host) && !errors.Is(err, provision.ErrLinkLost) {
				return err
			}
			mutex.Lock()
			defer mutex.Unlock()
			unreachable[host.Name] = err
			return nil
		})
	}
	r.answering = map[*ssh.Executor]bool{}
	for _, jump := range jumps {
		r.answering[jump.answered] = true
		// Ansible can turn to an equal only if that has a pin.
		for _, equal := range jump.equals {
			if jump.err == nil && !s.isPinned(equal) {
				work.Go(func() error { return keyProblem(s.verifyHostKey(brief(ctx), equal)) })
			}
		}
	}
	return unreachable, work.Wait()
}

// jumps says how the login went to each set of equal jump hosts.
type jumps map[string]*jump

type jump struct {
	equals   []*ssh.Executor
	answered *ssh.Executor
	err      error
}

func jumpKey(machine *ssh.Executor) string {
	key := ""
	for _, equal := range machine.Route().Via {
		key += fmt.Sprintf("%p ", equal)
	}
	return key
}

// connectJumps logs in to the machines' jump hosts, so that one which is down is
// waited for once and not by each machine behind it.
func (s *Session) connectJumps(ctx context.Context, machines []*ssh.Executor) jumps {
	found := jumps{}
	var connecting conc.WaitGroup
	for _, machine := range machines {
		key := jumpKey(machine)
		if key == "" || found[key] != nil {
			continue
		}
		j := &jump{equals: machine.Route().Via}
		found[key] = j
		connecting.Go(func() { j.answered, j.err = ssh.FirstToAnswer(ctx, j.equals...) })
	}
	connecting.Wait()
	return found
}

// failure is why the machine's jump hosts could not be reached, or nil.
func (j jumps) failure(machine *ssh.Executor) error {
	if tried := j[jumpKey(machine)]; tried != nil {
		return tried.err
	}
	return nil
}

// stopsAll is a failure of the jump hosts that leaves no machine but themselves.
func (j jumps) stopsAll(machines []*ssh.Executor) error {
	isDown := map[*ssh.Executor]bool{}
	for _, tried := range j {
		for _, equal := range tried.equals {
			isDown[equal] = isDown[equal] || tried.err != nil
		}
	}
	var failure error
	for _, machine := range machines {
		if err := j.failure(machine); err != nil {
			failure = err
		} else if !isDown[machine] {
			return nil
		}
	}
	return failure
}

// Verify tries each host once, the jump hosts first, and pins the keys that are
// new. It reports only keys that cannot be trusted and, before it dials at all,
// routes that lead to two machines. A host that is down fails later, in the step
// that needs it.
func (s *Session) Verify(ctx context.Context, hosts []*inventory.Host) error {
	ctx = brief(ctx)
	current := s.routedInventory.Load()
	var machines []*ssh.Executor
	for _, host := range hosts {
		if host.Skip {
			continue
		}
		machine, err := s.executor(current, host)
		if problem, noRoute := errors.AsType[*route.Error](err); noRoute && problem.Ambiguous {
			return err
		}
		if err == nil {
			machines = append(machines, machine)
		}
	}

	jumps := s.connectJumps(ctx, machines)
	problems := make([]error, len(machines))
	told := map[*ssh.Executor]bool{}
	for _, tried := range jumps {
		if problem := keyProblem(tried.err); problem != nil {
			problems = append(problems, problem)
			told[tried.equals[0]] = true
		}
	}
	work := workgroup.New()
	work.SetLimit(parallelVerifications)
	for i, machine := range machines {
		if jumps.failure(machine) == nil && !told[machine] {
			work.Go(func() error {
				problems[i] = keyProblem(s.verifyHostKey(ctx, machine))
				return nil
			})
		}
	}
	return errors.Join(work.Wait(), errors.Join(problems...))
}

// Confirmation names the hosts that have not shown a key which was pinned before.
type Confirmation struct {
	// Silent hosts did not answer. Unpinned ones have no key to be compared with, and
	// were not dialled.
	Silent, Unpinned []string
}

// Confirm is Verify for hosts that must prove to be the machines that they were.
func (s *Session) Confirm(ctx context.Context, hosts []*inventory.Host) (Confirmation, error) {
	var found Confirmation
	var pinned []*inventory.Host
	machines := map[*inventory.Host]*ssh.Executor{}
	for _, host := range hosts {
		machine, err := s.executor(s.routedInventory.Load(), host)
		if err != nil || !s.isPinned(machine) {
			found.Unpinned = append(found.Unpinned, host.Name)
			continue
		}
		pinned = append(pinned, host)
		machines[host] = machine
	}
	if err := s.Verify(ctx, pinned); err != nil {
		return found, err
	}
	for _, host := range pinned {
		// This dials only a host that Verify did not reach.
		if s.verifyHostKey(brief(ctx), machines[host]) != nil {
			found.Silent = append(found.Silent, host.Name)
		}
	}
	return found, nil
}

func keyProblem(err error) error {
	if errors.Is(err, ssh.ErrHostKey) {
		return err
	}
	return nil
}

// verificationLife spares a playbook the key exchanges that its run has just made.
const verificationLife = 30 * time.Second

func (s *Session) verifyHostKey(ctx context.Context, machine *ssh.Executor) error {
	if at, ok := s.verified.Load(machine); ok && time.Since(at.(time.Time)) < verificationLife {
		return nil
	}
	err := machine.VerifyHostKey(ctx)
	if err == nil {
		s.verified.Store(machine, time.Now())
	}
	return err
}

// glance is the latest try of a host that some slice does not need.
type glance struct {
	sync.Mutex
	at  time.Time
	err error
}

// glanceAt lets the slices of a step share one try, since each would otherwise dial every host.
func (s *Session) glanceAt(ctx context.Context, machine *ssh.Executor) error {
	entry, _ := s.glances.LoadOrStore(machine, &glance{})
	latest := entry.(*glance)
	latest.Lock()
	defer latest.Unlock()
	if time.Since(latest.at) < verificationLife {
		return latest.err
	}
	err := s.verifyHostKey(brief(ctx), machine)
	if ctx.Err() == nil {
		latest.at = time.Now()
		latest.err = err
	}
	return err
}

// trustLatecomers gives a further try the keys of hosts that have come up since
// the last. Should that fail, the try fails on those hosts and says why.
func (r *playbookRun) trustLatecomers(ctx context.Context) error {
	unreachable, err := r.verifyHostKeys(ctx)
	if err == nil {
		r.unreachable = unreachable
		err = r.playbook.Trust(ctx, r.session.control, r.session.pins.KnownHosts())
	}
	if err == nil {
		r.playbook.FactOwners = r.factOwners()
		err = r.playbook.UpdateFactOwners(ctx, r.session.control)
	}
	return err
}
