"""Save the round trip of the chmod that follows nearly every file that Ansible sends.

The helper makes the file executable as it writes it. If anything but that chmod
comes next, the file first gets its mode back.
"""

from __future__ import annotations

import posixpath
import shlex
from typing import NamedTuple

from . import command


class Foreseen(NamedTuple):
    path: str
    # mode is the file's own, in octal.
    mode: str

    def has_done(self, cmd: str) -> bool:
        try:
            _, script = command.parse_plain(cmd)
        except command.Inexact:
            return False
        paths = [posixpath.dirname(self.path) + "/", self.path]
        return any(script == shlex.join(["chmod", bits, *paths]) for bits in ("u+x", "u+rwx"))

    def undo(self) -> str:
        return "/bin/sh -c " + shlex.quote(shlex.join(["chmod", self.mode, self.path]) + command.SUFFIX)
