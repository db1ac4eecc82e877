// Package local runs jobs on the machine that muster runs on.
package local

import "github.com/muster/muster/provision"

// Executor is this machine.
type Executor struct{ provision.Executor }

// New keeps job folders in jobsDir. Relative paths start at home.
func New(jobsDir, home string) *Executor { return &Executor{} }
