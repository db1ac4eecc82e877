// Package loan lets a command work as the service does: as its user, with its
// environment and credentials, on its configuration and its journals.
//
// The service lends these over a Unix socket, so no secret is written down. Each
// side asks the kernel who the other is.
package loan

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Loan is what a service tells of itself. Its paths are absolute.
type Loan struct {
	// Env is from Environ.
	Env   [][]byte `json:"env"`
	Dir   string   `json:"dir"`
	Umask int      `json:"umask"`

	// Config is a file or a folder, or empty when the service has none.
	Config   string `json:"config"`
	StateDir string `json:"state_dir"`
	// Source is MUSTER_SOURCE. Pipeline and Workspace are the flags.
	Source    string `json:"source"`
	Pipeline  string `json:"pipeline"`
	Workspace string `json:"workspace"`

	// Files are those that it has loaded. A stopped service has none.
	Files []File `json:"files"`
	// ProgramReplaced is set when the binary on disk is not the one that runs.
	ProgramReplaced bool `json:"program_replaced"`

	// Account is the kernel's word and not the service's, since root takes it on.
	Account Account `json:"-"`
}

// Serves reports whether the service has loaded that pipeline.
func (l *Loan) Serves(pipeline string) bool {
	return slices.ContainsFunc(l.Files, func(file File) bool { return file.Pipeline == pipeline })
}

// File is the configuration of one pipeline, as it was loaded.
type File struct {
	Pipeline string `json:"pipeline"`
	Path     string `json:"path"`
	Digest   string `json:"digest"`
}

// Account is who a process runs as.
type Account struct {
	UID, GID int
	Groups   []int
}

// Become gives up root's rights for good.
func (a Account) Become() error {
	if err := syscall.Setgroups(a.Groups); err != nil {
		return fmt.Errorf("set the groups: %w", err)
	}
	if err := syscall.Setgid(a.GID); err != nil {
		return fmt.Errorf("set the group %d: %w", a.GID, err)
	}
	if err := syscall.Setuid(a.UID); err != nil {
		return fmt.Errorf("set the user %d: %w", a.UID, err)
	}
	return nil
}

// peerOf is the account at the other end.
func peerOf(conn *net.UnixConn) (account Account, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return Account{}, err
	}
	if closed := raw.Control(func(fd uintptr) { account, err = peerOfSocket(int(fd)) }); closed != nil {
		return Account{}, closed
	}
	return account, err
}

// longestAddress is the most that a socket's path may have on macOS. Linux allows 107.
const longestAddress = 103

// withAddress calls use with an address for the socket at that path. A long path is
// reached through a link to its folder.
func withAddress(path string, use func(*net.UnixAddr) error) error {
	if len(path) <= longestAddress {
		return use(&net.UnixAddr{Net: "unix", Name: path})
	}
	// TMPDIR may itself be too long.
	private, err := os.MkdirTemp("/tmp", "muster-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(private)
	link := filepath.Join(private, "to")
	if err := os.Symlink(filepath.Dir(path), link); err != nil {
		return err
	}
	return use(&net.UnixAddr{Net: "unix", Name: filepath.Join(link, filepath.Base(path))})
}
