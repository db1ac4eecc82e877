package api

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/test/lab"
)

// daemon is a real Service and its listener. Its steps run on this machine.
type daemon struct {
	*Server
	t      *testing.T
	dir    string
	state  *lab.State
	router routers.Router
	// lab is nil unless there are real hosts.
	lab *lab.Lab
	// token is the secret of admin.
	token string
	// stop ends the service and the listener, and waits for them.
	stop func()
}

func startDaemon(t *testing.T, configuration string, adjustments ...func(*Options)) *daemon {
	d := &daemon{t: t, dir: t.TempDir(), state: &lab.State{
		Machines: []lab.Machine{{Name: "m1", Role: "master", Address: "127.0.0.11"}, {Name: "n1", Role: "node", Address: "127.0.0.12"}},
		Secrets:  map[string]any{"named": "named-secret-value", "unnamed": "unnamed-secret-value"},
	}}
	d.start(configuration, adjustments...)
	return d
}

func (d *daemon) start(configuration string, adjustments ...func(*Options)) {
	t := d.t
	d.writeState()
	d.write("web.hcl", strings.ReplaceAll(configuration, "HERE", d.dir))
	pipelines, err := config.Load(filepath.Join(d.dir, "web.hcl"))
	lab.Must(t, err)
	options := Options{Address: "127.0.0.1:0", StateDir: filepath.Join(d.dir, "state"), Metrics: NewMetrics("1.2.3")}
	for _, adjust := range adjustments {
		adjust(&options)
	}
	var reconcilers []*agent.Reconciler
	for _, workspace := range pipelines[0].Workspaces() {
		reconciler, err := agent.Open(pipelines[0], workspace, agent.Options{StateDir: options.StateDir, Observe: options.Metrics.Observe})
		lab.Must(t, err)
		reconcilers = append(reconcilers, reconciler)
	}
	service := agent.NewService(reconcilers)
	d.Server, err = Listen(service, options)
	lab.Must(t, err)
	d.token, err = d.tokens.AdminSecret()
	lab.Must(t, err)
	d.router, err = legacy.NewRouter(loadDescription(t))
	lab.Must(t, err)

	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	d.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(d.stop)
	for _, run := range []func(context.Context) error{service.Run, d.Serve} {
		running.Go(func() {
			if err := run(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	<-service.Ready()
}

// loadDescription closes every object, so that a field which is served but not described fails.
func loadDescription(t *testing.T) *openapi3.T {
	doc, err := openapi3.NewLoader().LoadFromData([]byte(description))
	lab.Must(t, err)
	lab.Must(t, doc.Validate(t.Context()))
	var seal func(*openapi3.SchemaRef)
	seal = func(schema *openapi3.SchemaRef) {
		if schema == nil {
			return
		}
		seal(schema.Value.Items)
		for _, property := range schema.Value.Properties {
			schema.Value.AdditionalProperties.Has = new(false)
			seal(property)
		}
	}
	for _, schema := range doc.Components.Schemas {
		seal(schema)
	}
	return doc
}

func (d *daemon) write(name, content string) {
	lab.Must(d.t, os.WriteFile(filepath.Join(d.dir, name), []byte(content), 0o600))
}

func (d *daemon) writeState() {
	lab.Must(d.t, d.state.Write(filepath.Join(d.dir, "terraform.tfstate")))
}

type answer struct {
	code   int
	header http.Header
	body   string
}

// send takes a request such as "GET /healthz" and pairs of headers. It holds
// every answer of a described route to the description.
func (d *daemon) send(route, body string, headers ...string) answer {
	d.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, "http://"+d.Address()+path, strings.NewReader(body))
	lab.Must(d.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(request)
	lab.Must(d.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	lab.Must(d.t, err)

	if described, parameters, err := d.router.FindRoute(request); err == nil {
		if err := openapi3filter.ValidateResponse(d.t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: described},
			Status:                 response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(content)),
		}); err != nil {
			d.t.Errorf("%s does not fit openapi.yaml: %v", route, err)
		}
	} else if strings.HasPrefix(path, "/api/") && response.StatusCode < 300 {
		d.t.Errorf("%s is not in openapi.yaml: %v", route, err)
	}
	if strings.Contains(string(content), "unnamed-secret-value") ||
		strings.Contains(string(content), "named-secret-value") && !strings.Contains(path, "/inventory") {
		d.t.Errorf("%s serves a sensitive value:\n%s", route, content)
	}
	return answer{response.StatusCode, response.Header, string(content)}
}

// expect sends admin's token, and ends the test unless the answer has this status.
func (d *daemon) expect(code int, route, body string, headers ...string) string {
	d.t.Helper()
	return d.expectAs(append(bearer(d.token), headers...), code, route, body)
}

func (d *daemon) expectAs(headers []string, code int, route, body string) string {
	d.t.Helper()
	got := d.send(route, body, headers...)
	if got.code != code {
		d.t.Fatalf("%s: status %d, want %d\n%s", route, got.code, code, got.body)
	}
	return got.body
}

func get[T any](d *daemon, path string) (value T) {
	d.t.Helper()
	lab.Must(d.t, json.Unmarshal([]byte(d.expect(http.StatusOK, "GET "+path, "")), &value))
	return value
}

const pipelinePath = "/api/v1/pipelines/web"

// await waits for a phase and a latest run, which is "" for none.
func (d *daemon) await(query, phase, run string) (status agent.Status) {
	d.t.Helper()
	lab.Eventually(d.t, phase+" at run "+run, func() bool {
		status = get[agent.Status](d, pipelinePath+query)
		return status.Phase == phase && (status.LastRun == nil && run == "" || status.LastRun != nil && status.LastRun.ID == run)
	})
	return status
}
