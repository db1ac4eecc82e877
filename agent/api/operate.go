package api

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/muster/muster/agent"
)

func diff(r *http.Request, reconciler *agent.Reconciler) (int, any, error) {
	var request struct {
		Steps choice `json:"steps"`
		Limit limit  `json:"limit"`
	}
	if err := decodeOnlyBody(r, &request, `{"steps": ["configure"], "limit": "web-1"}`); err != nil {
		return 0, nil, err
	}
	if err := refuseDuringRun(reconciler); err != nil {
		return 0, nil, err
	}
	found, err := reconciler.Diff(r.Context(), agent.DiffOptions{Steps: request.Steps, Limit: string(request.Limit)})
	return http.StatusOK, found, err
}

// refuseDuringRun spares a client the wait for a run's end, which may be hours away.
func refuseDuringRun(reconciler *agent.Reconciler) error {
	status, err := reconciler.Status()
	if err == nil && status.LastRun != nil && status.LastRun.Result == agent.ResultRunning {
		return refusalf(http.StatusConflict, "run %s is under way; ask again once it has ended", status.LastRun.ID)
	}
	return err
}

func (s *Server) runStep(r *http.Request, reconciler *agent.Reconciler) (int, any, error) {
	var request struct {
		Step   string            `json:"step"`
		Limit  limit             `json:"limit"`
		Tags   choice            `json:"tags"`
		Vars   map[string]string `json:"vars"`
		Reason reason            `json:"reason"`
	}
	const example = `{"step": "restart", "limit": "web-1"}`
	if err := decodeOnlyBody(r, &request, example); err != nil {
		return 0, nil, err
	}
	if request.Step == "" {
		return 0, nil, refusalf(http.StatusBadRequest, "name the step, as in %s", example)
	}
	// A variable such as ansible_ssh_common_args or BASH_ENV is as good as a command.
	if len(request.Vars) > 0 && !s.options.AllowExec {
		return 0, nil, refusalf(http.StatusForbidden, "variables can make a step run any command, so they need `muster serve --allow-exec`")
	}
	if err := refuseDuringRun(reconciler); err != nil {
		return 0, nil, err
	}
	options := agent.RunOptions{Step: request.Step, Limit: string(request.Limit), Tags: request.Tags, Vars: request.Vars}
	run, err := s.startRun(actingAs(r, request.Reason), reconciler, options)
	return http.StatusAccepted, run, err
}

// startRun returns once the journal has the run, or it is certain that there is none. Until
// then the end of asking withdraws the request. After that the run belongs to the service.
func (s *Server) startRun(asking context.Context, reconciler *agent.Reconciler, options agent.RunOptions) (*agent.Run, error) {
	done, err := s.tasks.begin()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(agent.WithActor(s.tasks.serving, agent.ActorOf(asking)))
	detach := context.AfterFunc(asking, stop)
	type start struct {
		run *agent.Run
		err error
	}
	// The first entry is the answer. The second comes when a run that did start has ended.
	starts := make(chan start, 2)
	go func() {
		defer done()
		defer stop()
		run, err := s.carryOut(ctx, reconciler, options, func(run *agent.Run) {
			detach()
			starts <- start{run, nil}
		})
		starts <- start{run, err}
	}()
	first := <-starts
	return first.run, first.err
}

// carryOut keeps a fault in muster from ending the other pipelines, as their own loops do.
func (s *Server) carryOut(ctx context.Context, reconciler *agent.Reconciler, options agent.RunOptions, started func(*agent.Run)) (run *agent.Run, err error) {
	log := s.log.With("pipeline", reconciler.Name(), "workspace", reconciler.Workspace(), "step", options.Step)
	defer func() {
		if fault := recover(); fault != nil {
			log.Error("a fault in muster", "fault", fault, "stack", string(debug.Stack()))
			err = fmt.Errorf("a fault in muster: %v", fault)
		}
	}()
	hasStarted := false
	outcome, err := reconciler.RunStepAnnounced(ctx, options, func(run *agent.Run) {
		hasStarted = true
		started(run)
	})
	if hasStarted && len(outcome.Runs) == 0 && ctx.Err() == nil {
		log.Error("cannot follow the run", "error", err)
	}
	if err != nil {
		return nil, err
	}
	// Without a start, the same request had been left open by another muster, and is now finished.
	return outcome.Runs[len(outcome.Runs)-1], nil
}

// execution has the verdict, since the status 200 says only that the command was tried.
type execution struct {
	*agent.Execution
	Passed bool   `json:"passed"`
	Error  string `json:"error,omitempty"`
}

func (s *Server) exec(r *http.Request, reconciler *agent.Reconciler) (int, any, error) {
	if !s.options.AllowExec {
		return 0, nil, refusalf(http.StatusForbidden, "exec runs any command on the hosts, so it needs `muster serve --allow-exec`")
	}
	var request struct {
		Pattern  string   `json:"pattern"`
		Command  []string `json:"command"`
		Parallel *int     `json:"parallel"`
		Reason   reason   `json:"reason"`
	}
	const example = `{"pattern": "nodes", "command": ["uname", "-r"]}`
	if err := decodeOnlyBody(r, &request, example); err != nil {
		return 0, nil, err
	}
	if isBlank(request.Pattern) || len(request.Command) == 0 || request.Command[0] == "" {
		return 0, nil, refusalf(http.StatusBadRequest, "name the hosts and the command, as in %s", example)
	}
	options := agent.ExecOptions{Pattern: request.Pattern, Arguments: request.Command}
	if request.Parallel != nil {
		if *request.Parallel < 1 {
			return 0, nil, refusalf(http.StatusBadRequest, "parallel must be at least 1")
		}
		options.Parallel = *request.Parallel
	}
	answers, err := reconciler.Exec(actingAs(r, request.Reason), options)
	if answers == nil {
		return 0, nil, err
	}
	answer := execution{Execution: answers, Passed: err == nil}
	if err != nil {
		answer.Error = err.Error()
	}
	return http.StatusOK, answer, nil
}
