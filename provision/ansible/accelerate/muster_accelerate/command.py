"""Take apart the shell commands that Ansible builds.

A command is accepted only if its parts, quoted again, give the same text. So
nothing here has to understand the shell.
"""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple

SHELLS = ("/bin/sh", "/bin/bash", "/usr/bin/sh", "/usr/bin/bash")
SUFFIX = " && sleep 0"

ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", re.DOTALL)
INTERPRETER = re.compile(r"/[\w./+-]+", re.ASCII)
# These flags of sudo start no login shell, and leave the streams alone.
SUDO = re.compile(r'sudo(?: +-[EHSn]+)* +(?:-p "[^"]*" +)?(?:-u [\w.@-]+ +)?(\S+) -c ', re.ASCII)

# The shell, the loader, Python or a preloaded module reads these as it starts.
READ_AT_START = re.compile(
    r"(?:_|PYTHON|LD_|LC_|GLIBC_|GCONV_|MALLOC_|OPENSSL_|SSL_CERT_|BASH|UNIX|PS\d).*"
    r"|LANG|LANGUAGE|HOME|PATH|TZ|TZDIR|LOCPATH|IFS|PWD|OLDPWD|SHLVL|SHELLOPTS|OPTIND|UID|EUID|PPID|LINENO|RANDOM"
)


class Inexact(Exception):
    """The command has not started, and must take the ordinary path. The text says why."""


class Launch(NamedTuple):
    """The command line that starts a Python. Modules that share one share a helper."""

    shell: str
    # sudo is the text before the quoted command, and marker is what that command prints first.
    sudo: str
    marker: str
    variables: tuple[str, ...]
    interpreter: str

    def command(self, *arguments: str) -> str:
        text = " ".join([*self.variables, self.interpreter, *map(shlex.quote, arguments)])
        if self.sudo:
            text = self.sudo + shlex.quote(f"echo {self.marker} ; {text}")
        return f"{self.shell} -c {shlex.quote(text + SUFFIX)}"

    def identity(self) -> str:
        """Leave out the random letters that Ansible picks for each command."""
        nonce = self.marker.rpartition("-")[2]
        return self.command().replace(nonce, "")

    def is_guest(self) -> bool:
        """Tell whether the helper's user is neither the login nor root, and so may have no other process."""
        return " -u " in self.sudo and " -u root " not in self.sudo


def unquote(text: str) -> str:
    value = text[1:-1].replace("'\"'\"'", "'")
    if shlex.quote(value) != text:
        raise Inexact("the command has an unknown form")
    return value


def parse_plain(command: str) -> tuple[str, str]:
    """Give the shell and its script."""
    shell, _, quoted = command.partition(" -c ")
    if shell not in SHELLS:
        raise Inexact("the shell is neither sh nor bash")
    script = unquote(quoted)
    if not script.endswith(SUFFIX):
        raise Inexact("the command has an unknown form")
    return shell, script[: -len(SUFFIX)]


def parse_module(command: str, marker: str) -> tuple[Launch, dict[str, str]]:
    """Give the launch, and the variables that can be set after it."""
    shell, script = parse_plain(command)
    sudo = ""
    if marker and marker in script:
        match = SUDO.match(script)
        if not match or match[1] not in SHELLS:
            raise Inexact("become is not plain sudo")
        sudo = match[0]
        echo, _, script = unquote(script[len(sudo) :]).partition(" ; ")
        if echo != f"echo {marker}":
            raise Inexact("the command has an unknown form")
    variables, interpreter = split_variables(script.strip(" "))
    early = tuple(assign(name, value) for name, value in variables.items() if READ_AT_START.fullmatch(name))
    late = {name: value for name, value in variables.items() if not READ_AT_START.fullmatch(name)}
    return Launch(shell, sudo, marker if sudo else "", early, interpreter), late


def split_variables(script: str) -> tuple[dict[str, str], str]:
    try:
        *words, interpreter = shlex.split(script)
    except ValueError:
        raise Inexact("the command has an unknown form") from None
    matches = [ASSIGNMENT.fullmatch(word) for word in words]
    variables = {match[1]: match[2] for match in matches if match}
    rebuilt = [*(assign(name, value) for name, value in variables.items()), interpreter]
    if not INTERPRETER.fullmatch(interpreter) or " ".join(rebuilt) != script:
        raise Inexact("the interpreter is not a plain absolute path, or a variable has an odd name")
    return variables, interpreter


def assign(name: str, value: str) -> str:
    return f"{name}={shlex.quote(value)}"
