package lab

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// The tokens that the HCP fake takes, and the signature in its download links.
const (
	HCPToken        = "lab.atlasv1.reads-state"
	HCPOutputsToken = "lab.atlasv1.reads-outputs"
	HCPSignature    = "signed-link-0815"
)

// HCP is a fake of HCP Terraform, which cannot run here. It follows the API's
// documentation and go-tfe's source, and has the one organization "acme".
type HCP struct {
	// Host is the address and port that it serves TLS on.
	Host string
	// Env makes muster trust it. It holds no token.
	Env []string

	mu         sync.Mutex
	workspaces map[string]*hcpWorkspace
	runs       map[string]string
	archive    string
	downloads  int
	intercept  func(http.ResponseWriter, *http.Request) bool
}

type hcpWorkspace struct {
	state           []byte
	version         int
	written         time.Time
	writer, current string
	locked          bool
}

type hcpObject = map[string]any

// NewHCP starts the fake, with no workspace.
func NewHCP(t testing.TB) *HCP {
	h := &HCP{workspaces: map[string]*hcpWorkspace{}, runs: map[string]string{}}
	api := http.NewServeMux()
	api.HandleFunc("GET /api/v2/ping", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	api.HandleFunc("GET /api/v2/organizations/acme/workspaces/{name}", h.answer(h.workspace))
	api.HandleFunc("GET /api/v2/workspaces/{name}/current-state-version", h.answer(h.stateVersion))
	api.HandleFunc("GET /api/v2/workspaces/{name}/current-state-version-outputs", h.answer(h.outputs))
	api.HandleFunc("GET /api/v2/state-version-outputs/{output}", h.answer(h.output))
	api.HandleFunc("GET /api/v2/runs/{run}", h.answer(h.readRun))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("HCP got %s %s, and should only be read", r.Method, r.URL.Path)
		}
		h.mu.Lock()
		intercept := h.intercept
		h.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			api.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)

	// States are downloaded from another server, which must not see the token.
	archive := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the HCP token was sent to another server")
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.downloads++
		_, _ = w.Write(h.workspaces[r.URL.Query().Get("workspace")].state)
	}))
	t.Cleanup(archive.Close)

	authority := filepath.Join(t.TempDir(), "hcp.pem")
	Must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
	h.Host = server.Listener.Addr().String()
	h.Env = []string{"SSL_CERT_FILE=" + authority}
	h.archive = archive.URL
	return h
}

// URL is the source for a workspace.
func (h *HCP) URL(workspace string) string { return "tfe://" + h.Host + "/acme/" + workspace }

// Credentials is the block that gives a token for the fake in .terraformrc.
func (h *HCP) Credentials(token string) string {
	return fmt.Sprintf("credentials %q {\n  token = %q\n}\n", h.Host, token)
}

// Put is a run that applied, and wrote this state. Nil leaves the workspace with none.
func (h *HCP) Put(workspace string, state []byte) { h.Finish(workspace, "applied", state) }

// Finish is a run that ended with this status, and wrote this state.
func (h *HCP) Finish(workspace, status string, state []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	ws := h.newRun(workspace, status, false)
	ws.state = state
	ws.writer = ws.current
	ws.written = time.Now()
	ws.version++
}

// Run is a run that has this status and has written nothing.
func (h *HCP) Run(workspace, status string, holdsLock bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.newRun(workspace, status, holdsLock)
}

func (h *HCP) newRun(workspace, status string, holdsLock bool) *hcpWorkspace {
	if h.workspaces[workspace] == nil {
		h.workspaces[workspace] = &hcpWorkspace{}
	}
	ws := h.workspaces[workspace]
	ws.current = fmt.Sprintf("run-%d", len(h.runs)+1)
	ws.locked = holdsLock
	h.runs[ws.current] = status
	return ws
}

// Downloads counts the states that were downloaded.
func (h *HCP) Downloads() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.downloads
}

// Intercept lets a function see each API request first, and report that it has answered.
func (h *HCP) Intercept(intercept func(http.ResponseWriter, *http.Request) (answered bool)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = intercept
}

