package source_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/test/lab"
)

func openHCP(t *testing.T, h *lab.HCP, workspace, token string) *source.Source {
	return open(t, source.Spec{From: h.URL(workspace)}, append([]string{"TFE_TOKEN=" + token}, h.Env...)...)
}

// TestHCPConformance takes the conformance suite's steps against the fake, on
// states that real OpenTofu wrote.
func TestHCPConformance(t *testing.T) {
	t.Parallel()
	h, none := lab.NewHCP(t), source.Revision{}
	s := openHCP(t, h, "dev", lab.HCPToken)
	causes := []string{"does not exist", "no state yet", "permission"}
	wantAnswer(t, s, none, source.ErrNoState, causes...)
	h.Put("dev", nil)
	wantAnswer(t, s, none, source.ErrNoState, causes...)

	first, second := fixture(t, "aws-openshift/dev-1-initial/terraform.tfstate"), fixture(t, "aws-openshift/dev-2-scaled/terraform.tfstate")
	h.Put("dev", []byte(first))
	revision := wantState(t, s, none, first)
	wantAnswer(t, s, revision, source.ErrUnchanged)
	h.Run("dev", "planning", true)
	wantAnswer(t, s, revision, source.ErrUnchanged)
	h.Run("dev", "errored", false) // in its plan
	wantAnswer(t, s, revision, source.ErrUnchanged)
	if h.Downloads() != 1 {
		t.Errorf("%d downloads of one state", h.Downloads())
	}

	h.Run("dev", "applying", true)
	wantLocked(t, s, revision, "run-")
	pro := fixture(t, "aws-openshift/pro/terraform.tfstate")
	h.Put("pro", []byte(pro))
	wantState(t, openHCP(t, h, "pro", lab.HCPToken), none, pro)
	h.Put("dev", []byte(second))
	revision = wantState(t, s, revision, second)

	wantFailure(t, openHCP(t, h, "dev", lab.WrongSecret), none, "TFE_TOKEN was refused")
	h.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, lab.HCPToken, http.StatusServiceUnavailable)
		return true
	})
	wantFailure(t, s, revision, "503")
	h.Intercept(nil)
	wantAnswer(t, s, revision, source.ErrUnchanged)
}

func TestHCPErroredRunIsNoFinishedApply(t *testing.T) {
	t.Parallel()
	h := lab.NewHCP(t)
	s := openHCP(t, h, "dev", lab.HCPToken)
	h.Finish("dev", "applying", []byte("a snapshot that Enterprise made current"))
	wantLocked(t, s, source.Revision{})

	h.Finish("dev", "errored", []byte("half"))
	revision := wantState(t, s, source.Revision{}, "half")
	lab.Contains(t, revision.Failure, "run-2", "errored")
	h.Run("dev", "discarded", false)
	wantAnswer(t, s, revision, source.ErrUnchanged)

	h.Run("dev", "planned_and_finished", false)
	if revision = wantState(t, s, revision, "half"); revision.Failure != "" {
		t.Errorf("a run with nothing to change left: %s", revision.Failure)
	}
}

func TestHCPOutputsOnlyToken(t *testing.T) {
	t.Parallel()
	outputs := map[string]any{"large": int64(9007199254740993)}
	for i := range 230 {
		outputs[fmt.Sprint("ip", i)] = fmt.Sprint("10.0.0.", i)
	}
	h := lab.NewHCP(t)
	h.Put("dev", (&lab.State{Outputs: outputs, Secrets: map[string]any{"password": "hidden value"}}).JSON())
	var extracting, byID atomic.Int32
	var withhold atomic.Bool
	h.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case strings.HasSuffix(r.URL.Path, "-outputs") && extracting.Add(1) <= 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.Contains(r.URL.Path, "wsout-") && byID.Add(1) > 0 && withhold.Load():
			w.WriteHeader(http.StatusNotFound)
		default:
			return false
		}
		return true
	})

	s := openHCP(t, h, "dev", lab.HCPOutputsToken)
	text, revision, err := fetch(t, s, source.Revision{})
	lab.Must(t, err)
	snapshot, err := state.Read(strings.NewReader(text), state.Keep{})
	lab.Must(t, err)
	if got := snapshot.Outputs; len(got) != 232 || got["ip229"].Value != "10.0.0.229" || fmt.Sprint(got["large"].Value) != "9007199254740993" ||
		got["password"] != (state.Output{Value: "hidden value", Sensitive: true}) {
		t.Errorf("got %d outputs, with %v and %v", len(got), got["large"], got["password"])
	}
	wantAnswer(t, s, revision, source.ErrUnchanged)
	if byID.Load() != 1 || h.Downloads() != 0 {
		t.Errorf("%d reads of the secret and %d downloads", byID.Load(), h.Downloads())
	}

	withhold.Store(true)
	lab.Contains(t, wantState(t, s, source.Revision{}, "10.0.0.1").Warning, "password")
	h.Run("dev", "applying", true)
	wantLocked(t, s, revision)
}

