package hosts

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/muster/muster/provision"
)

// Staging says where a session puts what its steps need on the controller.
type Staging int

const (
	// InPlace is for a run that applies a change.
	InPlace Staging = iota
	// BesideApplied leaves inventory.ini as it is.
	BesideApplied
	// InCopy leaves the whole folder as it is. It works in a copy, so that a playbook
	// still finds what it, or an operator, has put beside the inventory.
	InCopy
)

// copyDir is among the run's secrets, and goes with them.
const copyDir = runDir + "/copy"

// StageIn must come before Stage.
func (s *Session) StageIn(staging Staging) { s.staging = staging }

// stagedDir is the folder of the inventory and the uploads.
func (s *Session) stagedDir(at *location) string {
	if s.staging == InCopy && at == s.control {
		return path.Join(at.dir, copyDir)
	}
	return at.dir
}

// copyScript leaves out what is muster's own. A link at the top is followed, since a relative
// one would lead nowhere from the copy. Folders are made writable so that they can be removed.
const copyScript = `rm -rf %[1]s && (umask 077; mkdir -p %[1]s) || exit
for name in * .[!.]*; do
  case $name in journal | .jobs | %[2]s | %[3]s | %[3]s-*) continue ;; esac
  [ ! -e "$name" ] && [ ! -h "$name" ] && continue
  if [ -e "$name" ]; then cp -pRH -- "$name" %[1]s/; else cp -pRP -- "$name" %[1]s/; fi || exit
done
find %[1]s -type d ! -perm -200 -exec chmod u+w {} +
`

func (s *Session) makeCopy(ctx context.Context, run *runState) error {
	if s.staging != InCopy {
		return nil
	}
	if err := s.guardSecrets(ctx); err != nil {
		return err
	}
	return run.once(copyDir, "", func() error {
		enter := fmt.Sprintf("(umask 077; mkdir -p -- %[1]s) && cd -- %[1]s || exit\n", provision.Quote(s.control.dir))
		if _, err := s.control.Output(ctx, enter+fmt.Sprintf(copyScript, copyDir, galaxyDir, runDir)); err != nil {
			return fmt.Errorf("copy the pipeline's folder on %s: %w", s.control.name, err)
		}
		return nil
	})
}

// asInPlace makes a comparison blind to the copy, whose path a template may print.
func (s *Session) asInPlace(home string, compare func(before, after string) string) func(before, after string) string {
	if compare == nil {
		return nil
	}
	copied := under(home, s.stagedDir(s.control))
	original := under(home, s.control.dir)
	return func(before, after string) string { return compare(before, strings.ReplaceAll(after, copied, original)) }
}
