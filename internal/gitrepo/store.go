// Package gitrepo follows a ref of a git repository, with the real git, and gives each
// commit a folder that never changes. Several processes may share one Store.
package gitrepo

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// The folders of a Store are PARENT/.repositories/NAME/{git,trees/COMMIT}.
const (
	storesDir = ".repositories"
	treesDir  = "trees"
)

// Store is what is kept of one repository.
type Store struct {
	Remote Remote
	dir    string
}

// Open touches nothing.
func Open(parent, name string, remote Remote) *Store {
	dir, _ := filepath.Abs(filepath.Join(parent, storesDir, name)) // without a working folder nothing else works either
	return &Store{Remote: remote, dir: dir}
}

// Head is where the ref was last seen.
type Head struct {
	// Commit is empty until a fetch has passed. Problem is why the latest failed, if it did.
	Commit  string `json:"commit"`
	Problem string `json:"problem,omitempty"`
}

// key tells this ref from others, since the workspaces that share a Store may each have their own.
func (s *Store) key() string {
	sum := sha256.Sum256([]byte(s.Remote.Address() + "\x00" + s.Remote.Ref))
	return fmt.Sprintf("%x", sum[:8])
}

func (s *Store) headFile() string { return filepath.Join(s.dir, "head-"+s.key()+".json") }
func (s *Store) gitDir() string   { return filepath.Join(s.dir, "git") }

// Head starts no process. One that cannot be read is as good as none, and the next Fetch replaces it.
func (s *Store) Head() Head {
	var head Head
	text, err := os.ReadFile(s.headFile())
	if err != nil || json.Unmarshal(text, &head) != nil || head.Commit != "" && !isCommit(head.Commit) {
		return Head{}
	}
	return head
}

func isCommit(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// Fetch asks the remote where the ref is. If that fails, the Head keeps its commit.
func (s *Store) Fetch(ctx context.Context) Head {
	head := s.Head()
	unlock, err := s.lock(ctx)
	if err != nil {
		head.Problem = err.Error()
		return head
	}
	defer unlock()
	before := s.Head()
	head = Head{Commit: before.Commit}
	if commit, err := s.fetch(ctx, s.Remote.Ref, "refs/muster/heads/"+s.key()); err != nil {
		head.Problem = fmt.Sprintf("%s of %s cannot be fetched: %v", s.Remote.Ref, s.Remote.Address(), err)
	} else {
		head.Commit = commit
	}
	if head == before || ctx.Err() != nil {
		return head
	}
	text, _ := json.Marshal(head) // text always encodes
	if err := renameio.WriteFile(s.headFile(), text, 0o600); err != nil {
		return Head{Commit: before.Commit, Problem: err.Error()}
	}
	return head
}

func (s *Store) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Join(s.dir, treesDir), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(s.dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, err
	}
	// Closing the file ends the lock even if unlocking it fails.
	return func() { _ = lock.Close() }, nil
}

func (s *Store) fetch(ctx context.Context, ref, into string) (commit string, err error) {
	if s.Remote.URL == "" {
		return "", errors.New("its url is empty; is its variable set?")
	}
	// This also completes a folder that a kill has left half made.
	if _, err := s.Remote.git(ctx, s.dir, "init", "--quiet", "--bare", s.gitDir()); err != nil {
		return "", err
	}
	if ref, err = s.preferBranch(ctx, ref); err != nil {
		return "", err
	}
	if _, err := s.inGit(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", s.Remote.Address(), "+"+ref+":"+into); err != nil {
		return "", err
	}
	return s.inGit(ctx, "rev-parse", "--verify", into+"^{commit}")
}

// preferBranch spells out a branch. git fetch would take a tag of that name in its place,
// and who may push a tag often may not push to the branch.
func (s *Store) preferBranch(ctx context.Context, ref string) (string, error) {
	if ref == "HEAD" || isCommit(ref) || strings.HasPrefix(ref, "refs/") {
		return ref, nil
	}
	branch := "refs/heads/" + ref
	listed, err := s.inGit(ctx, "ls-remote", "--", s.Remote.Address(), branch)
	if slices.Contains(strings.Fields(listed), branch) {
		return branch, nil
	}
	return ref, err
}

func (s *Store) inGit(ctx context.Context, arguments ...string) (string, error) {
	return s.Remote.git(ctx, s.gitDir(), arguments...)
}

