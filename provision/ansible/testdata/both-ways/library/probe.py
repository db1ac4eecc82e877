#!/usr/bin/python
"""Report the process that a module finds itself in, then spoil all of it for the next."""

import inspect
import json
import locale
import os
import pkgutil
import random
import resource
import signal
import sys
import tempfile
import time

from ansible.module_utils import basic, local_words

module = basic.AnsibleModule({})
archive = globals()["_modlib_path"]
found = {
    "ids": [os.getuid(), os.geteuid(), os.getgid(), sorted(os.getgroups())],
    "cwd": os.getcwd(),
    "umask": os.umask(0o077),
    "env": {
        name: ascii(value) for name, value in os.environ.items() if not name.startswith(("SSH_", "LAB_"))
    },
    "fds": sorted(os.listdir("/proc/self/fd")),
    "stdin": sys.stdin.read(),
    "path": sys.path,
    "argv": sys.argv,
    "files": resource.getrlimit(resource.RLIMIT_NOFILE),
    "signals": [str(signal.getsignal(number))[:30] for number in range(1, 32)],
    "encodings": [locale.getpreferredencoding(), sys.getfilesystemencoding(), sys.stdout.encoding],
    "zone": time.tzname,
    "temp": tempfile.gettempdir(),
    "spoilt": [hasattr(thing, "spoilt") for thing in (basic, json, local_words)],
    "words": local_words.WORDS,
    "own_archive": [
        path.startswith(archive) for path in (basic.__file__, inspect.getfile(basic.heuristic_log_sanitize))
    ],
    "source": len(inspect.getsource(basic))
    == len(pkgutil.get_data("ansible.module_utils", "basic.py").decode()),
}
found["env"].pop("SUDO_COMMAND", None)
basic.spoilt = json.spoilt = local_words.spoilt = True
os.environ["SPOILT"] = "yes"
os.chdir("/usr")
signal.signal(signal.SIGUSR1, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
wrapper = next(frame.frame.f_globals for frame in inspect.stack() if frame.filename == "<stdin>")
varies = {
    "random": random.random(),
    "warm": "muster_accelerate" in sys.modules,
    "values": len(wrapper.get("_muster_values", [])),
}
module.exit_json(found=found, varies=varies)
