"""A real keeper and real helpers, with a local shell in the place of ssh."""

import base64
import io
import os
import signal
import sys
import tempfile
import unittest
import zipfile
from unittest import mock

from muster_accelerate import handshake, lease, payload, session
from muster_accelerate.command import Inexact, Launch
from muster_accelerate.host.stamp import Stamp
from muster_accelerate.session import Request

# HOST_PYTHON names another Python to try the helper on.
PYTHON = os.environ.get("HOST_PYTHON", sys.executable)

WRAPPER = """#!/bin/python
_ANSIBALLZ_WRAPPER = True
import base64, runpy, sys, tempfile
ZIPDATA = '{}'
ANSIBALLZ_PARAMS = {!r}
with tempfile.NamedTemporaryFile() as file:
    file.write(base64.b64decode(ZIPDATA))
    file.flush()
    sys.path.insert(0, file.name)
    from ansible.module_utils import basic
    runpy.run_module("ansible.task", dict(params=ANSIBALLZ_PARAMS), run_name="__main__", alter_sys=True)
"""


def module(source, basic="", params=""):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("ansible/__init__.py", "")
        archive.writestr("ansible/module_utils/__init__.py", "")
        archive.writestr("ansible/module_utils/basic.py", basic)
        archive.writestr("ansible/task.py", "import os, sys\n" + source)
    text = WRAPPER.format(base64.b64encode(content.getvalue()).decode(), params)
    return Request({"do": "module", "env": {}}, payload=payload.split(text.encode()))


