package main

import (
	"os"
	"os/user"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
)

// refuseRoot keeps root out of the service's directory, where it would leave files
// that the service cannot read.
func (a *app) refuseRoot(cmd *cobra.Command) error {
	dir := a.namedStateDir()
	if os.Geteuid() != 0 || dir == "" {
		return nil
	}
	if owner := homeOwner(dir, user.LookupId); owner != nil && owner.Uid != "0" {
		return usagef("%s belongs to the user %s, who could not read what root writes there; run: sudo -u %[2]s %s ...",
			dir, owner.Username, cmd.CommandPath())
	}
	return nil
}

// homeOwner returns the user who owns the folder and has it as home, or nil. That
// tells the service's directory from a container's volume, which only has an owner.
func homeOwner(dir string, lookup func(uid string) (*user.User, error)) *user.User {
	info, err := os.Stat(dir)
	if err != nil {
		return nil
	}
	owner, err := lookup(strconv.Itoa(int(info.Sys().(*syscall.Stat_t).Uid)))
	if err != nil {
		return nil
	}
	if home, err := os.Stat(owner.HomeDir); err != nil || !os.SameFile(home, info) {
		return nil
	}
	return owner
}
