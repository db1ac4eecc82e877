"""Answer requests, one at a time, until the link ends."""

import functools
import os
import select
import subprocess
import sys
from types import CodeType
from typing import TYPE_CHECKING, Callable, List, Optional, Union

from .. import wire
from . import child, chores
from .stamp import Stamp

if TYPE_CHECKING:
    from .modules import Modules

# A link that was cut without a word must not leave a helper for ever.
PATIENCE_SECONDS = 600


class Helper:
    def __init__(self, first_path: List[str]) -> None:
        self.first_path = first_path
        self.stamp = Stamp()
        self.modules: Optional[Modules] = None
        # The link moves to descriptors that no program inherits, and stray output cannot reach.
        self.requests = os.dup(0)
        self.replies = os.dup(1)
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)
        os.dup2(nothing, 1)
        os.close(nothing)

    def reply(self, header: wire.Header, body: bytes = b"") -> None:
        data = memoryview(wire.encode(header, body))
        while data:
            data = data[os.write(self.replies, data) :]

    def reply_done(self, stdout: bytes) -> None:
        self.reply({"stdout": len(stdout)}, stdout)

    def answer_next(self) -> Optional[Callable[[], None]]:
        """Give None, or in a module's child the function that runs the module."""
        if not select.select([self.requests], [], [], PATIENCE_SECONDS)[0]:
            raise EOFError
        request, body = wire.receive(functools.partial(os.read, self.requests))
        if request["do"] == "ping":
            self.reply({})
        elif self.stamp.changed() or self.modules and self.modules.full():
            self.reply({"stale": True})
            raise EOFError
        elif request["do"] == "put":
            self.put(request["path"].encode("latin-1"), request["mode"], body, request["foresee"])
        elif request["do"] == "shell":
            self.run_shell(request["shell"], body)
        else:
            return self.run_module(request, body)
        return None

    def put(self, path: bytes, mode: int, content: bytes, foresee: bool) -> None:
        """Writing a file can be repeated, so every failure is left for SFTP to meet and tell."""
        if not os.path.isabs(path):
            self.reply({"declined": "the path is relative"})
            return
        try:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
                file.write(content)
        except OSError:
            self.reply({"declined": "the file cannot be written"})
        else:
            self.reply_done(chores.permit_ahead(path) if foresee else b"")

    def run_shell(self, shell: str, script: bytes) -> None:
        output = chores.attempt(script.decode("latin-1"))
        if output is not None:
            self.reply_done(output)
            return
        with child.Streams() as streams:
            try:
                process = subprocess.Popen(
                    [os.fsencode(shell), b"-c", script],
                    stdin=streams.theirs[0],
                    stdout=streams.theirs[1],
                    stderr=streams.theirs[2],
                    start_new_session=True,
                )
            except OSError:
                self.reply({"declined": "the host could not start a process"})
                return
            streams.relay(self.requests, self.reply, process.wait)

    def run_module(self, request: wire.Header, body: bytes) -> Optional[Callable[[], None]]:
        if self.modules is None:
            from .modules import Modules

            self.modules = Modules(self.stamp)
        size = request["size"]
        archive = self.modules.admit(request["digest"], body[size:])
        if isinstance(archive, str):
            self.reply({"declined": archive})
            return None
        wrapper = self.modules.wrapper(request["digest"], body[:size])
        with child.Streams() as streams:
            try:
                pid = os.fork()
            except OSError:
                self.reply({"declined": "the host could not start a process"})
                return None
            if pid != 0:
                streams.relay(self.requests, self.reply, functools.partial(child.wait, pid))
                return None
            os.close(self.requests)
            os.close(self.replies)
            streams.adopt()
        self.modules.offer(archive)
        return functools.partial(self.run_in_child, request, wrapper, archive.text)

    def run_in_child(self, request: wire.Header, wrapper: Union[CodeType, bytes], archive: bytes) -> None:
        """As a method, this keeps the helper alive. Freeing its archives would copy their memory."""
        names = {wire.ARCHIVE: archive, wire.VALUES: request["values"]}
        child.run(wrapper, names, request["env"], self.first_path)


def serve(first_path: List[str]) -> Callable[[], None]:
    helper = Helper(first_path)
    try:
        is_linux = sys.platform == "linux" and sys.implementation.name == "cpython"
        helper.reply({"linux": is_linux, "executable": sys.executable})
        while True:
            run = helper.answer_next()
            if run:
                return run
    except (EOFError, BrokenPipeError):
        # A module that is running goes on, as it does when an ordinary ssh ends.
        os._exit(0)
