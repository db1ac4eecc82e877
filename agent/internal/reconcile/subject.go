package reconcile

import (
	"reflect"
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/health"
	"github.com/muster/muster/agent/internal/plan"
)

// Subjects gives the daemon's checks what to aim at: the hosts that are applied.
// It is not safe for concurrent use.
type Subjects struct {
	engine *Engine
	// current was made from the other fields.
	current *health.Subject
	eval    *evaluation
	record  *plan.Record
	hosts   *plan.Desired
	session *session
	access  *config.Access
}

// Subjects connects to nothing.
func (e *Engine) Subjects() *Subjects { return &Subjects{engine: e} }

// Current gives the same subject again while nothing has changed, and nil when
// there is nothing to check.
func (s *Subjects) Current() (*health.Subject, error) {
	engine := s.engine
	if !slices.ContainsFunc(engine.pipeline.Stages, func(stage *config.Stage) bool { return stage.IsCheck }) {
		return nil, nil
	}
	eval := engine.latest.Load()
	record, err := engine.Journal.Record()
	if err != nil || eval == nil || record.Time.IsZero() || len(record.Members) == 0 {
		s.current = nil
		return nil, err
	}
	// A held state is in doubt, so the checks stay on the hosts that they had.
	held := len(eval.plan.Guards) > 0
	if s.current != nil && s.record == record && (held || s.eval.state == eval.state) {
		return s.current, nil
	}
	hosts := eval.desired
	if held {
		hosts = &plan.Desired{Inventory: record.Inventory()}
	}
	s.current, err = s.aimAt(eval, record, hosts)
	s.eval = eval
	s.record = record
	return s.current, err
}

func (s *Subjects) aimAt(eval *evaluation, record *plan.Record, hosts *plan.Desired) (*health.Subject, error) {
	inv := eval.runInventory(hosts, nil)
	known := record.Counterparts(hosts)
	for _, host := range inv.Desired.Hosts {
		member := known[host.Name]
		host.Skip = host.Skip || member == nil || !member.Applied || member.Pending != nil || member.Host.Drained
	}
	stored, err := s.engine.Journal.Results()
	if err != nil {
		return nil, err
	}
	access, err := s.engine.connector.access(eval.built, inv.Desired, eval.checkouts)
	if err != nil {
		return nil, err
	}
	routing, err := s.engine.pipeline.Routing(eval.built)
	if err != nil {
		return nil, err
	}
	subject := &health.Subject{
		View:    inv.View(plan.Work{}, nil, stored.ForScope(inv.Desired)),
		Secrets: &eval.secrets(inv.Desired, access, stored).All,
	}

	// Connections are kept unless one of them leads to a machine that is gone.
	kept := s.current != nil && reflect.DeepEqual(s.access, access) && len(plan.Leaving(s.hosts, hosts)) == 0
	if kept {
		kept = s.session.hosts.Follow(routing, inv.Desired)
	}
	if kept {
		subject.Link = s.current.Link
	} else {
		s.session, err = s.engine.connector.openWith(s.engine.pipeline, access, routing, inv.Desired)
		if err != nil {
			return nil, err
		}
		subject.Link = &health.Link{Hosts: s.session.hosts, Close: s.session.close}
	}
	s.access = access
	s.hosts = hosts
	return subject, nil
}
