"""Notice the changes after which a new login, sudo or Python would differ from the helper."""

import contextlib
import os
import pwd
import site
import sys
from typing import Dict, Iterable, List, Optional, Tuple

SYSTEM_FILES = """
    /etc/passwd /etc/group /etc/shadow /etc/nsswitch.conf /etc/login.defs /etc/sudoers /etc/sudo.conf
    /etc/environment /etc/default/locale /etc/locale.conf /usr/lib/locale /usr/lib/locale/locale-archive
    /etc/localtime /etc/hostname /etc/ld.so.cache /etc/ld.so.preload /etc/selinux/config /etc/os-release
    /etc/profile /etc/bash.bashrc /etc/bashrc /etc/zshenv /etc/zsh/zshenv /etc/ssh/sshrc
    /etc/ssl/openssl.cnf /etc/pki/tls/openssl.cnf /etc/crypto-policies/back-ends/opensslcnf.config
""".split()
SYSTEM_FOLDERS = "/etc/sudoers.d /etc/pam.d /etc/security /etc/security/limits.d /etc/profile.d".split()
HOME_FILES = ".bashrc .zshenv .cshrc .tcshrc .pam_environment .ssh/environment .ssh/rc".split()

Mark = Optional[Tuple[int, ...]]


class Stamp:
    def __init__(self) -> None:
        self.marks: Dict[str, Mark] = {}
        self.watch(SYSTEM_FILES)
        if "OPENSSL_CONF" in os.environ:
            self.watch([os.environ["OPENSSL_CONF"]])
        for folder in SYSTEM_FOLDERS:
            self.watch([folder] + entries(folder, ""))
        self.watch(os.path.join(home, name) for home in homes() for name in HOME_FILES)
        self.watch([sys.executable, os.path.join(sys.prefix, "pyvenv.cfg")])
        # Installing, upgrading or removing a package changes the folder that holds it.
        for folder in set(sys.path + site_folders()):
            self.watch([folder] + entries(folder, ".pth"))
        self.watch_imported()
        self.folder = os.getcwd()
        self.folder_identity = identity(self.folder)
        # The platform module remembers the host's name, which can change without any file.
        self.uname = os.uname()

    def watch(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self.marks:
                self.marks[path] = mark(path)

    def watch_imported(self) -> None:
        """Watch the files of the modules in memory that are not Python's own."""
        for module in list(sys.modules.values()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(path, str) and not is_standard(path) and os.path.exists(path):
                self.watch([path])

    def changed(self) -> bool:
        # The working directory may have been replaced, or have had a disk mounted on it.
        moved = identity(self.folder) != self.folder_identity
        renamed = os.uname() != self.uname
        return moved or renamed or any(mark(path) != before for path, before in self.marks.items())


def is_standard(path: str) -> bool:
    """Tell whether a file belongs to Python's standard library."""
    return path.startswith(os.path.dirname(os.__file__) + "/") and "-packages/" not in path


def mark(path: str) -> Mark:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def identity(path: str) -> Mark:
    found = mark(path)
    return found and found[:2]


def entries(folder: str, suffix: str) -> List[str]:
    try:
        return [os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(suffix)]
    except OSError:
        return []


def homes() -> List[str]:
    """Give this user's home, and that of the login from which sudo was run."""
    found = [os.path.expanduser("~"), os.getcwd()]
    with contextlib.suppress(KeyError):
        found.append(pwd.getpwnam(os.environ["SUDO_USER"]).pw_dir)
    return found


def site_folders() -> List[str]:
    """Give the places for packages, including those that Python skipped because they are not there yet."""
    return site.getsitepackages() + [site.getusersitepackages()]
