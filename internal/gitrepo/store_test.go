package gitrepo_test

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/gitrepo"
	"github.com/muster/muster/test/lab"
)

func open(t *testing.T, url, ref string) *gitrepo.Store {
	t.Setenv("HOME", t.TempDir())
	return gitrepo.Open(t.TempDir(), "ops", gitrepo.Remote{URL: url, Ref: ref, Timeout: time.Minute})
}

func expectFile(t *testing.T, store *gitrepo.Store, commit, name, want string) {
	t.Helper()
	tree, err := store.Tree(t.Context(), commit)
	lab.Must(t, err)
	if got, _ := os.ReadFile(filepath.Join(tree, name)); string(got) != want {
		t.Errorf("%s has %q, want %q", name, got, want)
	}
}

func TestACommitKeepsItsFilesThroughPushesAndAnOutage(t *testing.T) {
	origin := lab.NewRepository(t)
	first := origin.Commit("site.yml", "one\n")
	store := open(t, origin.Dir, "main")
	t.Setenv("GIT_DIR", t.TempDir())
	if head := store.Fetch(t.Context()); head != (gitrepo.Head{Commit: first}) {
		t.Fatalf("the head is %+v", head)
	}
	expectFile(t, store, first, "site.yml", "one\n")

	origin.Git("checkout", "--orphan", "other")
	second := origin.Commit("site.yml", "two\n")
	origin.Git("branch", "-M", "main")
	store.Fetch(t.Context())
	lab.Must(t, os.RemoveAll(origin.Dir))
	if head := store.Fetch(t.Context()); head.Commit != second || !strings.Contains(head.Problem, "cannot be fetched") || store.Head() != head {
		t.Fatalf("the head is %+v", head)
	}
	expectFile(t, store, second, "site.yml", "two\n")
	expectFile(t, store, first, "site.yml", "one\n")
}

func TestEveryKindOfRef(t *testing.T) {
	origin := lab.NewRepository(t)
	first := origin.Commit("a", "one")
	origin.Git("tag", "-a", "-m", "release", "v1")
	second := origin.Commit("a", "two")
	for ref, want := range map[string]string{"v1": first, first: first, "HEAD": second, "refs/heads/main": second, "mian": ""} {
		if head := open(t, origin.Dir, ref).Fetch(t.Context()); head.Commit != want || (head.Problem == "") != (want != "") {
			t.Errorf("%s is at %+v, want %q", ref, head, want)
		}
	}
	// A new runner has never seen the commit that an open run began with.
	expectFile(t, open(t, origin.Dir, "main"), first, "a", "one")
}

