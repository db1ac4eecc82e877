"""End a module's child without taking the warm Python apart.

Python's own ending touches every object, and so copies all the memory that the
child shares with the helper. That takes as long as most modules do.
"""

import atexit
import contextlib
import gc
import io
import os
import sys
from typing import Set

from .stamp import is_standard


def finish(code: object, inherited: Set[str]) -> None:
    """Exit as sys.exit(code) would. inherited names the modules that the helper had imported."""
    imported = [name for name in sys.modules if name not in inherited]
    plain_code = code is None or isinstance(code, int) and 0 <= code < 256
    # Another library may count on the hooks that only Python's own ending runs.
    if not plain_code or not hasattr(gc, "freeze") or not all(map(is_known, imported)):
        raise SystemExit(code)
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    # The helper's objects are frozen, so these visit only what the module made.
    for thing in gc.get_objects():
        if issubclass(type(thing), (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)):
            with contextlib.suppress(OSError, ValueError):
                thing.flush()
    for name in imported:
        sys.modules.pop(name, None)
    gc.collect()
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream:
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
    os._exit(code if isinstance(code, int) else 0)


def is_known(name: str) -> bool:
    """Tell whether a module came in Ansible's archive, or with Python."""
    path = getattr(sys.modules[name], "__dict__", {}).get("__file__")
    return name.partition(".")[0] in ("ansible", "ansible_collections") or not path or is_standard(path)
