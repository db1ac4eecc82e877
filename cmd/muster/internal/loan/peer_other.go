//go:build !linux && !darwin && !freebsd

package loan

import "errors"

func peerOfSocket(int) (Account, error) { return Account{}, errors.ErrUnsupported }
