package hosts

import (
	"context"
	"io"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// Exec runs a program on a host and returns its exit code, which is negative after a
// signal. It makes no job, so it leaves nothing there and cannot be picked up. An error
// is provision.ErrNotStarted if the program is known not to have started.
func (s *Session) Exec(ctx context.Context, host *inventory.Host, arguments []string, output io.Writer) (int, error) {
	machine, err := s.executor(s.routedInventory.Load(), host)
	if err != nil {
		return 0, provision.NotStarted(err)
	}
	// The text goes to sh and not to the login's shell, whose quoting may be another.
	script := "export MUSTER_HOST=" + provision.Quote(host.Name) + "\nexec"
	for _, argument := range arguments {
		script += " " + provision.Quote(argument)
	}
	return machine.Stream(brief(ctx), script+" 2>&1", output)
}
