"""Import Ansible's module_utils once, and move them into each child's own archive."""

import gc
import importlib
import os
import pathlib
import sys
import tempfile
import zipimport
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Dict, List, Optional, Tuple

from . import importer

# Every wrapper imports these. The last exists from ansible-core 2.19 on.
STANDARD = ("base64", "datetime", "pkgutil", "runpy", "shutil", "zipfile")
FOUNDATION = ("ansible.module_utils.basic", "ansible.module_utils._internal._ansiballz._loader")


class Warm:
    """The imported modules. They are kept out of sys.modules until a wrapper asks for them."""

    def __init__(self, content: bytes, codes: importer.Codes) -> None:
        for name in STANDARD:
            importlib.import_module(name)
        with tempfile.NamedTemporaryFile(prefix="ansible_payload_", suffix=".zip") as file:
            file.write(content)
            file.flush()
            self.archive = file.name
            import_foundation(self.archive, codes)
        # Each child must look at its own TMPDIR.
        tempfile.tempdir = None
        names = [name for name in sys.modules if name.partition(".")[0] == "ansible"]
        self.modules = {name: sys.modules.pop(name) for name in names}
        # members are the archive's files that were imported, with their modules.
        self.members: Dict[str, ModuleType] = {}
        # mentions are the globals that hold the archive's path, such as __file__.
        self.mentions: List[Tuple[Dict[str, Any], str]] = []
        for module in self.modules.values():
            globals_ = getattr(module, "__dict__", {})
            path = globals_.get("__file__") or ""
            if path.startswith(self.archive + "/"):
                self.members[path[len(self.archive) + 1 :]] = module
        for module in self.members.values():
            globals_ = vars(module)
            self.mentions += [
                (globals_, name) for name, value in globals_.items() if self.is_mentioned(value)
            ]
        # A collection in a child would copy every page that holds one of these objects.
        if hasattr(gc, "freeze"):
            gc.freeze()

    def is_mentioned(self, value: object) -> bool:
        if type(value) is list:
            return any(map(self.is_mentioned, value))
        return type(value) in (str, pathlib.PosixPath) and str(value).startswith(self.archive)

    def moved(self, value: Any, archive: str) -> Any:
        if type(value) is list:
            return [self.moved(item, archive) for item in value]
        if self.is_mentioned(value):
            return type(value)(archive + str(value)[len(self.archive) :])
        return value

    def move_into(self, archive: str, codes: importer.Codes) -> None:
        """Make the modules look as if they had just been imported from this archive."""
        hook = importer.hook(archive, codes)
        sys.path_hooks.insert(0, hook)
        for globals_, name in self.mentions:
            globals_[name] = self.moved(globals_[name], archive)
        loaders: Dict[str, Any] = {}
        for member, module in self.members.items():
            path = archive + "/" + member
            folder = path.rsplit("/", 2 if member.endswith("/__init__.py") else 1)[0]
            if folder not in loaders:
                loaders[folder] = hook(folder)
            module.__loader__ = loaders[folder]
            if module.__spec__:
                module.__spec__.loader = loaders[folder]
                module.__spec__.origin = path
                module.__spec__.submodule_search_locations = vars(module).get("__path__") or None
            code = codes[member]
            if code:
                importer.rename(code, path)
        sys.path_importer_cache.update(loaders)
        sys.modules.update(self.modules)


def import_foundation(archive: str, codes: importer.Codes) -> None:
    hook = importer.hook(archive, codes)
    sys.path_hooks.insert(0, hook)
    sys.path.insert(0, archive)
    for name in FOUNDATION:
        if name.replace(".", os.sep) + ".py" in codes:
            importlib.import_module(name)
    sys.path.remove(archive)
    sys.path_hooks.remove(hook)
    for path in [path for path in sys.path_importer_cache if path.startswith(archive)]:
        del sys.path_importer_cache[path]
    vars(zipimport)["_zip_directory_cache"].pop(archive, None)


class FirstImport:
    """Waits for the wrapper to import ansible, when its archive is at the head of sys.path."""

    def __init__(self, install: Callable[[str], None]) -> None:
        self.install = install

    def find_spec(self, name: str, path: object = None, target: object = None) -> Optional[ModuleSpec]:
        loader: Any = self
        return ModuleSpec(name, loader) if name == "ansible" else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.meta_path.remove(self)
        self.install(sys.path[0])
