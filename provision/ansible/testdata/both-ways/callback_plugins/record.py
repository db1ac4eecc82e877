"""Write every result, whole, to the file that RESULTS names."""

import json
import os

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "record"
    CALLBACK_NEEDS_ENABLED = False

    def record(self, status, result):
        task, host, fields = (
            getattr(result, name, None) or getattr(result, "_" + name) for name in ("task", "host", "result")
        )
        line = {"task": f"{host.name}: {task.get_name()}", "status": status, "result": dict(fields)}
        with open(os.environ["RESULTS"], "a") as file:
            print(json.dumps(line, default=lambda value: type(value).__name__), file=file)

    def v2_runner_on_ok(self, result):
        self.record("ok", result)

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self.record("failed", result)

    def v2_runner_on_unreachable(self, result):
        self.record("unreachable", result)
