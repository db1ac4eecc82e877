package main

import (
	"os"
	"os/user"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
)

// writing marks a command that writes to the state directory. Run by root in the
// service's, it would leave private files that the service cannot read.
func writing(a *app, cmd *cobra.Command) *cobra.Command {
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		dir := a.namedStateDir()
		if os.Geteuid() != 0 || dir == "" {
			return nil
		}
		if owner := residentOf(dir, user.LookupId); owner != nil && owner.Uid != "0" {
			return usagef("%s belongs to the user %s, who could not read what root writes there; run: sudo -u %[2]s %s ...",
				dir, owner.Username, cmd.CommandPath())
		}
		return nil
	}
	return cmd
}

// residentOf is the folder's owner if it is also that user's home, as the
// service's is. A volume in a container merely has an owner.
func residentOf(dir string, lookup func(uid string) (*user.User, error)) *user.User {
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
