// Package ssh runs jobs on other machines, with one connection to each.
package ssh

import (
	"log/slog"
	"time"
)

// Options are the settings that all connections of a Pool share.
type Options struct {
	// Pins remembers host keys. Nil means for the life of the pool only.
	Pins *Pins
	// Strict accepts only keys that a known_hosts file vouches for.
	Strict bool
	// KnownHosts is a known_hosts file. Empty means the user's and the system's.
	KnownHosts string
	// Via is the bastion through which Pool.Executor reaches every other target.
	// Pool.Routed gives each target a route of its own.
	Via *Target
	// JobsDir holds the job folders on each machine. The default is .muster/jobs.
	JobsDir string
	// Home holds .ssh. The default is the user's home.
	Home string
	// AgentSocket is the SSH agent's. The default is SSH_AUTH_SOCK.
	AgentSocket string
	// Wait is how long a machine's sshd, or its tunnel, may take to come up.
	// Zero means one try. Executor.Waiting replaces it for some calls.
	Wait time.Duration
	// KeepAlive is the time between keep-alives; the default is 15 seconds.
	// After three without an answer the connection counts as lost.
	KeepAlive time.Duration
	// Log is told about waits. It may be nil.
	Log *slog.Logger
}

// Target is a machine and the login to it. What is left empty comes from
// ~/.ssh/config, then from ssh's own defaults.
type Target struct {
	// Name is for messages.
	Name    string
	Address string
	Port    int
	User    string
	// DefaultUser and DefaultPort count only where ~/.ssh/config sets none either.
	DefaultUser string
	DefaultPort int
	// Key is a private key in PEM form. With neither Key nor KeyFile, the
	// SSH agent's keys and the user's default key files are offered.
	Key             string
	KeyFile         string
	CertificateFile string
	// Password is given if no key is accepted, by the password or the
	// keyboard-interactive method, and only after the host key has been verified.
	Password string
	// HostKeyAlias is the name under which known_hosts files, and
	// Pins.KnownHosts, have the machine's key. Give one to each of the machines
	// that share an address: an entry for the address then refuses none of them.
	HostKeyAlias string
	// Identity and Incarnation say which machine this is, for its pin.
	Identity, Incarnation string
}
