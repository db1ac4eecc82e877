"""Send a file to the task's temporary folder, do one more thing, and report the modes that result."""

import os
import tempfile

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    TRANSFERS_FILES = True

    def run(self, tmp=None, task_vars=None):
        super().run(tmp, task_vars)
        shell = self._connection._shell
        folder = shell.tmpdir
        path = folder + "sent"
        then = self._task.args["then"]
        found = {}
        with tempfile.TemporaryDirectory() as local:
            with open(local + "/sent", "w") as file:
                file.write("content")
            os.chmod(local + "/sent", int(self._task.args["mode"], 8))
            self._transfer_file(local + "/sent", path)
            varies = {"foreseen": bool(getattr(self._connection, "foreseen", None))}
            if then == "permit":
                self._fixup_perms2((folder, path))
            elif then == "another chmod":
                self._remote_chmod([folder, path], "g+w")
            elif then == "another file":
                self._transfer_file(local + "/sent", path + "2")
            elif then == "fetch":
                self._connection.fetch_file(path, local + "/fetched")
                found["fetched"] = oct(os.stat(local + "/fetched").st_mode)
        listing = self._low_level_execute_command(f"cd {folder} && stat -c '%n %a' . *", sudoable=False)
        found["modes"] = listing["stdout_lines"]
        if task_vars["accelerated"]:
            varies["known"] = self.are_known(shell, folder, path)
        self._remove_tmp_path(folder)
        found["left"] = self._low_level_execute_command(shell.exists(folder), sudoable=False)["rc"] == 0
        return {"found": found, "varies": varies}

    def are_known(self, shell, folder, path):
        """Tell whether the helper recognises the commands as this version of Ansible words them."""
        from muster_accelerate.host import chores

        return bool(
            chores.MAKE.fullmatch(shell.mkdtemp(tmpdir="/var/tmp"))
            and chores.PERMIT.fullmatch(shell.chmod([folder, path], "u+x"))
            and chores.REMOVE.fullmatch(shell.remove(folder, recurse=True))
        )
