"""The messages between processes: a JSON header, and a body of bytes."""

import json
import struct
from typing import Any, Callable, Dict, Tuple

Header = Dict[str, Any]

SIZES = struct.Struct("!II")

# The globals by which a module's wrapper gets its archive, and what is particular to its task.
ARCHIVE = "_muster_archive"
VALUES = "_muster_values"


def encode(header: Header, body: bytes = b"") -> bytes:
    text = json.dumps(header).encode("ascii")
    return SIZES.pack(len(text), len(body)) + text + body


def receive(read: Callable[[int], bytes]) -> Tuple[Header, bytes]:
    """Read one message and no byte beyond it. Raise EOFError if the stream ends first."""
    header_size, body_size = SIZES.unpack(read_exactly(read, SIZES.size))
    header = json.loads(read_exactly(read, header_size).decode("ascii"))
    return header, read_exactly(read, body_size)


def read_exactly(read: Callable[[int], bytes], size: int) -> bytes:
    chunks = []
    while size > 0:
        chunk = read(min(size, 1 << 20))
        if not chunk:
            raise EOFError
        chunks.append(chunk)
        size -= len(chunk)
    return b"".join(chunks)