// Has reports whether the commit's files can be had without the remote.
func (s *Store) Has(ctx context.Context, commit string) bool {
	if _, err := os.Stat(filepath.Join(s.dir, treesDir, commit)); err == nil {
		return true
	}
	// Without this, git would look for a repository in the folders above.
	if _, err := os.Stat(filepath.Join(s.gitDir(), "HEAD")); err != nil {
		return false
	}
	_, err := s.inGit(ctx, "cat-file", "-e", commit+"^{commit}")
	return err == nil
}

// Tree gives the folder with a commit's files, its submodules' included.
func (s *Store) Tree(ctx context.Context, commit string) (string, error) {
	if !isCommit(commit) {
		return "", fmt.Errorf("%q is no commit", commit)
	}
	tree := filepath.Join(s.dir, treesDir, commit)
	// The mark is beside the folder, whose own time may be watched.
	markUsed := func() error { return os.WriteFile(tree+usedSuffix, nil, 0o600) }
	if _, err := os.Stat(tree); err == nil {
		return tree, markUsed()
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(tree); err != nil {
		s.removeOldTrees()
		if err := s.checkOut(ctx, commit, tree); err != nil {
			return "", fmt.Errorf("commit %s of %s cannot be checked out: %w", Short(commit), s.Remote.Address(), err)
		}
	}
	return tree, markUsed()
}

func (s *Store) checkOut(ctx context.Context, commit, tree string) error {
	// This ref keeps the commit when a forced push has taken it from its branch.
	kept := "refs/muster/kept/" + commit
	if !s.Has(ctx, commit) {
		if _, err := s.fetch(ctx, commit, kept); err != nil {
			return err
		}
	}
	if _, err := s.inGit(ctx, "update-ref", kept, commit); err != nil {
		return err
	}
	draft := filepath.Join(s.dir, "draft")
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if _, err := s.Remote.git(ctx, s.dir, "clone", "--quiet", "--shared", "--no-checkout", "--origin=origin", s.gitDir(), draft); err != nil {
		return err
	}
	for _, arguments := range [][]string{
		{"config", "remote.origin.url", s.Remote.Address()}, // a submodule's URL may be relative to it
		{"checkout", "--quiet", "--detach", commit},
		{"submodule", "--quiet", "update", "--init", "--recursive"},
	} {
		if _, err := s.Remote.git(ctx, draft, arguments...); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(filepath.Join(draft, ".git")); err != nil {
		return err
	}
	return os.Rename(draft, tree)
}

const (
	usedSuffix = ".used"
	// A tree stays if it is among the last used, or has been used lately. Any other can be checked out again.
	treesKept    = 10
	treesKeptFor = 24 * time.Hour
)

// removeOldTrees may fail, since that costs only room.
func (s *Store) removeOldTrees() {
	marks, _ := filepath.Glob(filepath.Join(s.dir, treesDir, "*"+usedSuffix))
	used := map[string]time.Time{}
	for _, mark := range marks {
		if info, err := os.Stat(mark); err == nil {
			used[mark] = info.ModTime()
		}
	}
	slices.SortFunc(marks, func(a, b string) int { return used[b].Compare(used[a]) })
	for _, mark := range marks[min(len(marks), treesKept):] {
		// It is moved first, so that half a tree is never taken for a whole one.
		old := filepath.Join(s.dir, "old")
		if time.Since(used[mark]) > treesKeptFor && os.RemoveAll(old) == nil && os.Rename(strings.TrimSuffix(mark, usedSuffix), old) == nil {
			_ = errors.Join(os.RemoveAll(old), os.Remove(mark))
		}
	}
}

// Short is a commit as people write it.
func Short(commit string) string { return commit[:min(len(commit), 7)] }

var inTree = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.*/\` + storesDir + `/([^/]+)/` + treesDir + `/[0-9a-f]{40,64})(/.*)?$`)
})

// Place names a path in a way that is the same for every commit and on every machine. top
// is the folder that the name starts at: the path's tree, or else the given one.
func Place(dir, path string) (top, name string) {
	if strings.Contains(path, storesDir) {
		if parts := inTree().FindStringSubmatch(path); parts != nil {
			return parts[1], "repository." + parts[2] + parts[3]
		}
	}
	name, err := filepath.Rel(dir, path)
	if err != nil {
		return dir, path
	}
	return dir, name
}
