"""The process that owns the links, and lends each to one worker at a time.

Workers reach it through a socket that they inherit, which has no name. A link
that is not given back is in an unknown state, and is ended.
"""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from typing import Any

from . import wire

# sshd allows a connection ten sessions, and ordinary tasks need some.
IDLE_PER_HOST = 5
# Less than a helper's own patience, so that no helper ends as it is borrowed.
IDLE_SECONDS = 300
# How long a helper that is told to end is waited for.
GOODBYE_SECONDS = 10


class Link:
    def __init__(self, key: str, argv: list[str], is_guest: bool) -> None:
        self.key = key
        self.is_guest = is_guest
        self.memo: wire.Header = {}
        self.idle_since = 0.0
        pipe = subprocess.PIPE
        self.ssh = subprocess.Popen(argv, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe)
        self.pipes = [pipe for pipe in (self.ssh.stdin, self.ssh.stdout, self.ssh.stderr) if pipe]

    def end(self, patience: float = 0) -> None:
        """The helper ends with its input, and ssh with the helper."""
        self.pipes[0].close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.ssh.wait(patience)
        for pipe in self.pipes:
            pipe.close()
        self.ssh.kill()
        self.ssh.wait()


class Host:
    """The links that one ssh command line makes, and what workers have learnt about them."""

    def __init__(self) -> None:
        self.was_reset = False
        self.idle: list[Link] = []
        self.notes: dict[str, Any] = {}


class Keeper:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        # By address, then by route.
        self.hosts: dict[str, dict[str, Host]] = {}
        self.lent: set[Link] = set()

    def attend(self, worker: socket.socket) -> None:
        """Answer one worker until it hangs up."""
        link = None
        with worker, contextlib.suppress(EOFError, OSError):
            request, _ = wire.receive(worker.recv)
            with self.lock:
                host = self.hosts.setdefault(request["address"], {}).setdefault(request["route"], Host())
            while True:
                link, reply = self.answer(request, host, link)
                lends = link is not None and request["do"] in ("borrow", "start")
                fds = [pipe.fileno() for pipe in link.pipes] if link and lends else []
                socket.send_fds(worker, [b"."], fds)
                worker.sendall(wire.encode(reply))
                request, _ = wire.receive(worker.recv)
        self.discard(link)

    def answer(self, request: wire.Header, host: Host, held: Link | None) -> tuple[Link | None, wire.Header]:
        """Give the link that the worker holds afterwards, and the reply."""
        do = request["do"]
        if request.get("dismiss"):
            self.dismiss_guests(request["address"], request.get("key"))
        if do == "borrow":
            self.discard(held)
            return self.lend(host, request["key"])
        if do == "start":
            self.discard(held)
            link = Link(request["key"], request["argv"], request["guest"])
            with self.lock:
                self.lent.add(link)
            return link, {}
        if do == "return" and held:
            held.memo = request["memo"]
            self.take_back(host, held)
            return None, {}
        if do == "reset":
            self.reset(request["address"])
        with self.lock:
            host.notes.update(request.get("notes", {}))
            return held, {"notes": dict(host.notes)}

    def lend(self, host: Host, key: str) -> tuple[Link | None, wire.Header]:
        with self.lock:
            for link in reversed(host.idle):
                if link.key == key:
                    host.idle.remove(link)
                    self.lent.add(link)
                    return link, {"memo": link.memo, "idle": time.monotonic() - link.idle_since}
            return None, {"notes": dict(host.notes), "connected": any(map(is_live, host.idle))}

    def take_back(self, host: Host, link: Link) -> None:
        link.idle_since = time.monotonic()
        with self.lock:
            self.lent.discard(link)
            host.idle.append(link)
            room = 0 if host.was_reset else IDLE_PER_HOST
            surplus = [host.idle.pop(0) for _ in range(len(host.idle) - room)]
        for old in surplus:
            old.end()

    def discard(self, link: Link | None) -> None:
        if link:
            with self.lock:
                self.lent.discard(link)
            link.end()

    def dismiss_guests(self, address: str, but: str | None) -> None:
        """The next task may change or remove a user, which fails while that user has a process."""
        links = []
        with self.lock:
            for host in self.hosts.get(address, {}).values():
                links += [link for link in host.idle if link.is_guest and link.key != but]
                host.idle = [link for link in host.idle if link not in links]
        for link in links:
            link.end(GOODBYE_SECONDS)

    def reset(self, address: str) -> None:
        """End the idle links to an address. Those that are lent end as they come back."""
        links = []
        with self.lock:
            for host in self.hosts.pop(address, {}).values():
                host.was_reset = True
                links += host.idle
                host.idle = []
        for link in links:
            link.end(GOODBYE_SECONDS if link.is_guest else 0)

    def expire(self, before: float) -> None:
        expired = []
        with self.lock:
            for host in [host for routes in self.hosts.values() for host in routes.values()]:
                while host.idle and host.idle[0].idle_since < before:
                    expired.append(host.idle.pop(0))
        for link in expired:
            link.end()

    def close(self) -> None:
        self.expire(float("inf"))
        with self.lock:
            for link in self.lent:
                link.ssh.kill()


def is_live(link: Link) -> bool:
    return link.ssh.poll() is None


def main(door_fd: int, ansible_pid: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # Each link takes three descriptors. Some systems refuse, and then fewer links are made.
    with contextlib.suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 1 << 16), most))
    door = socket.socket(fileno=door_fd)
    door.settimeout(0.2)
    keeper = Keeper()
    try:
        # Workers can outlive an Ansible that was killed, so the door's end tells nothing.
        while os.getppid() == ansible_pid:
            try:
                _, fds, _, _ = socket.recv_fds(door, 1, 1)
            except socket.timeout:
                keeper.expire(time.monotonic() - IDLE_SECONDS)
                continue
            for fd in fds:
                threading.Thread(target=keeper.attend, args=(socket.socket(fileno=fd),), daemon=True).start()
    finally:
        keeper.close()
