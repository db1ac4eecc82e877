package lab

import (
	"fmt"
	"os"
	"path/filepath"
)

// throwAwayRootScript takes the folder of the layers, and the lab's.
const throwAwayRootScript = `cd %q
mount -t overlay overlay -o lowerdir=/,upperdir=changes,workdir=work,index=off root
mount --rbind /dev root/dev
mount -t proc proc root/proc
mount -o remount,bind,ro root/proc
mount -t tmpfs -o mode=755 tmpfs root/run
mkdir -p root/run/sshd root%[2]q
mount --bind %[2]q root%[2]q
cd root
pivot_root . mnt
umount -l /mnt
cd /`

// ThrowAwayRoot restarts the host on an overlay of this machine's files, so that
// its tasks may change the system. files are laid over it first, by absolute
// path. The folder that it returns has all that is written outside the lab's
// own. It needs root; see NeedRoot.
func (h *Host) ThrowAwayRoot(files map[string]string) (changes string, err error) {
	layers := h.Path("../layers")
	changes = filepath.Join(layers, "changes")
	for _, name := range []string{"changes", "work", "root"} {
		if err := os.MkdirAll(filepath.Join(layers, name), 0o755); err != nil {
			return "", err
		}
	}
	if err := writeFiles(changes, 0o644, files); err != nil {
		return "", err
	}
	// sshd reads the authorized keys as the user who logs in.
	if err := os.Chmod(h.lab.Dir, 0o755); err != nil {
		return "", err
	}
	if err := os.Chmod(h.lab.KeyFile+".pub", 0o644); err != nil {
		return "", err
	}
	// Each user has the home that the host's /etc/passwd gives.
	delete(h.Env, "HOME")
	h.Mounts = fmt.Sprintf(throwAwayRootScript, layers, h.lab.Dir) + "\n" + h.Mounts
	return changes, h.Restart()
}

// writeFiles writes files under a folder, and makes the folders that they need.
func writeFiles(dir string, mode os.FileMode, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), mode); err != nil {
			return err
		}
	}
	return nil
}
