"""A command's own process: its streams, its start and its end."""

import os
import select
import signal
import sys
from types import CodeType
from typing import Callable, Dict, List, Union

from .. import wire
from .finish import finish

# Output is passed on in pieces of about this size, so that the helper stays small.
PIECE = 256 << 10


class Streams:
    """Pipes for a child's input, which is empty, and for its two outputs."""

    def __init__(self) -> None:
        stdin, feeder = os.pipe()
        os.close(feeder)
        self.stdout, their_stdout = os.pipe()
        self.stderr, their_stderr = os.pipe()
        self.theirs = [stdin, their_stdout, their_stderr]

    def __enter__(self) -> "Streams":
        return self

    def __exit__(self, *_: object) -> None:
        for fd in [self.stdout, self.stderr] + self.theirs:
            os.close(fd)

    def adopt(self) -> None:
        """In the child, take the pipes, and a session of its own as sshd would give it."""
        for number, fd in enumerate(self.theirs):
            os.dup2(fd, number)
        os.setsid()

    def relay(self, link: int, reply: Callable[[wire.Header, bytes], None], wait: Callable[[], int]) -> None:
        """Pass on the output until its last writer is gone, as sshd does, and then the exit code."""
        while self.theirs:
            os.close(self.theirs.pop())
        output = {self.stdout: b"", self.stderr: b""}
        open_fds = list(output)
        while open_fds:
            for fd in select.select(open_fds + [link], [], [])[0]:
                if fd == link:
                    raise EOFError
                chunk = os.read(fd, 1 << 16)
                output[fd] += chunk
                if not chunk:
                    open_fds.remove(fd)
            if sum(map(len, output.values())) > PIECE:
                stdout = output[self.stdout]
                reply({"more": True, "stdout": len(stdout)}, stdout + output[self.stderr])
                output = dict.fromkeys(output, b"")
        code = wait()
        if code < 0:
            output[self.stderr] += obituary(-code)
            code = 128 - code
        stdout = output[self.stdout]
        reply({"code": code, "stdout": len(stdout)}, stdout + output[self.stderr])


def obituary(number: int) -> bytes:
    """Give what sh prints for a command that a signal ended."""
    if number in (signal.SIGINT, signal.SIGPIPE):
        return b""
    describe = getattr(signal, "strsignal", "Signal {}".format)
    return "{}\n".format(describe(number)).encode()


def wait(pid: int) -> int:
    """Give the exit code, or the negated signal, as subprocess does."""
    status = os.waitpid(pid, 0)[1]
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def run(
    wrapper: Union[CodeType, bytes],
    names: Dict[str, object],
    variables: Dict[str, str],
    first_path: List[str],
) -> None:
    """Run Ansible's wrapper as a Python would that had read it from its standard input."""
    for name, value in variables.items():
        os.environb[name.encode()] = value.encode("latin-1")
    # Python does this after a fork only from 3.7 on.
    if sys.version_info < (3, 7):
        sys.modules["random"].seed()
    sys.argv = [""]
    sys.path[:] = first_path
    main = vars(sys.modules["__main__"])
    for name in [name for name in main if not name.startswith("__")]:
        del main[name]
    main.update(names, __file__="<stdin>", __cached__=None, __doc__=None)
    inherited = set(sys.modules)
    code: object = None
    try:
        if isinstance(wrapper, bytes):
            wrapper = compile(wrapper, "<stdin>", "exec", dont_inherit=True)
        exec(wrapper, main)
    except SystemExit as ending:
        code = ending.code
    except Exception as error:
        # The traceback starts below this frame.
        below = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(below), below)
        code = 1
    finish(code, inherited)
