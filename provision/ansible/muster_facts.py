"""Stand in front of the project's fact cache, and file facts by machine.

Ansible files them by inventory name. A replacement takes its predecessor's
name, and every workspace has the same names.

This file must load on Ansible 2.5 with Python 2.7, hence the type comments.
"""

# mypy: disallow-untyped-defs

from __future__ import absolute_import, division, print_function

import hashlib
import json
import os
import socket

from ansible import constants  # type: ignore
from ansible.errors import AnsibleError  # type: ignore
from ansible.plugins.cache import BaseCacheModule  # type: ignore
from ansible.plugins.loader import cache_loader  # type: ignore

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Set  # noqa: F401

DOCUMENTATION = """
    name: muster_facts
    cache: muster_facts
    short_description: keeps each machine's facts apart
    description:
      - Hands facts to the project's own cache plugin, under a key for each machine.
"""


def read(name):
    # type: (str) -> Any
    """Load a file that muster has put beside this one."""
    with open(os.path.join(os.path.dirname(__file__), name)) as file:
        return json.load(file)


def digest(*parts):
    # type: (*Any) -> str
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode("ascii")).hexdigest()[:20]


class CacheModule(BaseCacheModule):
    # From 2.19 Ansible encodes what goes into a persistent cache. It does that for
    # the project's plugin, and must not do it twice.
    _persistent = False

    def __init__(self, *args, **kwargs):
        # type: (*Any, **Any) -> None
        name = read("plugin.json")
        self._store = cache_loader.get(name, *args, **kwargs)
        if self._store is None:
            raise AnsibleError("Unable to load the facts cache plugin (%s)." % name)
        owners = read("owners.json")
        self._scope = owners["scope"]  # type: str
        self._machines = owners["machines"] or {}  # type: Dict[str, str]
        self._fleet = digest(self._machines)
        self._stored = set()  # type: Set[str]

    def _key(self, name):
        # type: (str) -> str
        if name in self._machines:
            owner = self._machines[name]
        elif name in constants.LOCALHOST:
            # Several controllers can share one cache.
            owner = socket.gethostname()
        else:
            # A name from add_host may stand for any of the inventory's machines.
            owner = self._fleet
        return u"{0}.{1}".format(name, digest(self._scope, owner))

    def get(self, key):
        # type: (str) -> Any
        return self._store.get(self._key(key))

    def set(self, key, value):
        # type: (str, Any) -> None
        self._stored.add(key)
        self._store.set(self._key(key), value)

    def contains(self, key):
        # type: (str) -> bool
        return bool(self._store.contains(self._key(key)))

    def delete(self, key):
        # type: (str) -> None
        self._store.delete(self._key(key))

    def keys(self):
        # type: () -> List[str]
        return [name for name in self._stored.union(self._machines) if self.contains(name)]

    def flush(self):
        # type: () -> None
        for name in self.keys():
            self.delete(name)

    def copy(self):
        # type: () -> Dict[str, Any]
        return {name: self.get(name) for name in self.keys()}
