"""The three pipes of an ssh process whose remote command is a helper."""

from __future__ import annotations

import os
import select
import time

from . import wire

# How much of ssh's standard error is kept, to say why a link was lost.
COMPLAINT_LIMIT = 16 << 10


class Link:
    """Its methods raise EOFError once the link is lost, and TimeoutError after the deadline."""

    def __init__(self, fds: list[int], keeper_fd: int, memo: wire.Header) -> None:
        self.stdin, self.stdout, self.stderr = fds
        # memo is what the next borrower must know about this helper.
        self.memo = memo
        self.deadline: float | None = None
        self.unsent = memoryview(b"")
        self.received = b""
        self.complaints = b""
        self.poll = select.poll()
        for fd in fds:
            os.set_inheritable(fd, False)
            os.set_blocking(fd, False)
        for fd in (self.stdout, self.stderr, keeper_fd):
            self.poll.register(fd, select.POLLIN)

    def close(self) -> None:
        for fd in (self.stdin, self.stdout, self.stderr):
            os.close(fd)

    def write(self, data: bytes) -> None:
        self.unsent = memoryview(data)
        self.poll.register(self.stdin, select.POLLOUT)
        while self.unsent:
            self.pump()
        self.poll.unregister(self.stdin)

    def read(self, size: int) -> bytes:
        while not self.received:
            self.pump()
        data = self.received[:size]
        self.received = self.received[size:]
        return data

    def receive(self) -> tuple[wire.Header, bytes]:
        return wire.receive(self.read)

    def pump(self) -> None:
        """Wait until some pipe is ready, and move its bytes."""
        wait = None if self.deadline is None else max(self.deadline - time.monotonic(), 0) * 1000
        ready = {fd for fd, _ in self.poll.poll(wait)}
        if not ready:
            raise TimeoutError
        if self.stderr in ready:
            chunk = os.read(self.stderr, 1 << 16)
            self.complaints = (self.complaints + chunk)[-COMPLAINT_LIMIT:]
            if not chunk:
                self.poll.unregister(self.stderr)
        elif self.stdout in ready:
            chunk = os.read(self.stdout, 1 << 16)
            if not chunk:
                raise EOFError
            self.received += chunk
        elif self.stdin in ready:
            try:
                self.unsent = self.unsent[os.write(self.stdin, self.unsent) :]
            except BrokenPipeError:
                raise EOFError from None
        else:
            # The keeper says nothing unasked, so it has ended, and Ansible with it.
            raise EOFError
