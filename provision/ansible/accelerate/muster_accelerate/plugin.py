"""The connection plugin: choose between a helper and Ansible's own ssh plugin."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import socket
import stat
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError  # type: ignore
from ansible.module_utils.common.text.converters import to_bytes, to_text  # type: ignore
from ansible.module_utils.common.yaml import yaml_load  # type: ignore
from ansible.utils.display import Display  # type: ignore

from . import command, handshake, payload, session, workers
from .command import Inexact
from .foresight import Foreseen
from .lease import Lease, start_keeper
from .session import Outcome, Request

# A larger file goes by SFTP, whose start is then a small part of the time.
LARGEST_FILE = 1 << 20

# A link asks nothing, and is never the master of other sessions, which would end with it.
LINK_OPTIONS = (b"-o", b"BatchMode=yes", b"-o", b"ControlMaster=no")

DONE: Outcome = (0, b"", b"")

OPTION = {
    "description": "Whether modules run in a Python that stays warm on the host.",
    "type": "bool",
    "default": True,
    "vars": [{"name": "muster_accelerate"}],
}


def extend(builtin: dict[str, Any], events_path: str) -> dict[str, Any]:
    """Give the names that make Ansible's ssh plugin, whose own are builtin, an accelerated one."""
    documentation = yaml_load(builtin["DOCUMENTATION"])
    documentation["options"]["muster_accelerate"] = OPTION
    accelerator = Accelerator(builtin, events_path, start_keeper())
    ordinary: Any = builtin["Connection"]
    split_arguments = functools.lru_cache(ordinary._split_ssh_args)

    class Connection(ordinary):
        foreseen: Foreseen | None = None

        def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> Outcome:
            if self.foreseen and not sudoable and self.foreseen.has_done(cmd):
                self.foreseen = None
                return DONE
            undo_foreseen(self)
            outcome = accelerator.execute(self, cmd, in_data, sudoable) if wanted(self) else None
            if sudoable and not outcome and is_ours(self):
                accelerator.tell_keeper(self, "note", dismiss=True)
            return outcome or super().exec_command(cmd, in_data=in_data, sudoable=sudoable)

        def put_file(self, in_path: str, out_path: str) -> Outcome:
            undo_foreseen(self)
            outcome = accelerator.put(self, in_path, out_path) if wanted(self) else None
            return outcome or super().put_file(in_path, out_path)

        def fetch_file(self, in_path: str, out_path: str) -> Any:
            undo_foreseen(self)
            return super().fetch_file(in_path, out_path)

        def reset(self) -> None:
            if is_ours(self):
                accelerator.tell_keeper(self, "reset")
            super().reset()

        @staticmethod
        def _split_ssh_args(argstring: str) -> list[str]:
            # Ansible splits the same long options several times for each command.
            return list(split_arguments(argstring))

    def is_ours(connection: Any) -> bool:
        # Another plugin that is built on ssh means something else by a command.
        return type(connection) is Connection

    def wanted(connection: Any) -> bool:
        return is_ours(connection) and connection.get_option("muster_accelerate")

    workers.prepare()
    return {"Connection": Connection, "DOCUMENTATION": json.dumps(documentation)}