// answer gives 404 for a nil document, as the service does for whatever is absent or not allowed.
func (h *HCP) answer(document func(r *http.Request, readsState bool) hcpObject) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		status := http.StatusOK
		body := document(r, token == HCPToken)
		if token != HCPToken && token != HCPOutputsToken {
			status = http.StatusUnauthorized
		} else if body == nil {
			status = http.StatusNotFound
		}
		if status != http.StatusOK {
			body = hcpObject{"errors": []hcpObject{{"status": strconv.Itoa(status), "title": http.StatusText(status)}}}
		}
		w.Header().Set("Content-Type", "application/vnd.api+json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}

func runRelation(id string) hcpObject { return hcpObject{"data": hcpObject{"type": "runs", "id": id}} }

func (h *HCP) workspace(r *http.Request, _ bool) hcpObject {
	name := r.PathValue("name")
	ws := h.workspaces[name]
	if ws == nil {
		return nil
	}
	relations := hcpObject{"current-run": runRelation(ws.current)}
	if ws.locked {
		relations["locked-by"] = runRelation(ws.current)
	}
	return hcpObject{"data": hcpObject{
		"type": "workspaces", "id": "ws-" + name, "attributes": hcpObject{"name": name, "locked": ws.locked}, "relationships": relations,
	}}
}

// withState gives nil unless the workspace of the request's path has a state.
func (h *HCP) withState(r *http.Request) (string, *hcpWorkspace) {
	name := strings.TrimPrefix(r.PathValue("name"), "ws-")
	if ws := h.workspaces[name]; ws != nil && ws.state != nil {
		return name, ws
	}
	return name, nil
}

func (h *HCP) stateVersion(r *http.Request, readsState bool) hcpObject {
	name, ws := h.withState(r)
	if ws == nil || !readsState {
		return nil
	}
	document := hcpObject{"data": hcpObject{
		"type": "state-versions", "id": fmt.Sprintf("sv-%s-%d", name, ws.version),
		"attributes": hcpObject{
			"status": "finalized", "resources-processed": true, "created-at": ws.written.UTC().Format("2006-01-02T15:04:05.000Z"),
			"hosted-state-download-url": h.archive + "/v1/object/" + HCPSignature + "?workspace=" + name,
		},
		"relationships": hcpObject{"run": runRelation(ws.writer)},
	}}
	if r.URL.Query().Get("include") == "run" {
		document["included"] = []hcpObject{h.runObject(ws.writer)}
	}
	return document
}

func (h *HCP) runObject(id string) hcpObject {
	return hcpObject{"type": "runs", "id": id, "attributes": hcpObject{"status": h.runs[id]}}
}

func (h *HCP) readRun(r *http.Request, readsState bool) hcpObject {
	if id := r.PathValue("run"); readsState && h.runs[id] != "" {
		return hcpObject{"data": h.runObject(id)}
	}
	return nil
}

func (ws *hcpWorkspace) outputObjects(workspace string, reveal bool) (objects []hcpObject) {
	var state struct {
		Outputs map[string]struct {
			Value     json.RawMessage
			Sensitive bool
		}
	}
	_ = json.Unmarshal(ws.state, &state)
	for _, name := range slices.Sorted(maps.Keys(state.Outputs)) {
		output := state.Outputs[name]
		if output.Sensitive && !reveal {
			output.Value = nil
		}
		objects = append(objects, hcpObject{
			"type": "state-version-outputs", "id": fmt.Sprintf("wsout-%s-%d-%s", workspace, ws.version, name),
			"attributes": hcpObject{"name": name, "sensitive": output.Sensitive, "value": output.Value},
		})
	}
	return objects
}

func (h *HCP) outputs(r *http.Request, _ bool) hcpObject {
	name, ws := h.withState(r)
	if ws == nil {
		return nil
	}
	number := 1
	size := 20
	if asked, _ := strconv.Atoi(r.URL.Query().Get("page[number]")); asked > 0 {
		number = asked
	}
	if asked, _ := strconv.Atoi(r.URL.Query().Get("page[size]")); asked > 0 {
		size = min(asked, 100)
	}
	all := ws.outputObjects(name, false)
	pagination := hcpObject{"current-page": number, "next-page": nil, "total-count": len(all)}
	if number*size < len(all) {
		pagination["next-page"] = number + 1
	}
	return hcpObject{"data": all[min((number-1)*size, len(all)):min(number*size, len(all))], "meta": hcpObject{"pagination": pagination}}
}

func (h *HCP) output(r *http.Request, _ bool) hcpObject {
	for name, ws := range h.workspaces {
		for _, object := range ws.outputObjects(name, true) {
			if object["id"] == r.PathValue("output") {
				return hcpObject{"data": object}
			}
		}
	}
	return nil
}
