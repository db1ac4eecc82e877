package loan

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func peerOfSocket(fd int) (Account, error) {
	credentials, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Account{}, err
	}
	account := Account{UID: int(credentials.Uid), GID: int(credentials.Gid)}

	// x/sys has no call for an option that is a list.
	const mostGroups, idSize = 65536, 4
	groups := make([]uint32, mostGroups)
	size := uint32(mostGroups * idSize)
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_PEERGROUPS,
		uintptr(unsafe.Pointer(&groups[0])), uintptr(unsafe.Pointer(&size)), 0)
	// Kernels before 4.13 do not tell, and the account then has only its own group.
	if errno == 0 {
		for _, group := range groups[:size/idSize] {
			account.Groups = append(account.Groups, int(group))
		}
	}
	return account, nil
}
