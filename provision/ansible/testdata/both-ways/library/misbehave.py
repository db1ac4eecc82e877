#!/usr/bin/python
"""End in each of the ways that a module can."""

import atexit
import os
import shutil
import signal
import sys
import threading
import time

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common import respawn

module = AnsibleModule({"how": {}})
how = module.params["how"]
if how == "raise":
    raise ValueError("on purpose")
if how == "kill":
    shutil.rmtree(os.path.dirname(globals()["_modlib_path"]))
    os.kill(os.getpid(), signal.SIGKILL)
if how == "255":
    sys.exit(255)
if how == "babble":
    print("no JSON")
    sys.exit("and a complaint")
if how == "respawn" and not respawn.has_respawned():
    respawn.respawn_module(sys.executable)
if how == "deprecate":
    module.deprecate("on purpose", version="9.9", collection_name="lab.tools")
if how == "linger":
    unclosed = open("/srv/unclosed", "w")
    unclosed.write("flushed at the end")
    atexit.register(os.mkdir, "/srv/at-exit")
    threading.Thread(target=lambda: (time.sleep(0.2), os.mkdir("/srv/thread"))).start()
if how == "flood":
    module.exit_json(text="é" * 1_000_000)
module.exit_json(respawned=respawn.has_respawned())
