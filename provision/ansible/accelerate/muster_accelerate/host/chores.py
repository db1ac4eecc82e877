"""Make, open up and remove a task's temporary folder without starting a process.

Only Ansible's own three commands are known, on paths that the shell would leave
as they are. Each can be repeated, so whatever goes wrong is left for the shell
to meet and tell.
"""

import contextlib
import os
import re
import stat
from typing import Optional

PATH = r"/[\w./+-]*"
NAME = r"ansible-tmp-[\d.-]+"

MAKE = re.compile(
    rf'\( umask 77 && mkdir -p "` echo ({PATH}) `" ?&& mkdir "` echo (\1/?({NAME})) `"'
    r' && echo \3="` echo \2 `" \)',
    re.ASCII,
)
PERMIT = re.compile(rf"chmod u\+(x|rwx) ({PATH}/{NAME}/)((?: \2[\w.+-]+)*)", re.ASCII)
REMOVE = re.compile(rf"rm -f -r ({PATH}/{NAME})/ > /dev/null 2>&1", re.ASCII)


def attempt(script: str) -> Optional[bytes]:
    """Give what the script prints, or None if the shell must run it."""
    with contextlib.suppress(OSError):
        match = MAKE.fullmatch(script)
        if match:
            make(match[2])
            return f"{match[3]}={match[2]}\n".encode()
        match = PERMIT.fullmatch(script)
        if match:
            for path in [match[2], *match[3].split()]:
                permit(path, stat.S_IXUSR if match[1] == "x" else stat.S_IRWXU)
            return b""
        match = REMOVE.fullmatch(script)
        if match:
            remove(match[1])
            return b""
    return None


def make(folder: str) -> None:
    # A default ACL overrules the umask but not a mode, so this is not mkdir with 0o700.
    before = os.umask(0o77)
    try:
        os.mkdir(folder)
    finally:
        os.umask(before)


def permit(path: str, bits: int) -> None:
    os.chmod(path, stat.S_IMODE(os.stat(path).st_mode) | bits)


def permit_ahead(path: bytes) -> bytes:
    """Do what chmod u+x and chmod u+rwx would both do to a file and its folder, and give the file's old mode.

    Where they would differ, or fail, or change the folder, do nothing and give nothing.
    """
    with contextlib.suppress(OSError):
        folder = os.stat(os.path.dirname(path))
        mode = stat.S_IMODE(os.stat(path).st_mode)
        if folder.st_uid == os.geteuid() and folder.st_mode & 0o700 == 0o700 and mode & 0o600 == 0o600:
            os.chmod(path, mode | stat.S_IXUSR)
            return b"%o" % mode
    return b""


def remove(folder: str) -> None:
    """Follow no link. A folder within the folder is an error."""
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        for name in os.listdir(fd):
            os.unlink(name, dir_fd=fd)
    finally:
        os.close(fd)
    os.rmdir(folder)
