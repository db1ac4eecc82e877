package provision

import (
	"errors"
	"io"
	"time"
)

// Step is a job with the rules for trying it and for judging the tries.
type Step struct {
	Job
	// Attempts counts all tries; less than 1 means 1.
	Attempts                              int
	AttemptPause, PauseBefore, PauseAfter time.Duration
	// ExitCodes are the good codes; none means 0. HaltCodes fail the step
	// with no further try.
	ExitCodes, HaltCodes []int
	// StoreResult makes standard output the step's result.
	StoreResult bool
	// Sensitive keeps all of the step's output from the Tracker and from errors.
	Sensitive bool
	// StructuredResultFile is a JSON file that the step writes. A relative
	// path starts at Dir.
	StructuredResultFile string
	// Patience is how long a lost connection is tried again, once the job's
	// own time is up. The default is two minutes.
	Patience time.Duration
	// Hide, if set, masks the secrets in what an error quotes of the output. It is
	// given the text before that is cut.
	Hide func(text string) string
	// Prepare, if set, may change the job of one attempt before it starts.
	Prepare func(attemptID string, job Job) Job
	// Judge, if set, decides in place of ExitCodes whether an attempt that ran
	// to its end has passed.
	Judge func(attemptID string, exit Exit) error
}

// Progress is what must be remembered to carry on with a step after a crash.
type Progress struct {
	// Attempt counts from 1, and is saved before that attempt starts.
	Attempt int `json:"attempt,omitempty"`
	// Launched means that the host has confirmed the attempt's start.
	Launched bool `json:"launched,omitempty"`
	// BootID is the boot that a reboot is to end.
	BootID string `json:"boot_id,omitempty"`
}

// Tracker connects a step to the journal. Save and Output may be nil.
type Tracker struct {
	// Progress is what was last saved, or zero for a step that is new.
	Progress Progress
	// Save must have made the progress durable when it returns.
	Save func(Progress) error
	// Output gives the place for one attempt's output, which it always gets
	// from the first byte, also when the attempt is picked up after a crash.
	Output func(attempt int) io.Writer
}

// Result is what a step that passed leaves for later steps.
type Result struct {
	// Stdout has no trailing line breaks, as with a shell's $(...).
	Stdout string
	// Structured is decoded JSON, with json.Number for numbers.
	Structured any
}

var (
	// ErrCancelled, as the cause of a context's end, makes Run cancel the job.
	// With any other cause the job is left running.
	ErrCancelled = errors.New("cancelled")
	// ErrOutcomeUnknown means that a job may have run, and nothing tells how it ended.
	ErrOutcomeUnknown = errors.New("the outcome is unknown")
)
