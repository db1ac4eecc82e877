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
	// Via is the bastion through which every other target is reached.
	Via *Target
	// JobsDir holds the job folders on each machine. The default is .muster/jobs.
	JobsDir string
	// Home holds .ssh. The default is the user's home.
	Home string
	// AgentSocket is the SSH agent's. The default is SSH_AUTH_SOCK.
	AgentSocket string
	// Wait is how long a machine's sshd may take to come up; see WithWait.
	// Zero means one try.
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
	// Key is a private key in PEM form. With neither Key nor KeyFile, the
	// SSH agent's keys and the user's default key files are offered.
	Key             string
	KeyFile         string
	CertificateFile string
	// Identity and Incarnation say which machine this is, for its pin.
	Identity, Incarnation string
}
