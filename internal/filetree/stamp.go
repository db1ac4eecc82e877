package filetree

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

// clockTick is longer than a step of the coarse clock with which a kernel dates files.
const clockTick = 20 * time.Millisecond

// Stamp is a hash that reads no content but the patterns. It changes whenever the digest would,
// and also when a file is only touched. Take it before the digest that it stands for.
func (r Rules) Stamp(root string) (string, error) {
	stamp := sha256.New()
	justWritten := false
	err := r.walk(root, func(found file) error {
		// A folder's times are left out, because they change with skipped files too.
		if found.mode.IsDir() {
			return nil
		}
		var status unix.Stat_t
		if found.mode.IsRegular() {
			if err := unix.Stat(found.path, &status); err != nil {
				return &fs.PathError{Op: "stat", Path: found.path, Err: err}
			}
			if time.Since(time.Unix(status.Ctim.Unix())).Abs() < clockTick {
				justWritten = true
			}
		}
		fmt.Fprintf(stamp, "%q %d %q %d %d %d %d\n", found.name, found.mode, found.target,
			status.Ino, status.Size, status.Mtim.Nano(), status.Ctim.Nano())
		return nil
	})
	if err != nil {
		return "", err
	}
	if justWritten {
		// Another write within the same tick would leave the file's times as they are.
		time.Sleep(clockTick)
	}
	return hex.EncodeToString(stamp.Sum(nil)), nil
}