func TestAPasswordReachesTheServerAndNothingElse(t *testing.T) {
	roles := lab.NewRepository(t)
	roles.Commit("main.yml", "role")
	origin := lab.NewRepository(t)
	origin.Git("-c", "protocol.file.allow=always", "submodule", "add", "../"+filepath.Base(roles.Dir), "roles")
	commit := origin.Commit("a", "one")
	backend := &cgi.Handler{Path: lab.Program(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(origin.Dir), "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); password != "p@ss word" && user != "token" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	as := func(login string) string {
		return strings.Replace(server.URL, "//", "//"+login, 1) + "/" + filepath.Base(origin.Dir)
	}

	store := open(t, as("ci:p%40ss%20word@"), "main")
	if head := store.Fetch(t.Context()); head != (gitrepo.Head{Commit: commit}) {
		t.Fatalf("the head is %+v", head)
	}
	expectFile(t, store, commit, "roles/main.yml", "role")
	for _, login := range []string{"", "ci:mistaken@"} {
		if head := open(t, as(login), "main").Fetch(t.Context()); head.Problem == "" || strings.Contains(head.Problem, "mistaken") {
			t.Errorf("as %q the head is %+v", login, head)
		}
	}

	// Bitbucket and Azure give out URLs that name only the user.
	store = open(t, as("ci@"), "main")
	saved := filepath.Join(os.Getenv("HOME"), ".git-credentials")
	lab.Must(t, os.WriteFile(saved, []byte(strings.Replace(server.URL, "//", "//ci:p%40ss%20word@", 1)+"\n"), 0o600))
	configureGit(t, "[credential] helper = store")
	if head := store.Fetch(t.Context()); head != (gitrepo.Head{Commit: commit}) {
		t.Errorf("with the user's helper the head is %+v", head)
	}
	store.Remote.URL = as("token@")
	if head := store.Fetch(t.Context()); head != (gitrepo.Head{Commit: commit}) {
		t.Errorf("with a token for a user the head is %+v", head)
	}
	if text, _ := os.ReadFile(saved); strings.Contains(string(text), "token") {
		t.Errorf("the token was stored: %s", text)
	}
}

func TestAPlaceIsTheSameForEveryCommit(t *testing.T) {
	tree := "/var/lib/muster/web/.repositories/ops/trees/" + strings.Repeat("a", 40)
	for path, want := range map[string][2]string{
		tree: {tree, "repository.ops"}, tree + "/ansible": {tree, "repository.ops/ansible"}, "/etc/muster/ansible": {"/etc/muster", "ansible"},
	} {
		if top, name := gitrepo.Place("/etc/muster", path); [2]string{top, name} != want {
			t.Errorf("%s is %s from %s", path, name, top)
		}
	}
}

func configureGit(t *testing.T, text string) {
	lab.Must(t, os.WriteFile(filepath.Join(os.Getenv("HOME"), ".gitconfig"), []byte(text+"\n"), 0o600))
}

func TestTheUsersSettingsChangeNeitherTheCommitNorItsFiles(t *testing.T) {
	attributes := filepath.Join(t.TempDir(), "attributes")
	lab.Must(t, os.WriteFile(attributes, []byte("* text eol=crlf\n"), 0o600))
	for name, setting := range map[string]string{
		"bare": "[safe] bareRepository = explicit", "prune": "[fetch] prune = true", "eol": "[core] eol = crlf",
		"links": "[core] symlinks = false", "attributes": "[core] attributesFile = " + attributes,
	} {
		t.Run(name, func(t *testing.T) {
			origin := lab.NewRepository(t)
			origin.Commit(".gitattributes", "* text=auto\n")
			lab.Must(t, os.Symlink("site.yml", filepath.Join(origin.Dir, "link")))
			store := open(t, origin.Dir, "HEAD")
			configureGit(t, setting)
			for _, content := range []string{"one\n", "two\n"} {
				commit := origin.Commit("site.yml", content)
				for range 2 {
					if head := store.Fetch(t.Context()); head != (gitrepo.Head{Commit: commit}) {
						t.Fatalf("the head is %+v", head)
					}
				}
				expectFile(t, store, commit, "link", content)
			}
		})
	}
}

func TestATagDoesNotTakeTheBranchsPlace(t *testing.T) {
	origin := lab.NewRepository(t)
	old := origin.Commit("a", "one")
	newest := origin.Commit("a", "two")
	origin.Git("tag", "main", old)
	for ref, want := range map[string]string{"main": newest, "refs/tags/main": old} {
		if head := open(t, origin.Dir, ref).Fetch(t.Context()); head != (gitrepo.Head{Commit: want}) {
			t.Errorf("%s is at %+v, want %s", ref, head, want)
		}
	}
}

func TestNoKindOfURLShowsItsPassword(t *testing.T) {
	for url, want := range map[string]string{
		"ssh://git:secret@example.com/ops.git": "ssh://git@example.com/ops.git", "ssh://git@example.com/ops.git": "ssh://git@example.com/ops.git",
		"ftps://ci:secret@example.com/ops.git": "ftps://example.com/ops.git", "git@example.com:ops.git": "git@example.com:ops.git",
	} {
		if got := (gitrepo.Remote{URL: url}).Address(); got != want {
			t.Errorf("%s is shown as %s", url, got)
		}
	}
}

func TestAServerThatNeverAnswersIsAnOutage(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	store := open(t, server.URL+"/ops.git", "main")
	store.Remote.Timeout = time.Second
	lab.Contains(t, store.Fetch(t.Context()).Problem, "took longer than the timeout")
}
