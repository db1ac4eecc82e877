package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/run"
	"github.com/muster/muster/inventory"
)

// ExecRequest is what `muster exec` is asked for.
type ExecRequest struct {
	Pattern   string
	Arguments []string
	// Parallel is zero for the default.
	Parallel int
}

// Answers are those of the hosts that were asked. Skipped names those that matched and were not.
type Answers struct {
	Hosts   []run.Answer
	Skipped []string
}

// Exec runs a program on some hosts. It needs no lock, so it works during a run, a
// pause and a hold. The decision is Fail if the program fails on any.
func (e *Engine) Exec(ctx context.Context, request ExecRequest) (Answers, Result, error) {
	if len(request.Arguments) == 0 || request.Pattern == "" || strings.ContainsRune(strings.Join(request.Arguments, ""), 0) {
		return Answers{}, Result{}, invalid("exec needs a pattern, and a command that holds no zero byte")
	}
	eval, err := e.evaluateWithPins(ctx)
	if err != nil {
		return Answers{}, Result{}, err
	}
	inv := eval.runInventory(eval.desired, eval.plan.Drained).Desired
	chosen, skipped, err := e.hostsInService(request.Pattern, inv)
	if err != nil {
		return Answers{}, Result{}, err
	}
	session, err := e.connector.open(eval.built, inv, eval.checkouts)
	if err != nil {
		return Answers{}, Result{}, err
	}
	defer session.close()
	e.warnOfGuesses(session)
	stored, err := e.Journal.Results()
	if err != nil {
		return Answers{}, Result{}, err
	}
	command := run.Command{
		Pipeline: e.pipeline, Journal: e.Journal, Secrets: eval.secrets(inv, session.access, stored), On: session.hosts.Exec,
		Hosts: chosen, Arguments: request.Arguments, Parallel: request.Parallel, By: ActorOf(ctx).Name,
	}
	if err := e.audit(ctx, journal.Entry{Action: "exec", Subject: request.Pattern + " -- " + command.Line()}); err != nil {
		return Answers{}, Result{}, err
	}
	e.shareAudit(ctx, session)
	ended, answers, err := run.Exec(ctx, command)
	if ended == nil {
		return Answers{}, Result{}, err
	}
	result := Result{Runs: []*plan.Run{ended}}
	if ended.Result != plan.Passed {
		result.Decision = gate.FailedIn(ended)
	}
	return Answers{Hosts: answers, Skipped: skipped}, result, err
}

// evaluateWithPins first takes the bastion's journal if there is none here, since the
// hosts' keys would otherwise be trusted anew.
func (e *Engine) evaluateWithPins(ctx context.Context) (*evaluation, error) {
	if err := e.restoreIfEmpty(ctx); err != nil {
		return nil, err
	}
	return e.evaluateNow(ctx)
}

func (e *Engine) hostsInService(pattern string, inv *inventory.Inventory) (chosen []*inventory.Host, skipped []string, err error) {
	names, err := selectHosts(pattern, inv)
	if err != nil {
		return nil, nil, err
	}
	if slices.Contains(names, plan.Localhost) && inv.Host(plan.Localhost) == nil {
		return nil, nil, invalid("exec reaches only the hosts of the inventory, and localhost is none")
	}
	for _, host := range hostsAmong(inv.Hosts, plan.SetOf(names)) {
		if host.Skip {
			skipped = append(skipped, host.Name)
		} else {
			chosen = append(chosen, host)
		}
	}
	leftOut := fmt.Sprintf("left out as drained, stopped or skipped: %s; `muster ssh` still reaches such a host", plan.Summarise(skipped))
	if len(chosen) == 0 {
		return nil, nil, conflict(leftOut)
	}
	if len(skipped) > 0 {
		e.observe.Warn(leftOut)
	}
	return chosen, skipped, nil
}

// Workbench sets up this machine's ansible and ssh for the pipeline's hosts. The
// project's folder is dir if that has an ansible.cfg, and else that of the first playbook.
func (e *Engine) Workbench(ctx context.Context, dir string) (*hosts.Workbench, error) {
	eval, err := e.evaluateWithPins(ctx)
	if err != nil {
		return nil, err
	}
	here := *e.pipeline
	if here.Bastion == config.OnBastion {
		here.Bastion = config.ThroughBastion
	}
	connector := *e.connector
	connector.options.Pipeline = &here
	session, err := connector.open(eval.built, eval.built.Inventory, eval.checkouts)
	if err != nil {
		return nil, err
	}
	defer session.close()
	e.warnOfGuesses(session)
	return session.hosts.Workbench(ctx, eval.built.Inventory, e.pipeline.ProjectDir(dir, eval.scope))
}