func TestHCPClientTraps(t *testing.T) {
	t.Parallel()
	h := lab.NewHCP(t)
	h.Put("dev", []byte("the state"))

	// go-tfe would end the process on any of these headers, or never send again.
	for _, header := range []string{"soon", "1e999", "2"} {
		var requests atomic.Int32
		h.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("X-RateLimit-Limit", header)
			w.Header().Set("X-RateLimit-Reset", strings.Replace(header, "2", "0.01", 1))
			limited := requests.Add(1) == 2
			if limited {
				w.WriteHeader(http.StatusTooManyRequests)
			}
			return limited
		})
		wantState(t, openHCP(t, h, "dev", lab.HCPToken), source.Revision{}, "the state")
	}

	h.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("X-RateLimit-Reset", "0.001")
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	wantFailure(t, openHCP(t, h, "dev", lab.HCPToken), source.Revision{}, "429")

	h.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})
	silent := open(t, source.Spec{From: h.URL("dev"), Timeout: 200 * time.Millisecond}, append(h.Env, "TFE_TOKEN=x")...)
	wantFailure(t, silent, source.Revision{}, "within 200ms")

	dropping := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	h.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "current-state-version") {
			return false
		}
		fmt.Fprintf(w, `{"data": {"type": "state-versions", "id": "sv-1", "attributes": {"hosted-state-download-url": "%s/%s"}}}`, dropping, lab.HCPSignature)
		return true
	})
	wantFailure(t, openHCP(t, h, "dev", lab.HCPToken), source.Revision{}, "download the state")
}

func TestHCPTokenLookup(t *testing.T) {
	t.Parallel()
	h := lab.NewHCP(t)
	h.Put("dev", []byte("the state"))
	right, wrong := h.Credentials(lab.HCPToken), h.Credentials("wrong")
	login := fmt.Sprintf(`{"credentials": {"other.test": {"token": "wrong"}, %q: {"token": %q}}}`, h.Host, lab.HCPToken)
	type files = map[string]string
	for name, test := range map[string]struct {
		files files
		env   string
	}{
		"variable over file":    {files{".terraformrc": wrong}, "TF_TOKEN_" + h.Host + "=" + lab.HCPToken},
		"encoded variable":      {nil, "TF_TOKEN_127_0_0_1=" + lab.HCPToken},
		"file over TFE_TOKEN":   {files{".terraformrc": "plugin_cache_dir = \"$HOME/c\"\n" + right}, "TFE_TOKEN=wrong"},
		"login over rc":         {files{".terraformrc": wrong, ".terraform.d/credentials.tfrc.json": login}, ""},
		"HCL 1":                 {files{".terraformrc": "provider_installation {\n  dev_overrides {\n    \"acme/x\" = \"/tmp\"\n  }\n  direct {}\n}\n" + right}, ""},
		"as Windows saves it":   {files{".terraformrc": "\uFEFF# caf\xe9\r\n" + strings.ReplaceAll(right, "\n", "\r\n")}, ""},
		"later file":            {files{".terraform.d/a.tfrc": wrong, ".terraform.d/b.tfrc": right}, ""},
		"tofurc":                {files{".terraformrc": wrong, ".tofurc": right}, ""},
		"XDG":                   {files{"xdg/opentofu/credentials.tfrc.json": login}, "XDG_CONFIG_HOME=~/xdg"},
		"only the file named":   {files{"named": right, ".terraform.d/z.tfrc": wrong}, "TF_CLI_CONFIG_FILE=~/named"},
		"another host's is not": {nil, "TF_TOKEN_app_terraform_io=wrong TFE_TOKEN=" + lab.HCPToken},
		"helper": {files{
			".terraformrc": `credentials_helper "vault" { args = ["--x"] }`,
			".terraform.d/plugins/terraform-credentials-vault": fmt.Sprintf("#!/bin/sh\n[ \"$*\" = '--x get %s' ] && echo '{\"token\": %q}'", h.Host, lab.HCPToken),
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			home := tree(t, test.files)
			env := append(strings.Fields(strings.ReplaceAll(test.env, "~", home)), "HOME="+home, h.Env[0])
			wantState(t, open(t, source.Spec{From: h.URL("dev")}, env...), source.Revision{}, "the state")
		})
	}

	home := t.TempDir()
	s := open(t, source.Spec{From: h.URL("dev")}, "HOME="+home, h.Env[0])
	wantFailure(t, s, source.Revision{}, "terraform login", "TF_TOKEN_127_0_0_1")
	write(t, filepath.Join(home, ".terraformrc"), wrong)
	wantFailure(t, s, source.Revision{}, ".terraformrc was refused")
	write(t, filepath.Join(home, ".terraformrc"), right)
	wantState(t, s, source.Revision{}, "the state")
}

