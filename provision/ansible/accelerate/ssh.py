"""Stand in for Ansible's ssh connection plugin, under the same name.

A plugin of this name serves every host that would have used Ansible's own, and
playbooks still see "ssh" in ansible_connection. On a version of Ansible that the
accelerator does not know, this module is that plugin and nothing more.

This file must load on Ansible 2.5 with Python 2.7.
"""

from __future__ import absolute_import, division, print_function

import json
import os
import sys

import ansible.plugins.connection  # type: ignore
from ansible.release import __version__ as ansible_version  # type: ignore

OLDEST = (2, 14)
NEWEST = (2, 20)


def load_builtin(path):
    # type: (str) -> dict[str, object]
    """Run Ansible's plugin, which cannot be imported because this module has its name."""
    names = {"__name__": __name__, "__file__": path}  # type: dict[str, object]
    with open(path, "rb") as source:
        exec(compile(source.read(), path, "exec", dont_inherit=True), names)
    return names


def declare_options(path):
    # type: (str) -> None
    """Old versions look for a plugin's options in the text of its file, and this one has none."""
    from ansible.plugins.loader import connection_loader  # type: ignore

    load = connection_loader._load_config_defs
    if "module" not in load.__code__.co_varnames:
        load("ssh", path)


builtin_path = os.path.join(os.path.dirname(ansible.plugins.connection.__file__), "ssh.py")
builtin = load_builtin(builtin_path)
globals().update((name, value) for name, value in builtin.items() if not name.startswith("__"))

release = tuple(int(number) for number in ansible_version.split(".")[:2])
if (2, 5) <= release < OLDEST:
    declare_options(builtin_path)

# Taken out of the environment, so that an Ansible which a task starts is an ordinary one.
events_path = os.environ.pop("MUSTER_ACCELERATE", None)
if events_path and OLDEST <= release <= NEWEST:
    sys.path.append(os.path.join(os.path.dirname(os.path.dirname(__file__)), "accelerate.zip"))
    from muster_accelerate import plugin

    globals().update(plugin.extend(builtin, events_path))
elif events_path:
    with open(events_path, "a") as events:
        events.write(json.dumps({"event": "unknown_version", "message": ansible_version}) + "\n")
