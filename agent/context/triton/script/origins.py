"""Finds the model's code behind Inductor's generated code."""

import os
import struct
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from careful import MAX_SEQUENCE_LENGTH, explain, utf8


def find_origin(path: bytes, line: bytes) -> bytes:
    """A count, then the user's frames behind a line of generated code, as torch's tracebacks show them."""
    try:
        cache = sys.modules["torch._inductor.codecache"].PyCodeCache
        frames = cache.stack_frames_for_code(os.fsdecode(path), int.from_bytes(line, "little")) or []
        packed = [
            struct.pack("<QQ", frame["line"], 0)
            + b"%s\0%s\0" % (utf8(frame["name"]), utf8(frame["filename"]))
            for frame in frames[:MAX_SEQUENCE_LENGTH]
        ]
        return bytes([len(packed)]) + b"".join(packed)
    except Exception as error:
        explain(error)
        return b""
