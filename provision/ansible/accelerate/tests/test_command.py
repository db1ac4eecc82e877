import random
import shlex
import unittest

from muster_accelerate import command, payload
from muster_accelerate.command import Inexact

MARKER = "BECOME-SUCCESS-abcdefghij"


def ansible(inner, sudo="", marker=MARKER):
    if sudo:
        inner = f"{sudo} /bin/sh -c " + shlex.quote(f"echo {marker} ; {inner}")
    return "/bin/sh -c " + shlex.quote(inner + " && sleep 0")


class ParseModule(unittest.TestCase):
    def test_a_launch_gives_back_ansibles_command(self):
        for sudo in (
            "",
            "sudo -H -S -n  -u root",
            'sudo -H -S -p "[sudo via ansible, key=a] password:" -u app',
        ):
            text = ansible("PATH='/a b' /usr/bin/python3.11", sudo)
            launch, late = command.parse_module(text, MARKER)
            self.assertEqual((launch.command(), late), (text, {}))

    def test_any_value_survives(self):
        chance = random.Random(1)
        for _ in range(300):
            value = "".join(chance.choices("a'\"\\ \n;$`=é#", k=chance.randrange(8)))
            text = ansible(f"X={shlex.quote(value)} /bin/python", "sudo -n")
            launch, late = command.parse_module(text, MARKER)
            self.assertEqual((launch.variables, late), ((), {"X": value}))

    def test_variables_that_python_reads_at_its_start_get_another_helper(self):
        def identity(variables, nonce="abc", user="root"):
            marker = "BECOME-SUCCESS-" + nonce
            text = ansible(variables + " /bin/python", "sudo -u " + user, marker)
            return command.parse_module(text, marker)[0].identity()

        self.assertEqual(identity(""), identity("TOKEN=1", nonce="xyz"))
        self.assertEqual(identity(""), identity("LANGCHAIN_API_KEY=1 SSL_KEY_PASSWORD=1"))
        self.assertNotEqual(identity(""), identity("", user="app"))
        for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "TZ", "HOME"):
            self.assertNotEqual(identity(""), identity(name + "=1"))

    def test_what_is_not_understood_is_refused(self):
        for text in (
            ansible("python3"),
            ansible("/usr/bin/env python3"),
            ansible("/bin/python -I"),
            ansible("~/bin/python"),
            ansible("A=$HOME /bin/python"),
            ansible("A-B=1 /bin/python"),
            ansible("cd /srv && /bin/python"),
            ansible("A=' /bin/python"),
            ansible(""),
            ansible("/bin/python", "sudo -i -u root"),
            ansible("/bin/python", "cd /srv && sudo -u root"),
            ansible("/bin/python", "doas -u root"),
            ansible("/bin/python", "sudo -u root", "BECOME-SUCCESS-another"),
            ansible("/bin/python").replace("/bin/sh", "/bin/csh"),
            ansible("/bin/python") + "; reboot",
            "/bin/python",
        ):
            with self.subTest(text), self.assertRaises(Inexact):
                command.parse_module(text, MARKER)


class Split(unittest.TestCase):
    def test_the_archive_is_cut_out_and_an_argument_like_it_is_not(self):
        head = "#!/bin/python\n_ANSIBALLZ_WRAPPER = True\nother=" + repr("\nzip_data='UEsDBno'") + "\n"
        for line in ('    ZIPDATA = """{}"""', "    ZIPDATA = '{}'", "zip_data='{}'"):
            parts = payload.split((head + line.format("UEsDBAAA") + "\nrest").encode())
            self.assertEqual(parts.archive, b"UEsDBAAA")
            name = line.replace('"', "").replace("'", "").format("_muster_archive")
            self.assertEqual(parts.wrapper.decode(), head + name + "\nrest")

    def test_what_differs_from_task_to_task_is_cut_out(self):
        arguments = ['{"a": 1}', """{"it's": "\\"',\nparams='x',"}"""]
        times = ["( 2026, 1, 2, 3, 4, 5)", "datetime.datetime(2026, 1, 2, tzinfo=datetime.timezone.utc)"]
        for lines in ("    zinfo.date_time = {}\n    ANSIBALLZ_PARAMS = {}\n", "date_time={},\nparams={},\n"):
            wrappers = set()
            for values in zip(times, map(repr, arguments), strict=True):
                text = "#\n_ANSIBALLZ_WRAPPER = True\n" + lines.format(*values) + "zip_data='UEsDB'"
                parts = payload.split(text.encode())
                self.assertEqual(parts.values, list(values))
                wrappers.add(parts.wrapper)
            self.assertEqual(len(wrappers), 1)

    def test_other_input_is_refused(self):
        with self.assertRaises(Inexact):
            payload.split(b"print(1)\nzip_data='UEsDBAAA'")
