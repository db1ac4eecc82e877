package backend

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/muster/muster/inventory"
)

// LockLimit bounds the size of a lock record that is read.
const LockLimit = 64 << 10

// Lock is the record that Terraform and OpenTofu keep of who holds a lock.
type Lock struct {
	ID        string
	Operation string
	Who       string
	Created   time.Time
}

// ParseLock gives the zero Lock for a record that is missing or half-written.
func ParseLock(record []byte) Lock {
	var lock Lock
	if json.Unmarshal(record, &lock) != nil {
		return Lock{}
	}
	return lock
}

// IsPlan is whether the holder is known to leave the state as it is.
func (l Lock) IsPlan() bool { return l.Operation == "OperationTypePlan" }

// Busy is what a fetch answers while the lock is held: nil for a plan.
func (l Lock) Busy() error {
	if l.IsPlan() {
		return nil
	}
	return &BusyError{Reason: "the state is locked" + l.Holder(), Locked: true}
}

// Holder is what is known of the lock, in brackets after a space, or nothing.
func (l Lock) Holder() string {
	var known []string
	if l.Operation != "" {
		known = append(known, strings.ToLower(strings.TrimPrefix(l.Operation, "OperationType")))
	}
	if l.Who != "" {
		known = append(known, "by "+l.Who)
	}
	if !l.Created.IsZero() {
		known = append(known, "since "+l.Created.UTC().Format(time.RFC3339))
	}
	if l.ID != "" {
		known = append(known, "with lock ID "+l.ID)
	}
	if len(known) == 0 {
		return ""
	}
	return " (" + inventory.Printable(strings.Join(known, " ")) + ")"
}
