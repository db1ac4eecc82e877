package main

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/agent/desired"
)

// input is what a command line brings of its own. With a state of its own and no
// configuration, a command is not about the service.
type input struct {
	// inArguments is set when they name the state or the configuration.
	inArguments bool
	// mayBePiped is set when standard input is the state if nothing else is.
	mayBePiped bool
	// plans are the files of Terraform plans.
	plans []string
}

func inputOf(cmd *cobra.Command, args []string) input {
	switch cmd.Name() {
	case "validate":
		return input{inArguments: len(args) > 0}
	case "hosts":
		return input{inArguments: len(args) > 0, mayBePiped: true}
	case "explain":
		return input{inArguments: len(args) > 1, mayBePiped: true}
	case "apply", "adopt", "check", "approve", "retry":
		return input{mayBePiped: true}
	case "plan", "drain":
		hasPlan := len(args) > 0 && (cmd.Name() == "plan" || slices.ContainsFunc(args, namesPlan))
		if hasPlan {
			return input{plans: slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-" })}
		}
		return input{mayBePiped: true}
	}
	return input{}
}

// stateIsAtHand reports whether MUSTER_SOURCE or the current directory gives a state.
func stateIsAtHand() bool { return os.Getenv("MUSTER_SOURCE") != "" || desired.InWorkingDirectory() }

func (a *app) bringsState(in input) bool { return stateIsAtHand() || in.mayBePiped && a.stdinHasData() }

// stdinHasData waits for the first byte or the end of a pipe, and takes nothing from it.
func (a *app) stdinHasData() bool {
	info, err := a.stdin.Stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return err == nil && info.Mode().IsRegular() && info.Size() > 0
	}
	slow := time.AfterFunc(time.Second, func() {
		a.tell("muster: waiting for a state on standard input. If the service's is meant, use 'ssh -t' or add </dev/null")
	})
	defer slow.Stop()
	fd := int(a.stdin.Fd())
	polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(polled, -1); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if info.Mode()&fs.ModeSocket != 0 {
		length, _, _ := unix.Recvfrom(fd, make([]byte, 1), unix.MSG_PEEK)
		return length > 0
	}
	return polled[0].Revents&unix.POLLIN != 0
}
