"""Writes synthetic traces that exceed each of the format's limits."""

import struct

from support.traces import FRAME_MARKER, framed

ROWS = 2**20 + 1


def open_launches(first, count=600_000):
    return {"correlation": [first] + [1] * (count - 1), "time_ns": [0] * count, "site": [0] * count}


def long_range(number):
    return {"id": number + 1, "text": "x" * 10**6}


# From the words of the reader's warning to the frames that cause it, as bytes or as fields.
BEYOND_LIMITS = {
    "size limit": lambda: [FRAME_MARKER + struct.pack("<III", 17 << 20, 1, 0)],
    "exceeds the size limit": lambda: [framed(bytes(33 << 20))],
    "once decoded": lambda: [framed(b"\x5a\x00" * (15 << 20))],
    "bytes in a string": lambda: [{"warnings": ["x" * (2**20 + 1)]}],
    "frames in a stack": lambda: [{"dictionary": {"stacks": [{"id": 9, "locations": [1] * 1025}]}}],
    "depth of NVTX": lambda: [{"dictionary": {"ranges": [{"id": n + 1, "parent": n} for n in range(300)]}}],
    "number of dictionary": lambda: [{"dictionary": {"kernels": [{"id": 2**32 - 1}]}}],
    "size of a dictionary": lambda: [{"dictionary": {"ranges": [long_range(n)]}} for n in range(70)],
    "rows in a table": lambda: [{"launches": dict.fromkeys(["correlation", "time_ns", "site"], [1] * ROWS)}],
    "limit on open launches": lambda: [{"launches": open_launches(first)} for first in (2, 600_002)],
}


def write_beyond(trace, limit):
    """One sound run of the kernel k, and then the excess."""
    process = trace.process()
    process.launch(process.kernel("k"))
    process.flush()
    for excess in BEYOND_LIMITS[limit]():
        if isinstance(excess, dict):
            process.flush(**excess)
        else:
            with process.segments[0].open("ab") as segment:
                segment.write(excess)
