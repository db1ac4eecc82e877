package api

import (
	_ "embed"
	"fmt"
	"net/http"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/web"
)

//go:embed openapi.yaml
var description string

// openRoutes need no token. The webhooks check credentials of their own.
func (s *Server) openRoutes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /healthz":                       http.HandlerFunc(s.healthz),
		"GET /readyz":                        http.HandlerFunc(s.readyz),
		"GET /metrics":                       s.options.Metrics.handler(s.service),
		"POST /api/v1/hooks/{pipeline}/hcp":  endpoint(s.hcpHook),
		"POST /api/v1/hooks/{pipeline}/git":  endpoint(s.gitHook),
		"POST /api/v1/hooks/{pipeline}/poke": endpoint(s.pokeHook),
	}
}

func (s *Server) tokenRoutes() map[string]http.Handler {
	const pipeline = " /api/v1/pipelines/{pipeline}"
	return map[string]http.Handler{
		"GET /api/v1/openapi.yaml":                 http.HandlerFunc(serveDescription),
		"POST /api/v1/sign-out":                    http.HandlerFunc(s.signOut),
		"GET /api/v1/pipelines":                    endpoint(s.listPipelines),
		"GET" + pipeline:                           s.forWorkspace(showPipeline),
		"GET" + pipeline + "/hosts":                s.forWorkspace(listHosts),
		"GET" + pipeline + "/hosts/{host}/history": s.forWorkspace(showHistory),
		"GET" + pipeline + "/inventory":            s.forWorkspace(showInventory),
		"GET" + pipeline + "/runs":                 s.forWorkspace(listRuns),
		"GET" + pipeline + "/runs/{run}":           s.forWorkspace(showRun),
		"GET" + pipeline + "/runs/{run}/log":       s.forWorkspace(showLog),
		"POST" + pipeline + "/approve":             s.forWorkspace(s.audited("approve", approve)),
		"POST" + pipeline + "/retry":               s.forWorkspace(s.audited("retry", retry)),
		"POST" + pipeline + "/cancel":              s.forWorkspace(s.audited("cancel", cancel)),
		"POST" + pipeline + "/pause":               s.forWorkspace(s.audited("pause", pause)),
		"POST" + pipeline + "/resume":              s.forWorkspace(s.audited("resume", resume)),
		"POST" + pipeline + "/diff":                s.lengthy("diff", diff),
		"POST" + pipeline + "/run":                 s.lengthy("run", s.runStep),
		"POST" + pipeline + "/exec":                s.lengthy("exec", s.exec),
		"POST" + pipeline + "/reconcile":           endpoint(s.reconcile),
	}
}

// handler makes the token the default: a path that is not listed as open needs
// it, even one that does not exist.
func (s *Server) handler() http.Handler {
	closed := http.NewServeMux()
	for pattern, handler := range s.tokenRoutes() {
		closed.Handle(pattern, handler)
	}
	page := web.Handler()
	closed.Handle("GET /{$}", page)
	closed.Handle("GET /static/", page)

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
func (s *Server) requested(r *http.Request) ([]*agent.Reconciler, error) {
	name := r.PathValue("pipeline")
	workspace := r.URL.Query().Get("workspace")
	var found []*agent.Reconciler
	known := false
	for _, reconciler := range s.service.Reconcilers() {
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
		found, err := s.requested(r)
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

// audited logs what was asked of a pipeline and granted, and from where.
func (s *Server) audited(action string, next pipelineEndpoint) pipelineEndpoint {
	return func(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
		err := next(w, r, reconciler)
		if err == nil {
			s.audit(r, action, reconciler)
		}
		return err
	}
}

func (s *Server) audit(r *http.Request, action string, reconciler *agent.Reconciler) {
	s.log.Info("request granted", "pipeline", reconciler.Name(), "workspace", reconciler.Workspace(), "action", action, "from", r.RemoteAddr)
}
