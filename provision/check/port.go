package check

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/muster/muster/inventory"
)

// Port passes when a TCP connection can be made.
type Port struct {
	// Host defaults to 127.0.0.1.
	Host    string
	Port    int
	Timeout time.Duration
	// FromOutside asks whoever chooses From.Executor for a machine other than the
	// one that is probed.
	FromOutside bool
}

// Validate reports a mistake that no try could get past.
func (p Port) Validate() error {
	if p.Host != "" && !inventory.ValidAddress(p.Host) {
		return fmt.Errorf("host %q is neither an IP address nor a host name; a port belongs in port", p.Host)
	}
	if p.Port < 1 || p.Port > 65535 {
		return fmt.Errorf("port is %d; it must be from 1 to 65535", p.Port)
	}
	return nil
}

// Probe implements Probe.
func (p Port) Probe(ctx context.Context, from From) error {
	if err := p.Validate(); err != nil {
		return err
	}
	ctx, cancel := limit(ctx, p.Timeout)
	defer cancel()
	address := net.JoinHostPort(cmp.Or(p.Host, defaultHost), strconv.Itoa(p.Port))
	conn, err := from.Executor.Dial(ctx, "tcp", address)
	if err != nil {
		return printable(fmt.Errorf("port %s: %w", address, networkCause(ctx, err)))
	}
	conn.Close()
	return nil
}
