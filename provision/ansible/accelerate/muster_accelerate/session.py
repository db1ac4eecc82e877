"""Carry out one request on a helper, and start the helper if there is none."""

from __future__ import annotations

import contextlib
import hashlib
import json
import socket
import time
from typing import Any, Callable, NamedTuple

from . import handshake, wire
from .command import Inexact, Launch
from .lease import Lease
from .link import Link
from .payload import Payload

# A link that has been silent for longer may lead to a host that has restarted.
TRUSTED_SECONDS = 1.0
# After so many failed starts in a row, a command is left alone until the connection is reset.
MOST_FAILURES = 3

Outcome = tuple[int, bytes, bytes]


class LinkLost(Exception):
    """The request may have started, so it must not be tried again."""


class Target(NamedTuple):
    """How Ansible's own plugin would reach a host."""

    address: str
    ssh: list[str]
    timeout: float
    # connect logs in by the ordinary path, which knows passwords, retries and the words for errors.
    connect: Callable[[], object]
    become: Any
    become_password: bytes

    def lease(self, door: socket.socket) -> Lease:
        return Lease(door, self.address, json.dumps(self.ssh))


class Request(NamedTuple):
    header: wire.Header
    body: bytes = b""
    payload: Payload | None = None


def login_launch(door: socket.socket, target: Target) -> Launch:
    """Give a Python for the login user. One is known once a module has run as that user or as root."""
    with target.lease(door) as lease:
        notes = lease.ask("note")["notes"]
    if "login" not in notes:
        raise Inexact("no Python is known on the host yet")
    shell, interpreter = notes["login"]
    return Launch(shell, "", "", (), interpreter)


def perform(door: socket.socket, target: Target, launch: Launch, request: Request) -> Outcome:
    password = target.become_password.hex() if launch.sudo else ""
    key = hashlib.sha256(json.dumps([launch.identity(), password]).encode()).hexdigest()
    with target.lease(door) as lease:
        while True:
            link, fresh = obtain(lease, target, launch, key, bool(request.payload))
            try:
                verdict, outcome = exchange(link, request)
            except EOFError:
                raise LinkLost(link.complaints.decode(errors="replace").strip()) from None
            if "stale" not in verdict:
                break
            if fresh:
                raise Inexact("the host's Python or logins keep changing")
        # The request has run, so a keeper that is gone must not send it to the ordinary path.
        with contextlib.suppress(Inexact):
            lease.ask("return", memo=link.memo)
    if "declined" in verdict:
        raise Inexact(verdict["declined"])
    return outcome


def obtain(lease: Lease, target: Target, launch: Launch, key: str, is_task: bool) -> tuple[Link, bool]:
    """Give a link whose helper answers, and whether it is new."""
    while True:
        reply = lease.ask("borrow", key=key, dismiss=is_task)
        if not lease.link:
            return start(lease, target, launch, key, reply), True
        if answers(lease.link, reply["idle"], target.timeout):
            return lease.link, False


def answers(link: Link, idle: float, timeout: float) -> bool:
    try:
        # An idle helper says nothing, so this finds only the end of the link.
        link.deadline = 0
        with contextlib.suppress(TimeoutError):
            while True:
                link.pump()
        if idle > TRUSTED_SECONDS:
            link.deadline = time.monotonic() + timeout
            link.write(wire.encode({"do": "ping"}))
            link.receive()
    except (EOFError, TimeoutError):
        return False
    link.deadline = None
    return True


def start(lease: Lease, target: Target, launch: Launch, key: str, known: wire.Header) -> Link:
    failures, reason = known["notes"].get(key, (0, ""))
    if failures >= MOST_FAILURES:
        raise Inexact(reason)
    if not known["connected"]:
        target.connect()
    argv = [*target.ssh, launch.command(*handshake.arguments())]
    lease.ask("start", key=key, argv=argv, guest=launch.is_guest())
    link = lease.link
    assert link
    link.deadline = time.monotonic() + target.timeout
    try:
        handshake.greet(link, launch.interpreter, launch.sudo and target.become, target.become_password)
    except handshake.Unsupported as unsupported:
        note = (MOST_FAILURES, str(unsupported))
    except (EOFError, TimeoutError):
        note = (failures + 1, "the helper did not start")
    else:
        link.deadline = None
        notes: dict[str, Any] = {key: (0, "")}
        # A guest may own its Python, as with a virtualenv, and its code must not run as the login.
        if not launch.is_guest():
            notes["login"] = (launch.shell, launch.interpreter)
        lease.ask("note", notes=notes)
        return link
    lease.ask("note", notes={key: note})
    raise Inexact(note[1])


def exchange(link: Link, request: Request) -> tuple[wire.Header, Outcome]:
    header = request.header
    body = request.body
    payload = request.payload
    if payload:
        header = {**header, "digest": payload.digest, "size": len(payload.wrapper), "values": payload.values}
        body = payload.wrapper if payload.digest in link.memo else payload.wrapper + payload.archive
        link.memo[payload.digest] = True
    link.write(wire.encode(header, body))
    stdout = []
    stderr = []
    while True:
        verdict, output = link.receive()
        stdout.append(output[: verdict.get("stdout", 0)])
        stderr.append(output[verdict.get("stdout", 0) :])
        if not verdict.get("more"):
            return verdict, (verdict.get("code", 0), b"".join(stdout), b"".join(stderr))
