"""Keep the archives that modules come in, with their compiled code."""

import base64
import functools
import hashlib
import io
import sys
import warnings
import zipfile
from types import CodeType
from typing import Dict, NamedTuple, Optional, Tuple, Union

from .importer import Codes
from .stamp import Stamp
from .warm import FirstImport, Warm

# A helper that holds more bytes of archives and sources than this is replaced.
CAPACITY = 8 << 20

UNREADABLE = "the helper could not import Ansible's module_utils"
DIFFERENT = "the module brings its own version of Ansible's module_utils"


class Archive(NamedTuple):
    # text is base64, as in the wrapper.
    text: bytes
    codes: Codes


class Modules:
    def __init__(self, stamp: Stamp) -> None:
        self.stamp = stamp
        self.archives: Dict[str, Union[Archive, str]] = {}
        self.compiled: Dict[Tuple[str, bytes], Optional[CodeType]] = {}
        # By the digest of its archive, the last wrapper and its code.
        self.wrappers: Dict[str, Tuple[bytes, Optional[CodeType]]] = {}
        self.held = 0
        self.spoilt = False
        self.warm: Optional[Warm] = None
        # The first archive's files, from which the warm modules came.
        self.first: Dict[str, bytes] = {}

    def full(self) -> bool:
        return self.held > CAPACITY

    def admit(self, digest: str, text: bytes) -> Union[Archive, str]:
        """Give the archive of this digest, or why it cannot run here. Its text comes only the first time."""
        if digest not in self.archives:
            try:
                self.archives[digest] = UNREADABLE if self.spoilt else self.unpack(text)
            except (Exception, SystemExit):
                # An import that failed half-way leaves a Python that no module should start from.
                self.spoilt = True
                self.archives[digest] = UNREADABLE
        return self.archives[digest]

    def unpack(self, text: bytes) -> Union[Archive, str]:
        content = base64.b64decode(text)
        codes: Codes = {}
        sums = {}
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                if name.endswith(".py"):
                    source = archive.read(name)
                    sums[name] = hashlib.sha256(source).digest()
                    codes[name] = self.code_for(name, sums[name], source)
        if self.warm is None:
            self.warm = Warm(content, codes)
            self.first = sums
            self.stamp.watch_imported()
        if any(sums.get(name) != self.first[name] for name in self.warm.members):
            return DIFFERENT
        self.held += len(text)
        return Archive(text, codes)

    def code_for(self, name: str, digest: bytes, source: bytes) -> Optional[CodeType]:
        if (name, digest) not in self.compiled:
            self.compiled[name, digest] = compile_quietly(name, source)
            self.held += len(source)
        return self.compiled[name, digest]

    def wrapper(self, digest: str, source: bytes) -> Union[CodeType, bytes]:
        """Give the wrapper's code, or its source if the child must compile that."""
        if digest not in self.wrappers or self.wrappers[digest][0] != source:
            self.wrappers[digest] = (source, compile_quietly("<stdin>", source))
        return self.wrappers[digest][1] or source

    def offer(self, archive: Archive) -> None:
        """In a child, have the wrapper's imports served from memory."""
        assert self.warm
        sys.meta_path.insert(0, FirstImport(functools.partial(self.warm.move_into, codes=archive.codes)))


def compile_quietly(name: str, source: bytes) -> Optional[CodeType]:
    """Give None for a file whose compiling fails or warns, since its task must see that."""
    with warnings.catch_warnings(record=True) as warned:
        try:
            code = compile(source, name, "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError):
            return None
    return None if warned else code
