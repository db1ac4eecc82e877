"""A worker's side of the talk with the keeper."""

from __future__ import annotations

import atexit
import os
import socket
import subprocess
import sys
from typing import Any

from . import wire
from .command import Inexact
from .link import Link

KEEPER_MAIN = (
    "import sys; sys.path[0] = sys.argv[1]; from muster_accelerate import keeper;"
    " keeper.main(int(sys.argv[2]), int(sys.argv[3]))"
)


def start_keeper() -> socket.socket:
    """Start the keeper of this process, and give the socket by which its forks reach it."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    root = os.path.dirname(os.path.dirname(__file__))
    with theirs:
        keeper = subprocess.Popen(
            [sys.executable, "-S", "-c", KEEPER_MAIN, root, str(theirs.fileno()), str(os.getpid())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    # The last to be registered runs first.
    atexit.register(keeper.wait)
    atexit.register(keeper.terminate)
    return ours


class Lease:
    """Holds at most one link to a host. Closing it ends a link that was not given back."""

    def __init__(self, door: socket.socket, address: str, route: str = "") -> None:
        self.host = {"address": address, "route": route}
        self.link: Link | None = None
        self.keeper, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(door, [b"."], [theirs.fileno()])
            except OSError:
                self.keeper.close()
                raise Inexact("the keeper of the links has ended") from None

    def __enter__(self) -> Lease:
        return self

    def __exit__(self, *_: object) -> None:
        self.drop()
        self.keeper.close()

    def drop(self) -> None:
        if self.link:
            self.link.close()
        self.link = None

    def ask(self, do: str, **fields: Any) -> wire.Header:
        """Send a request. If the reply comes with a link, that is then self.link."""
        try:
            self.keeper.sendall(wire.encode({"do": do, **self.host, **fields}))
            _, fds, _, _ = socket.recv_fds(self.keeper, 1, 3)
            reply, _ = wire.receive(self.keeper.recv)
        except (OSError, EOFError):
            raise Inexact("the keeper of the links could not give one") from None
        if do in ("borrow", "start", "return"):
            self.drop()
        if fds:
            self.link = Link(fds, self.keeper.fileno(), reply.get("memo", {}))
        return reply
