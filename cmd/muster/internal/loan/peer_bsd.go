//go:build darwin || freebsd

package loan

import "golang.org/x/sys/unix"

func peerOfSocket(fd int) (Account, error) {
	credentials, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return Account{}, err
	}
	// The first group is the effective one.
	account := Account{UID: int(credentials.Uid), GID: int(credentials.Groups[0])}
	for _, group := range credentials.Groups[:credentials.Ngroups] {
		account.Groups = append(account.Groups, int(group))
	}
	return account, nil
}