class Sessions(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.door = lease.start_keeper()

    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        self.packages = self.folder + "/packages"
        self.target = session.Target(self.id(), ["/bin/sh", "-c"], 60, lambda: None, None, b"")
        self.launch = Launch("/bin/sh", "", "", ("PYTHONPATH=" + self.packages,), PYTHON)

    def perform(self, request):
        return session.perform(self.door, self.target, self.launch, request)

    def helper(self):
        return int(self.perform(module("print(os.getppid())"))[1])

    def test_a_helper_serves_until_a_reset(self):
        first = self.helper()
        self.assertEqual(self.helper(), first)
        with self.target.lease(self.door) as held:
            held.ask("reset")
        self.assertNotEqual(self.helper(), first)

    def test_a_new_package_brings_a_new_helper(self):
        first = self.helper()
        os.mkdir(self.packages)
        self.assertNotEqual(self.helper(), first)

    def test_a_new_openssl_configuration_brings_a_new_helper(self):
        path = self.folder + "/openssl.cnf"
        self.launch = self.launch._replace(variables=("OPENSSL_CONF=" + path,))
        first = self.helper()
        open(path, "w").close()
        self.assertNotEqual(self.helper(), first)

    def test_a_host_name_that_is_in_no_file_is_watched(self):
        stamp = Stamp()
        self.assertFalse(stamp.changed())
        with mock.patch("os.uname", return_value=os.uname_result(("Linux", "renamed", "", "", ""))):
            self.assertTrue(stamp.changed())

    def test_the_login_does_not_run_the_python_of_an_unprivileged_user(self):
        # This stands in for sudo, and drops "-u USER".
        sudo = """sh -c 'shift; exec "$@"' -u {} /bin/sh -c """
        self.launch = self.launch._replace(sudo=sudo.format("app"), marker="BECOME-SUCCESS-nonce")
        self.helper()
        with self.assertRaisesRegex(Inexact, "no Python is known"):
            session.login_launch(self.door, self.target)
        self.launch = self.launch._replace(sudo=sudo.format("root"))
        self.helper()
        self.assertEqual(session.login_launch(self.door, self.target).interpreter, PYTHON)

    def test_a_password_that_sudo_takes_only_once_is_not_tried_again(self):
        refusal = "echo asks >&2; read line; echo sudo: 1 incorrect password attempt >&2"
        become = mock.Mock()
        become.check_password_prompt = lambda text: b"asks" in text
        become.check_incorrect_password = lambda text: b"Sorry, try again." in text
        ssh = ["/bin/sh", "-c", refusal]
        self.target = self.target._replace(ssh=ssh, become=become, become_password=b"x")
        self.launch = self.launch._replace(sudo="sudo /bin/sh -c ", marker="BECOME-SUCCESS-nonce")
        with self.assertRaises(handshake.WrongPassword):
            self.helper()

    def test_a_helper_that_holds_too_much_is_replaced(self):
        first = self.helper()
        self.perform(module("#" + "x" * (5 << 20)))
        self.assertNotEqual(self.helper(), first)

    def test_a_helper_that_died_while_idle_is_replaced(self):
        first = self.helper()
        os.kill(first, signal.SIGKILL)
        self.addCleanup(setattr, session, "TRUSTED_SECONDS", session.TRUSTED_SECONDS)
        session.TRUSTED_SECONDS = 0
        self.assertNotEqual(self.helper(), first)

    def test_a_task_that_loses_its_helper_is_not_run_again(self):
        with self.assertRaises(session.LinkLost):
            self.perform(module(f"open('{self.folder}/ran', 'a').write('x'); os.kill(os.getppid(), 9)"))
        with open(self.folder + "/ran") as file:
            self.assertEqual(file.read(), "x")

    def test_both_outputs_and_the_code_arrive_whole(self):
        outcome = self.perform(module("print('o' * 900000); sys.stderr.write('e' * 700000); sys.exit(7)"))
        self.assertEqual(outcome, (7, b"o" * 900000 + b"\n", b"e" * 700000))

    def test_a_wrapper_that_is_compiled_once_has_each_tasks_arguments(self):
        first = module("print(params)", params="one")
        second = module("print(params)", params="it's two")
        # The archives may differ in their times.
        second = first._replace(payload=first.payload._replace(values=second.payload.values))
        self.assertEqual([self.perform(first)[1], self.perform(second)[1]], [b"one\n", b"it's two\n"])

    def test_another_wrapper_around_the_same_archive_is_compiled_anew(self):
        first = module("print(2)")
        second = first._replace(payload=first.payload._replace(wrapper=b"print(1)\n" + first.payload.wrapper))
        self.assertEqual([self.perform(first)[1], self.perform(second)[1]], [b"2\n", b"1\n2\n"])

    def test_random_numbers_are_not_repeated(self):
        request = module("import random; print(random.random())")
        self.assertNotEqual(self.perform(request), self.perform(request))

    def test_objects_are_finalized(self):
        source = (
            "class Last:\n  def __del__(self, write=os.write): write(1, b'gone')\nlast = Last()\nsys.exit()"
        )
        self.assertEqual(self.perform(module(source)), (0, b"gone", b""))

    def test_threads_and_exit_handlers_have_their_turn(self):
        source = (
            "import atexit, threading; atexit.register(print, 'last'); main = threading.main_thread()\n"
            "threading.Thread(target=lambda: (main.join(), print('thread'))).start()"
        )
        self.assertEqual(self.perform(module(source)), (0, b"thread\nlast\n", b""))

    def test_a_file_that_does_not_compile_fails_its_own_task(self):
        code, _, stderr = self.perform(module("def ("))
        self.assertEqual(code, 1)
        self.assertIn(b"SyntaxError", stderr)

    def test_other_module_utils_are_declined(self):
        self.helper()
        with self.assertRaisesRegex(Inexact, "its own version"):
            self.perform(module("", basic="OTHER = 1"))

    def test_module_utils_that_refuse_this_python_are_declined(self):
        with self.assertRaisesRegex(Inexact, "could not import"):
            self.perform(module("", basic="print('too old'); raise SystemExit(1)"))

    def test_a_wrapper_around_python_is_not_used(self):
        wrapper = self.folder + "/python"
        with open(os.open(wrapper, os.O_WRONLY | os.O_CREAT, 0o700), "w") as file:
            file.write(f'#!/bin/sh\necho >>{self.folder}/starts\nexec {PYTHON} "$@"\n')
        self.launch = self.launch._replace(interpreter=wrapper)
        for _ in range(2):
            with self.assertRaisesRegex(Inexact, "wrapper"):
                self.helper()
        self.assertEqual(os.path.getsize(self.folder + "/starts"), 1)

    def test_what_a_login_script_prints_is_skipped(self):
        self.target = self.target._replace(ssh=["/bin/sh", "-c", 'echo Welcome; echo oh >&2; eval "$0"'])
        self.assertEqual(self.perform(module("print(1)")), (0, b"1\n", b""))

    def test_a_file_that_cannot_be_written_is_left_to_sftp(self):
        header = {"do": "put", "path": self.folder + "/no/file", "mode": 0o600, "foresee": False}
        with self.assertRaises(Inexact):
            self.perform(Request(header, b"x"))
