"""Find the archive in a module's wrapper, so that each helper is sent it once."""

from __future__ import annotations

import hashlib
import re
from typing import NamedTuple

from . import wire
from .command import Inexact

# A task's arguments are written with repr, so they hold no line break that could match.
ARCHIVE_START = re.compile(rb"""\n *(?:ZIPDATA = |zip_data=)(['"]+)(?=UEsDB)""")


class Payload(NamedTuple):
    # wrapper has the name wire.ARCHIVE where it had the archive, which is base64.
    wrapper: bytes
    archive: bytes
    digest: str


def split(module: bytes) -> Payload:
    match = ARCHIVE_START.search(module)
    if not match or b"\n_ANSIBALLZ_WRAPPER = True" not in module[: match.start()]:
        raise Inexact("the input is not a Python module")
    start = match.end()
    end = module.index(match[1], start)
    archive = module[start:end]
    wrapper = module[: match.start(1)] + wire.ARCHIVE.encode() + module[end + len(match[1]) :]
    return Payload(wrapper, archive, hashlib.sha256(archive).hexdigest())
