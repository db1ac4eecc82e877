package source

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// command is a program that the operator names, which prints the state.
type command struct {
	arguments []string
	dir       string
	workspace string
	env       environment
}

// Traits leaves the arguments out of the location, since they can hold a token.
func (c *command) Traits() Traits {
	return Traits{Location: "the source's command", Interval: 30 * time.Second}
}

func (c *command) Fetch(ctx context.Context, previous Revision) (io.ReadCloser, Revision, error) {
	output, err := backend.Run(ctx, c.dir, append(c.env.All(), "TF_WORKSPACE="+c.workspace, "MUSTER_WORKSPACE="+c.workspace), c.arguments...)
	if err != nil {
		return nil, Revision{}, err
	}
	if len(bytes.TrimSpace(output)) == 0 {
		return nil, Revision{}, fmt.Errorf("%w: it printed nothing", ErrNoState)
	}
	return backend.Whole(output, previous)
}
