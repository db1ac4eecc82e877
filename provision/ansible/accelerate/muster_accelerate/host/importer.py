"""Import from a module's archive without compiling its files again."""

import _imp
import importlib.util
import os
import zipimport
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any, Callable, Dict, Optional

# Each Python file of an archive, with its code. None leaves the compiling to zipimport.
Codes = Dict[str, Optional[CodeType]]


class Importer(zipimport.zipimporter):
    """A zipimporter, so that data files and sources are still read from the real archive."""

    codes: Codes

    def member(self, fullname: str) -> Optional[str]:
        stem = self.prefix + fullname.rpartition(".")[2]
        for name in (stem + "/__init__.py", stem + ".py"):
            if name in self.codes:
                return name
        return None

    def find_spec(self, fullname: str, target: Optional[ModuleType] = None) -> Optional[ModuleSpec]:
        name = self.member(fullname)
        if name is None:
            return None
        path = os.path.join(self.archive, name)
        folders = [os.path.dirname(path)] if name.endswith("/__init__.py") else None
        loader: Any = self
        return importlib.util.spec_from_file_location(
            fullname, path, loader=loader, submodule_search_locations=folders
        )

    def get_code(self, fullname: str) -> CodeType:
        name = self.member(fullname) or ""
        code = self.codes.get(name)
        if code is None:
            return super().get_code(fullname)
        rename(code, os.path.join(self.archive, name))
        return code

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(self.get_code(module.__name__), vars(module))


def hook(archive: str, codes: Codes) -> Callable[[str], Importer]:
    """Give an entry for sys.path_hooks that serves one archive."""

    def importer_for(path: str) -> Importer:
        if not (path + "/").startswith(archive + "/"):
            raise ImportError(path)
        importer = Importer(path)
        importer.codes = codes
        return importer

    return importer_for


def rename(code: CodeType, path: str) -> None:
    """Make tracebacks name this path, in the way that Python does for a moved .pyc file."""
    _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
