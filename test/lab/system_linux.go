package lab

import (
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// tiedToParent also keeps the child from the terminal's Ctrl-C, so that
// clean-up happens in order.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func inNewNetwork() *syscall.SysProcAttr {
	attributes := tiedToParent()
	attributes.Cloneflags = syscall.CLONE_NEWNET
	return attributes
}

// inNetwork calls open on a thread that is in the host's network for that
// time. A socket stays in the network in which it was made.
func (h *Host) inNetwork(open func() error) error {
	if h.namespace == nil {
		return open()
	}
	runtime.LockOSThread()
	// The thread must go back and live on: its end would kill the children it started.
	defer runtime.UnlockOSThread()
	own, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer own.Close()
	theirs, err := os.Open(h.namespacePath())
	if err != nil {
		return err
	}
	defer theirs.Close()
	if err := unix.Setns(int(theirs.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	defer func() {
		if err := unix.Setns(int(own.Fd()), unix.CLONE_NEWNET); err != nil {
			panic(err)
		}
	}()
	return open()
}
