package api

import (
	_ "embed"
	"fmt"
	"net/http"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/web"
	"github.com/muster/muster/internal/access"
)

//go:embed openapi.yaml
var description string

// openRoutes need no token. Signing in and the webhooks check credentials of their own.
func (s *Server) openRoutes() map[string]http.Handler {
	return map[string]http.Handler{
		"POST /{$}":                          endpoint(s.signIn),
		"GET /healthz":                       http.HandlerFunc(s.healthz),
		"GET /readyz":                        http.HandlerFunc(s.readyz),
		"GET /metrics":                       s.options.Metrics.handler(s.service),
		"POST /api/v1/hooks/{pipeline}/hcp":  endpoint(s.hcpHook),
		"POST /api/v1/hooks/{pipeline}/git":  endpoint(s.gitHook),
		"POST /api/v1/hooks/{pipeline}/poke": endpoint(s.pokeHook),
	}
}

func (s *Server) tokenRoutes() map[string]route {
	const pipeline = " /api/v1/pipelines/{pipeline}"
	page := web.Handler()
	return map[string]route{
		"GET /{$}":                                 {access.Viewer, page},
		"GET /static/":                             {access.Viewer, page},
		"GET /api/v1/openapi.yaml":                 {access.Viewer, http.HandlerFunc(serveDescription)},
		"GET /api/v1/me":                           {access.Viewer, endpoint(showCaller)},
		"POST /api/v1/sign-out":                    {access.Viewer, endpoint(s.signOut)},
		"GET /api/v1/audit":                        {access.Viewer, endpoint(s.listAudit)},
		"GET /api/v1/pipelines":                    {access.Viewer, endpoint(s.listPipelines)},
		"GET" + pipeline:                           {access.Viewer, s.forWorkspace(showPipeline)},
		"GET" + pipeline + "/hosts":                {access.Viewer, s.forWorkspace(listHosts)},
		"GET" + pipeline + "/hosts/{host}":         {access.Viewer, s.forWorkspace(showHost)},
		"GET" + pipeline + "/hosts/{host}/history": {access.Viewer, s.forWorkspace(showHistory)},
		"GET" + pipeline + "/runs":                 {access.Viewer, s.forWorkspace(listRuns)},
		"GET" + pipeline + "/runs/{run}":           {access.Viewer, s.forWorkspace(showRun)},
		"GET" + pipeline + "/runs/{run}/log":       {access.Viewer, s.forWorkspace(showLog)},
		"POST" + pipeline + "/approve":             {access.Approver, s.forWorkspace(s.logged("approve", approve))},
		"GET" + pipeline + "/inventory":            {access.Operator, s.forWorkspace(showInventory)},
		"POST" + pipeline + "/retry":               {access.Operator, s.forWorkspace(s.logged("retry", retry))},
		"POST" + pipeline + "/cancel":              {access.Operator, s.forWorkspace(s.logged("cancel", cancel))},
		"POST" + pipeline + "/pause":               {access.Operator, s.forWorkspace(s.logged("pause", pause))},
		"POST" + pipeline + "/resume":              {access.Operator, s.forWorkspace(s.logged("resume", resume))},
		"POST" + pipeline + "/diff":                {access.Operator, s.lengthy("diff", diff)},
		"POST" + pipeline + "/run":                 {access.Operator, s.lengthy("run", s.runStep)},
		"POST" + pipeline + "/exec":                {access.Operator, s.lengthy("exec", s.exec)},
		"POST" + pipeline + "/reconcile":           {access.Operator, endpoint(s.reconcile)},
	}
}

// handler makes a token the default: a path that is not listed as open needs
// one, even a path that does not exist.
func (s *Server) handler() http.Handler {
	closed := http.NewServeMux()
	for pattern, handler := range s.tokenRoutes() {
		closed.Handle(pattern, handler)
	}
	all := http.NewServeMux()
	for pattern, handler := range s.openRoutes() {
		all.Handle(pattern, handler)
	}
	all.Handle("/", s.requireToken(closed))
	return s.guard(all)
}

func serveDescription(w http.ResponseWriter, r *http.Request) {
	send(w, r, http.StatusOK, "application/yaml", []byte(description))
}

func (s *Server) healthz(w http.ResponseWriter, _ *http.Request) {
	if s.isReady() && (!s.service.Alive() || s.service.Stuck()) {
		http.Error(w, "stalled", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *Server) readyz(w http.ResponseWriter, _ *http.Request) {
	if !s.isReady() {
		http.Error(w, "starting", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *Server) isReady() bool {
	select {
	case <-s.service.Ready():
		return true
	default:
		return false
	}
}

// requested lists the workspaces of the path's pipeline, or the one that the query names.
func requested(r *http.Request, among []*agent.Reconciler) ([]*agent.Reconciler, error) {
	name := r.PathValue("pipeline")
	workspace := r.URL.Query().Get("workspace")
	var found []*agent.Reconciler
	known := false
	for _, reconciler := range among {
		if reconciler.Name() == name {
			known = true
			if workspace == "" || reconciler.Workspace() == workspace {
				found = append(found, reconciler)
			}
		}
	}
	switch {
	case !known:
		return nil, refusalf(http.StatusNotFound, "there is no pipeline %q; /api/v1/pipelines lists them", name)
	case len(found) == 0:
		return nil, refusalf(http.StatusNotFound, "%s has no workspace %q; /api/v1/pipelines lists them", name, workspace)
	}
	return found, nil
}

// pipelineEndpoint works on one workspace of one pipeline.
type pipelineEndpoint func(http.ResponseWriter, *http.Request, *agent.Reconciler) error

// forWorkspace finds the one workspace that a request is about.
func (s *Server) forWorkspace(next pipelineEndpoint) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		found, err := requested(r, s.visible(r))
		if err != nil {
			return err
		}
		if len(found) > 1 {
			return refusalf(http.StatusBadRequest, "%s has several workspaces (%s); choose one with ?workspace=",
				found[0].Name(), strings.Join(workspacesOf(found), ", "))
		}
		return next(w, r, found[0])
	}
}

func workspacesOf(reconcilers []*agent.Reconciler) []string {
	names := []string{}
	for _, reconciler := range reconcilers {
		names = append(names, reconciler.Workspace())
	}
	return names
}

// logged logs what was asked of a pipeline and granted, by whom and from where.
func (s *Server) logged(action string, next pipelineEndpoint) pipelineEndpoint {
	return func(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
		err := next(w, r, reconciler)
		if err == nil {
			s.logGrant(r, action, reconciler)
		}
		return err
	}
}

func (s *Server) logGrant(r *http.Request, action string, reconciler *agent.Reconciler) {
	s.log.Info("request granted", "pipeline", reconciler.Name(), "workspace", reconciler.Workspace(), "action", action,
		"token", callerOf(r).Name, "from", r.RemoteAddr)
}
