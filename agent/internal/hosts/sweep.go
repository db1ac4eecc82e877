package hosts

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/draft"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
)

// A run's secrets are removed when it ends. Should the link be lost first, a process
// that was left on the bastion removes them once no job needs them. Should that be
// gone too, as after a reboot, the next muster that connects does.

// guardedFile is there for as long as a run's secrets are, and a process waits to remove them.
const guardedFile = runDir + "/guarded"

// removeOldScratch removes the kubeconfig of a check, once it is too old to be in use.
const removeOldScratch = `find . ! -name . -prune -name '` + runDir + `-*' -mmin +10 -exec rm -f {} + 2>/dev/null`

// removeDrafts also removes what was half sent.
func removeDrafts() string {
	return removeOldScratch + "\nrm -f " + draft.Pattern + " journal/" + draft.Pattern + "\n" +
		draft.Sweep(uploadsDir+" group_vars host_vars journal/parts")
}

// runSecrets finds them all but the events, by which a playbook that has ended is still to be judged.
const runSecrets = `find ` + runDir + ` ! -type d ! -name events.jsonl`

const removeSecrets = `rm -f ` + guardedFile + ` ` + runInventories + ` || exit
[ ! -d ` + runDir + ` ] || ` + runSecrets + ` -exec rm -f {} + || exit
rmdir ` + runDir + ` 2>/dev/null
`

// inDir makes a script that does nothing if the pipeline has no folder on the bastion.
func (s *Session) inDir(script string) string {
	return fmt.Sprintf("cd -- %s 2>/dev/null || exit 0\n%s", provision.Quote(s.control.dir), script)
}

// guardSecrets comes before anything secret is put on the bastion. It is the lock that
// tells the bastion that they are still needed, as it is in every run.
func (s *Session) guardSecrets(ctx context.Context) error {
	if !s.locked.Load() {
		return nil
	}
	run := s.run.Load()
	return run.once(guardedFile, "", func() error {
		run.guarded.Store(true)
		return s.leaveSweep(ctx, "", strings.ToLower(run.id))
	})
}

// leaveSweep runs condition first, which may exit.
func (s *Session) leaveSweep(ctx context.Context, condition, jobs string) error {
	return s.gate.Leave(ctx, ssh.Chore{ //nolint:staticcheck // it is for muster's own use
		Condition: condition,
		Script:    s.inDir(removeSecrets + removeDrafts()),
		Lock:      s.lockPath(), Jobs: jobs, Flag: path.Join(s.control.dir, guardedFile),
	})
}

// noticeSweep has the run's secrets sent again, if the bastion has removed them while the link was down.
func (s *Session) noticeSweep(ctx context.Context) {
	if run := s.run.Load(); run.guarded.Load() && s.control.lacks(ctx, path.Join(s.control.dir, guardedFile)) {
		run.done.Clear()
	}
}

// sweepInPassing is for a session that has used the bastion and could not tell
// whether a run is under way. The bastion waits until none is.
func (s *Session) sweepInPassing() {
	if !s.onBastion() || s.swept.Load() || s.run.Load().guarded.Load() || !s.gate.Connected() {
		return
	}
	ctx, stop := context.WithTimeout(context.Background(), knownMachineWait)
	defer stop()
	hasSecrets := fmt.Sprintf(`[ -n "$(%s 2>/dev/null)" ] || exit 0`, s.inDir(removeOldScratch+"\n"+runSecrets))
	if err := s.leaveSweep(brief(ctx), hasSecrets, ""); err != nil {
		s.log.Debug("the bastion was not searched for a run's secrets", "error", err)
	}
}

// Finish removes the secrets of any run, and what was half written. Call it with
// the bastion's lock, when no step is at work. With keepEvents, a muster that starts
// from an older copy of the journal can still judge the playbooks.
func (s *Session) Finish(ctx context.Context, keepEvents bool) error {
	s.swept.Store(true)
	run := s.run.Swap(&runState{})
	// A kill between writing a file and renaming it leaves a temporary copy, and
	// one of the inventory can hold secrets.
	var leftovers []string
	for _, pattern := range []string{".inventory.ini*", draft.Pattern, "*" + runInventories + "*"} {
		matches, _ := filepath.Glob(filepath.Join(s.here.dir, pattern))
		leftovers = slices.Concat(leftovers, matches)
	}
	var err error
	for _, name := range append(leftovers, filepath.Join(s.here.dir, runDir)) {
		err = errors.Join(err, os.RemoveAll(name))
	}
	if s.onBastion() {
		// A link that is down is worth waiting for only if this run has sent secrets over it.
		ctx = brief(ctx)
		if run.guarded.Load() {
			ctx = waiting(ctx, knownMachineWait)
		}
		script := "rm -rf " + runDir + " " + runInventories + " || exit\n"
		if keepEvents {
			script = removeSecrets
		}
		_, failure := s.control.Output(ctx, s.inDir(script+removeDrafts()))
		err = errors.Join(err, failure)
	}
	if err != nil {
		return fmt.Errorf("remove a run's secrets: %w", err)
	}
	return nil
}
