//go:build !linux

package lab

import "syscall"

func tiedToParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func inNewNetwork() *syscall.SysProcAttr { return nil }

func (h *Host) inNetwork(open func() error) error { return open() }
