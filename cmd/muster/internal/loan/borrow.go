package loan

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// Find asks the services that work in a state directory. It passes over those that
// have died and those of other users. The error is for any that should have answered.
func Find(stateDir string) ([]*Loan, error) {
	var loans []*Loan
	var failures []error
	for _, path := range socketsIn(stateDir) {
		loan, err := ask(path)
		switch {
		case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		case err != nil:
			failures = append(failures, fmt.Errorf("the service at %s does not answer: %w", path, err))
		case loan.isFor(stateDir):
			loans = append(loans, loan)
		}
	}
	return loans, errors.Join(failures...)
}

func ask(path string) (*Loan, error) {
	conn, err := dial(path)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	account, err := peerOf(conn)
	if err != nil {
		return nil, err
	}
	if me := os.Geteuid(); me != 0 && me != account.UID {
		return nil, fs.ErrPermission
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	loan := &Loan{Account: account}
	return loan, json.NewDecoder(conn).Decode(loan)
}

// isFor keeps root from becoming a user who can merely write in the folder.
func (l *Loan) isFor(stateDir string) bool {
	info, err := os.Stat(stateDir)
	return err == nil && (l.Account.UID == os.Geteuid() || l.Account.UID == int(info.Sys().(*syscall.Stat_t).Uid))
}
