package run

import (
	"github.com/muster/muster/agent/internal/gate"
)

// failure is why a step did not pass. A nil one means that it did.
type failure struct {
	// message is not masked yet.
	message string
	causes  []error
	// repeatable is set when what failed had changed nothing, so that the daemon
	// may try again unasked.
	repeatable bool
	// hold is set when an approval would let the step go on.
	hold *gate.Hold
}

// failedWith is nil for a nil error.
func failedWith(err error) *failure {
	if err == nil {
		return nil
	}
	return &failure{message: err.Error(), causes: []error{err}}
}

// harmless is a failure that is repeatable.
func harmless(err error) *failure {
	failed := failedWith(err)
	failed.repeatable = true
	return failed
}

// after puts words before the message. It is nil for a nil failure.
func (f *failure) after(words string) *failure {
	if f == nil {
		return nil
	}
	return &failure{message: words + " " + f.message, causes: f.causes, repeatable: f.repeatable, hold: f.hold}
}
