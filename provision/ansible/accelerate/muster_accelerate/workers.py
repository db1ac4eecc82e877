"""Do once, in Ansible's main process, what each of its workers would do again after the fork."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os

import jinja2  # type: ignore

from . import handshake

# Filters import the first, and from ansible-core 2.19 on every module needs the others.
# No plugin belongs here: once imported, it would hide a project's own of the same name.
IMPORTS = (
    "ansible.utils.encrypt",
    "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
)

# More objects than the syntax tree of a module has. Ansible parses dozens to pack one.
COLLECT_AFTER = 50_000


def prepare() -> None:
    handshake.program()
    for name in IMPORTS:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    # This compiles the regular expressions that every template needs.
    jinja2.Environment(trim_blocks=True).parse("")
    # A worker that collected Ansible's lasting objects would copy the memory that it shares.
    gc.freeze()
    os.register_at_fork(after_in_child=lambda: gc.set_threshold(COLLECT_AFTER))
