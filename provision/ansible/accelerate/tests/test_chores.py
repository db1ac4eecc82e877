"""Each chore, beside a real shell that is given the same script."""

import os
import subprocess
import tempfile
import unittest

from muster_accelerate import command
from muster_accelerate.foresight import Foreseen
from muster_accelerate.host import chores

NAME = "ansible-tmp-1.5-2-3"
FOLDER = "ROOT/" + NAME
MAKE = '( umask 77 && mkdir -p "` echo {0} `"&& mkdir "` echo {0}/{1} `" && echo {1}="` echo {0}/{1} `" )'
REMOVE = f"rm -f -r {FOLDER}/ > /dev/null 2>&1"
FILLED = f"mkdir -m 2650 {FOLDER}; chmod u+x {FOLDER}; touch {FOLDER}/a {FOLDER}/.b; chmod 4044 {FOLDER}/a"


def shell(script):
    done = subprocess.run(["/bin/sh", "-c", script], capture_output=True)
    return done.returncode, done.stdout, done.stderr


def modes(root):
    paths = [os.path.join(top, name) for top, folders, files in os.walk(root) for name in folders + files]
    return {path: oct(os.lstat(path).st_mode) for path in paths}


class Chores(unittest.TestCase):
    def setUp(self):
        self.root = self.enterContext(tempfile.TemporaryDirectory())

    def prepare(self, script):
        self.assertEqual(shell(f"rm -r {self.root}/*; {script.replace('ROOT', self.root)}")[0], 0)

    def compare(self, before, script):
        """Tell whether the script was done without a shell."""
        script = script.replace("ROOT", self.root)
        self.prepare(before)
        want = shell(script), modes(self.root)
        self.prepare(before)
        umask = os.umask(0o27)
        output = chores.attempt(script)
        self.assertEqual(os.umask(umask), 0o27)
        outcome = shell(script) if output is None else (0, output, b"")
        self.assertEqual((outcome, modes(self.root)), want)
        return output is not None

    def test_the_usual_commands_need_no_shell(self):
        for before, script in (
            (":", MAKE.format("ROOT", NAME)),
            ("mkdir -m 2775 ROOT/shared", MAKE.format("ROOT/shared", NAME)),
            (FILLED, f"chmod u+x {FOLDER}/ {FOLDER}/a {FOLDER}/.b"),
            (FILLED, f"chmod u+rwx {FOLDER}/ {FOLDER}/a"),
            (FILLED, REMOVE),
            (f"mkdir {FOLDER} ROOT/kept; touch ROOT/kept/a; ln -s ../kept {FOLDER}/link", REMOVE),
        ):
            with self.subTest(before=before, script=script):
                self.assertTrue(self.compare(before, script))

    def test_all_else_is_left_to_the_shell(self):
        for before, script in (
            (":", MAKE.format("ROOT/new/parent", NAME)),
            (FILLED, MAKE.format("ROOT", NAME)),
            ("mkdir ROOT/tmp 'ROOT/t*'", MAKE.format("ROOT/t*", NAME)),
            (FILLED, f"chmod u+x {FOLDER}/ {FOLDER}/missing {FOLDER}/a"),
            (FILLED, f"chmod u+x {FOLDER}/ {FOLDER}/*"),
            (FILLED, f"chmod a+x {FOLDER}/ {FOLDER}/a"),
            (":", REMOVE),
            (f"{FILLED}; mkdir {FOLDER}/inner; touch {FOLDER}/inner/c", REMOVE),
            (f"mkdir ROOT/kept; touch ROOT/kept/a; ln -s kept {FOLDER}", REMOVE),
            (FILLED, REMOVE + "; echo more"),
        ):
            with self.subTest(before=before, script=script):
                self.assertFalse(self.compare(before, script))

    def test_a_chmod_is_done_ahead_only_where_both_its_forms_agree(self):
        folder = FOLDER.replace("ROOT", self.root)
        for folder_mode, mode, told, after in (
            ("700", "640", b"640", "0o100740"),
            ("700", "440", b"", "0o100440"),
            ("500", "640", b"", "0o100640"),
        ):
            with self.subTest(folder=folder_mode, file=mode):
                self.prepare(f"mkdir {FOLDER}; touch {FOLDER}/a; chmod {mode} {FOLDER}/a")
                os.chmod(folder, int(folder_mode, 8))
                self.assertEqual(chores.permit_ahead(os.fsencode(folder + "/a")), told)
                self.assertEqual(modes(folder), {folder + "/a": after})

    def test_only_the_foreseen_chmod_counts_as_done(self):
        foreseen = Foreseen("/t/a", "644")
        for script, done in (
            ("chmod u+x /t/ /t/a", True),
            ("chmod u+rwx /t/ /t/a", True),
            ("chmod u+x /t/ /t/a /t/args", False),
            ("chmod a+rx /t/ /t/a", False),
        ):
            with self.subTest(script):
                self.assertEqual(foreseen.has_done(f"/bin/sh -c '{script}{command.SUFFIX}'"), done)
