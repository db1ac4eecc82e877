package ssh

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/internal/shell"
)

// idleScript waits until the lock has been free, and no job has run, for long
// enough that a holder who only lost its link has had the time to come back.
const idleScript = `umask 077
mkdir -p -- "${flag%/*}" && echo "$nonce" >"$flag" || exit
is_ours() { read -r owner <"$flag" && [ "$owner" = "$nonce" ]; }
is_held() {
for claim in "$dir"/*.*; do is_live "$claim" && return; done
}
await_idle() {
while is_ours; do
if is_held; then sleep 1; continue; fi
awaited=$(echo "$jobs/$id"*)
for job in "$jobs/$id"*; do (cd "$job" && await_end); done
sleep 3
is_held || [ "$awaited" != "$(echo "$jobs/$id"*)" ] || break
done
is_ours
}
trap '' HUP
(await_idle && eval "$chore") >/dev/null 2>&1 &`

// Chore is a script for a machine to run by itself, once it is no longer needed for some work.
//
// Deprecated: This is for muster's own use.
type Chore struct {
	// Condition runs at once. If it exits, nothing more is done.
	Condition string
	// Script runs once nobody holds the Lock, and no job runs whose id starts with Jobs.
	Script, Lock, Jobs string
	// Flag is a file that is made for the chore. Removing it calls the chore off, and
	// so does leaving another with the same one.
	Flag string
}

// Leave starts the wait for a chore, which outlives the connection.
//
// Deprecated: This is for muster's own use. The agent has the bastion remove a run's secrets with it.
func (e *Executor) Leave(ctx context.Context, chore Chore) error {
	_, err := e.Output(ctx, fmt.Sprintf("%s\n%sdir=%s flag=%s chore=%s nonce=%s\n%s\n%s", chore.Condition, shell.InFolder(e.machine, chore.Jobs),
		provision.Quote(homedir.Relative(chore.Lock)), provision.Quote(homedir.Relative(chore.Flag)), provision.Quote(chore.Script),
		rand.Text(), isLiveScript, idleScript))
	return err
}