class Accelerator:
    """Its methods give None for work that has not started and must take the ordinary path."""

    def __init__(self, builtin: dict[str, Any], events_path: str, door: socket.socket) -> None:
        self.builtin = builtin
        self.events_path = events_path
        self.door = door
        # Each task of each host has a fork of its own, and so its own copy of this.
        self.counted = False
        self.logins: dict[tuple[str, ...], command.Launch] = {}

    def execute(self, connection: Any, cmd: str, in_data: bytes | None, sudoable: bool) -> Outcome | None:
        try:
            if connection._shell._load_name != "sh":
                raise Inexact("the shell is neither sh nor bash")
            if in_data:
                outcome = self.run_module(connection, cmd, to_bytes(in_data))
            elif sudoable:
                raise Inexact("not pipelined, as with raw, script, async and su")
            else:
                shell, script = command.parse_plain(cmd)
                request = Request({"do": "shell", "shell": shell}, to_bytes(script))
                outcome = self.perform(connection, None, request)
        except Inexact as inexact:
            # The others only prepare a task, as by making its temporary folder.
            if sudoable:
                self.count(connection, str(inexact))
            return None
        self.check(connection, outcome, bool(in_data))
        return outcome

    def run_module(self, connection: Any, cmd: str, module: bytes) -> Outcome:
        parts = payload.split(module)
        launch, variables = command.parse_module(cmd, getattr(connection.become, "success", ""))
        # Latin-1 carries any bytes through JSON.
        variables = {name: to_bytes(value).decode("latin-1") for name, value in variables.items()}
        return self.perform(connection, launch, Request({"do": "module", "env": variables}, payload=parts))

    def put(self, connection: Any, source: str, destination: str) -> Outcome | None:
        if connection.get_option("ssh_transfer_method") == "piped" or connection._shell._load_name != "sh":
            return None
        try:
            status = os.stat(to_bytes(source))
            if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_FILE:
                return None
            with open(to_bytes(source), "rb") as file:
                content = file.read()
        except OSError:
            return None
        path = to_bytes(destination).decode("latin-1")
        foresee = expects_chmod(connection, destination)
        request = Request(
            {"do": "put", "path": path, "mode": status.st_mode & 0o777, "foresee": foresee}, content
        )
        try:
            _, own_mode, _ = self.perform(connection, None, request)
        except Inexact:
            return None
        if own_mode:
            connection.foreseen = Foreseen(to_text(destination), own_mode.decode())
        return DONE

    def tell_keeper(self, connection: Any, do: str, **fields: Any) -> None:
        with contextlib.suppress(Inexact), Lease(self.door, address(connection)) as lease:
            lease.ask(do, **fields)

    def perform(self, connection: Any, launch: command.Launch | None, request: Request) -> Outcome:
        target = self.target(connection, bool(request.payload))
        launch = launch or self.login_launch(target)
        Display().vvv(f"HELPER: {request.header['do']}", host=target.address)
        try:
            return session.perform(self.door, target, launch, request)
        except handshake.WrongPassword:
            # The ordinary path would try it again, and bring the account nearer to being locked.
            raise AnsibleError(f"Incorrect {connection.become.name} password") from None
        except session.LinkLost as lost:
            detail = "<error censored due to no log>" if connection._play_context.no_log else str(lost)
            message = f"Failed to connect to the host via ssh: the link was lost during the task. {detail}"
            raise AnsibleConnectionFailure(message.strip()) from None

    def login_launch(self, target: session.Target) -> command.Launch:
        route = tuple(target.ssh)
        if route not in self.logins:
            self.logins[route] = session.login_launch(self.door, target)
        return self.logins[route]

    def target(self, connection: Any, has_input: bool) -> session.Target:
        connection.host = address(connection)
        program = to_bytes(connection.get_option("ssh_executable"))
        words = connection._build_command(program, "ssh", connection.host)
        # A password has been used by connect, whose connection the link shares.
        if words[0] != program:
            words = words[words.index(program) :]
            for fd in connection.sshpass_pipe:
                os.close(fd)
            connection.sshpass_pipe = None
        ssh = [os.fsdecode(word) for word in (program, *LINK_OPTIONS, *words[1:])]

        def connect() -> object:
            in_data = b"\n" if has_input else None
            return self.builtin["Connection"].exec_command(connection, "exit", in_data, sudoable=False)

        become = connection.become
        password = become and become.get_option("become_pass", playcontext=connection._play_context)
        timeout = connection.get_option("timeout") + 2
        return session.Target(connection.host, ssh, timeout, connect, become, to_bytes(password or ""))

    def check(self, connection: Any, outcome: Outcome, has_input: bool) -> None:
        """Take the exit code 255 for a failure of ssh, as Ansible does."""
        code, _, stderr = outcome
        if code == 255 and has_input:
            raise AnsibleConnectionFailure(
                f'Data could not be sent to remote host "{connection.host}". '
                f"Make sure this host can be reached over ssh: {to_text(stderr)}"
            )
        self.builtin["_handle_error"](0, b"ssh", outcome, connection._play_context.no_log, connection.host)

    def count(self, connection: Any, reason: str) -> None:
        Display().vvv(f"ORDINARY PATH: {reason}", host=address(connection))
        if self.counted:
            return
        self.counted = True
        # A full disk must not fail the task.
        with contextlib.suppress(OSError), open(self.events_path, "a") as events:
            events.write(json.dumps({"event": "fallback", "message": reason}) + "\n")


def expects_chmod(connection: Any, destination: str) -> bool:
    """For a user other than root, Ansible turns to setfacl first."""
    become = connection.become
    if become and become.get_option("become_user", playcontext=connection._play_context) != "root":
        return False
    return bool(os.path.dirname(to_text(destination)) + "/" == connection._shell.tmpdir)


def undo_foreseen(connection: Any) -> None:
    foreseen = connection.foreseen
    if foreseen:
        connection.foreseen = None
        connection.exec_command(foreseen.undo(), sudoable=False)


def address(connection: Any) -> str:
    return str(connection.get_option("host") or connection._play_context.remote_addr)