func TestHCPServiceDiscovery(t *testing.T) {
	t.Parallel()
	h := lab.NewHCP(t)
	h.Put("dev", []byte("the state"))
	// As on Terrakube, the API is not at HCP Terraform's path.
	announce := func(status int, services string) {
		h.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			rest, isAPI := strings.CutPrefix(r.URL.Path, "/remote/tfe/v2/")
			switch {
			case isAPI:
				r.URL.Path = "/api/v2/" + rest
			case r.URL.Path == "/.well-known/terraform.json":
				http.Error(w, services, status)
			default:
				http.NotFound(w, r)
			}
			return !isAPI
		})
	}
	none := source.Revision{}
	for _, services := range []string{`{"tfe.v2": "/remote/tfe/v2/", "login.v1": {}}`, `{"state.v2": "https://` + h.Host + `/remote/tfe/v2"}`} {
		announce(http.StatusOK, services)
		wantState(t, openHCP(t, h, "dev", lab.HCPToken), none, "the state")
	}
	announce(http.StatusOK, `{"tfe.v2": "http://127.0.0.1:1/"}`)
	wantFailure(t, openHCP(t, h, "dev", lab.HCPToken), none, "without https")
	announce(http.StatusOK, `{"modules.v1": "/modules/"}`)
	wantFailure(t, openHCP(t, h, "dev", lab.HCPToken), none, "no service tfe.v2")
	announce(http.StatusBadGateway, "")
	wantFailure(t, openHCP(t, h, "dev", lab.HCPToken), none, "find the server's API", "502")

	home := tree(t, map[string]string{".terraformrc": fmt.Sprintf("host %q {\n  services = {\n    \"tfe.v2\" = \"/remote/tfe/v2/\"\n  }\n}", h.Host)})
	wantState(t, open(t, source.Spec{From: h.URL("dev")}, "HOME="+home, h.Env[0], "TFE_TOKEN="+lab.HCPToken), none, "the state")
}

func TestUnusableCLIConfigurationIsNamed(t *testing.T) {
	t.Parallel()
	for content, problem := range map[string]string{
		"\ncredentials \"a\" { token = lab-secret }":           ".terraformrc:2: the syntax is invalid",
		"credentials \"a\" { n = 99999999999999999999999999 }": ".terraformrc: the syntax is invalid",
		"credentials \"a\" { token = \"lab-secret\xe9\" }":     ".terraformrc:1",
		"a = " + strings.Repeat("[", 2000):                     "nested deeper",
	} {
		home := tree(t, map[string]string{".terraformrc": content})
		wantFailure(t, open(t, source.Spec{From: "tfe://127.0.0.1:1/acme/dev"}, "HOME="+home), source.Revision{}, "no token", problem)
	}
}
