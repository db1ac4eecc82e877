"""Take a module apart, so that a helper is sent its archive once, and compiles its wrapper once."""

from __future__ import annotations

import hashlib
import re
from typing import NamedTuple

from . import wire
from .command import Inexact

# A task's arguments are written with repr, so they hold no line break that could match.
ARCHIVE_START = re.compile(rb"""\n *(?:ZIPDATA = |zip_data=)(['"]+)(?=UEsDB)""")
# The lines that differ from task to task: the arguments, and the time.
VALUE = re.compile(
    rb"""(\n *(?:ANSIBALLZ_PARAMS = |params=|zinfo\.date_time = |date_time=))"""
    rb"""((?:['"(]|datetime\.)[ -~]*['")])(?=,?\n)"""
)


class Payload(NamedTuple):
    # wrapper has the name wire.ARCHIVE where it had the archive, which is base64.
    wrapper: bytes
    archive: bytes
    digest: str
    # values are the expressions that the wrapper now evaluates from the list wire.VALUES.
    values: list[str]


def split(module: bytes) -> Payload:
    match = ARCHIVE_START.search(module)
    if not match or b"\n_ANSIBALLZ_WRAPPER = True" not in module[: match.start()]:
        raise Inexact("the input is not a Python module")
    start = match.end()
    end = module.index(match[1], start)
    archive = module[start:end]
    wrapper = module[: match.start(1)] + wire.ARCHIVE.encode() + module[end + len(match[1]) :]
    values: list[str] = []

    def take(line: re.Match[bytes]) -> bytes:
        values.append(line[2].decode("ascii"))
        return line[1] + f"eval({wire.VALUES}[{len(values) - 1}])".encode()

    return Payload(VALUE.sub(take, wrapper), archive, hashlib.sha256(archive).hexdigest(), values)
