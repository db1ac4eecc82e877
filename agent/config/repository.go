package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/attr"
)

// Repository is a repository block.
type Repository struct {
	// URL may hold a password.
	Name, URL, Ref string
	// Interval is how often a service asks where the ref is.
	Interval, Timeout time.Duration
	// KeyFile and KnownHosts are absolute, or empty.
	KeyFile, KnownHosts string
	// WebhookSecret is empty if no push hook is accepted.
	WebhookSecret string
}

func (p *Pipeline) decodeRepository(r reader) Repository {
	r.Require("url")
	repository := Repository{
		Name: r.Node.Labels[0], URL: r.Text("url"), Ref: cmp.Or(r.Text("ref"), "HEAD"),
		Interval: r.DurationAtLeast("interval", time.Minute, time.Second), Timeout: r.Limit("timeout", 2*time.Minute),
		KeyFile: r.Path("key_file"), KnownHosts: r.Path("known_hosts"), WebhookSecret: strings.TrimSpace(r.Text("webhook_secret")),
	}
	if ref := repository.Ref; strings.ContainsAny(ref, ": \t\r\n*?[\\^~") || strings.ContainsAny(ref[:1], "-+") {
		r.Invalid("ref", "must be a branch, a tag or a whole commit ID")
	}
	_, malformed := url.Parse(repository.URL)
	// As for git, a colon before any slash makes it a remote.
	start, _, _ := strings.Cut(repository.URL, "/")
	switch {
	case strings.HasPrefix(repository.URL, "-"), strings.HasPrefix(repository.URL, "http") && malformed != nil:
		r.Invalid("url", "must be one that git clone takes; write special characters of a password as %%XX")
	case repository.URL != "" && !strings.Contains(start, ":"):
		repository.URL = localPath(p.Dir, repository.URL)
	}
	return repository
}

// Checkout is one commit of a repository, and the folder that has its files.
type Checkout struct{ Commit, Path string }

// Checkouts are by the name of the repository.
type Checkouts map[string]Checkout

// WithCheckouts returns a scope in which `repository` has these.
func (s *Scope) WithCheckouts(checkouts Checkouts) *Scope {
	with := *s
	with.checkouts = checkouts
	return &with
}

// value has a path that leads nowhere for a repository that is not checked out, as when
// only the inventory is asked for.
func (c Checkouts) value(expressions []hcl.Expression) cty.Value {
	repositories := map[string]cty.Value{}
	for _, expr := range expressions {
		for _, reference := range expr.Variables() {
			if name, named := nameAt(reference, 1); named && reference.RootName() == "repository" {
				repositories[name] = cty.ObjectVal(map[string]cty.Value{
					"path": cty.StringVal(cmp.Or(c[name].Path, "/dev/null/repository."+name)), "commit": cty.StringVal(c[name].Commit),
				})
			}
		}
	}
	return cty.ObjectVal(repositories)
}

// withoutPaths keeps a definition the same from one commit, and one machine, to the next.
func (c Checkouts) withoutPaths(definition []byte) []byte {
	for name, checkout := range c {
		path, _ := json.Marshal(checkout.Path) // text always encodes
		definition = bytes.ReplaceAll(definition, bytes.Trim(path, `"`), []byte("(repository."+name+")"))
	}
	return definition
}

// checkRepositoryUse keeps `repository` to what a run reads, since nothing else has a commit.
func (p *Pipeline) checkRepositoryUse() (diags hcl.Diagnostics) {
	for _, block := range p.file.Blocks {
		expressions := expressionsOf(block.Body)
		if requirements := block.Body.Attributes["requirements"]; block.Type == "ansible" && requirements != nil {
			expressions = slices.DeleteFunc(expressions, func(expr hcl.Expression) bool { return expr == requirements.Expr })
		}
		if reference := firstReference("repository", expressions...); reference != nil && block.Type != "step" && block.Type != "check" {
			diags = append(diags, attr.Problem(reference.SourceRange(), "No repository here",
				"Only steps, checks and the ansible block's requirements can use a repository."))
		}
	}
	return diags
}

func (p *Pipeline) checkRepositoryReference(reference hcl.Traversal) *hcl.Diagnostic {
	var names []string
	for _, repository := range p.Repositories {
		names = append(names, repository.Name)
	}
	name, _ := nameAt(reference, 1)
	field, _ := nameAt(reference, 2)
	switch at := reference.SourceRange(); {
	case name != "" && len(names) == 0:
		return attr.Problem(at, "Unknown repository", `Add a block: repository %q { url = "..." }.`, name)
	case name != "" && !slices.Contains(names, name):
		return attr.Problem(at, "Unknown repository", "No repository is named %q. %s", name, attr.Suggest(name, names))
	case field != "path" && field != "commit":
		return attr.Problem(at, "Unsupported attribute", "Write repository.NAME.path or repository.NAME.commit.")
	}
	return nil
}
