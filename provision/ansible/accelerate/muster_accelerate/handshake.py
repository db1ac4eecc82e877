"""Turn the Python at the end of a new link into a helper."""

from __future__ import annotations

import functools
import json
import pkgutil
from typing import Any

from .link import Link

SHIPPED = """
    wire host.serve host.child host.chores host.finish host.stamp host.modules host.importer host.warm
""".split()

GREETING = b"muster-helper:"

# With passwd_tries=1, sudo says only this of a wrong password, and Ansible does not look for it.
LAST_REFUSAL = b"incorrect password attempt"

# One line that Python 2 can parse, and that any login shell passes on unchanged.
BOOT = (
    "import os,sys;"
    "fit=sys.version_info>=(3,6) and not os.isatty(0);"
    'os.write(1,b"muster"+b"-helper:"+(fit and b"y" or b"n"));'
    'fit and eval(compile(sys.stdin.buffer.read({size}),"muster-helper","exec"))'
)


class Unsupported(Exception):
    """No helper can run under this command. The text says why."""


class WrongPassword(Exception):
    pass


@functools.lru_cache(maxsize=None)
def program() -> bytes:
    sources = {"muster_accelerate." + name: source(name).decode() for name in SHIPPED}
    return f"SOURCES = {json.dumps(sources)}\n".encode() + source("host.boot")


def source(name: str) -> bytes:
    return pkgutil.get_data("muster_accelerate", name.replace(".", "/") + ".py") or b""


def arguments() -> tuple[str, str]:
    return "-c", BOOT.format(size=len(program()))


def greet(link: Link, interpreter: str, become: Any, password: bytes) -> None:
    """Answer sudo if it asks, and send the helper's code. become is Ansible's plugin, or None."""
    answered = False
    while GREETING not in link.received:
        if become and password:
            asks = become.check_password_prompt(link.complaints)
            refuses = become.check_incorrect_password(link.complaints) or LAST_REFUSAL in link.complaints
            if answered and (asks or refuses):
                raise WrongPassword
            if asks:
                link.complaints = b""
                link.write(password + b"\n")
                answered = True
                continue
        link.pump()
    # What comes before the greeting is from login scripts.
    link.received = link.received.partition(GREETING)[2]
    if link.read(1) != b"y":
        raise Unsupported("the host's Python is older than 3.6, or ssh asks for a terminal")
    link.write(program())
    header, _ = link.receive()
    if not header["linux"]:
        raise Unsupported("the host does not run CPython on Linux")
    if header["executable"] != interpreter:
        raise Unsupported("the interpreter is a wrapper around another")
    link.complaints = b""
