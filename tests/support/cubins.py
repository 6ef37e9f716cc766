"""A synthetic cubin, for tests that need no compiler."""

import struct

ELF_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
EM_CUDA, SHT_PROGBITS, SHT_STRTAB = 190, 1, 3


def cubin_with_ptx(ptx):
    """An ELF file whose only content is the PTX, stored as ptxas does: with a NUL after each line."""
    names = b"\0.shstrtab\0.nv_debug_ptx_txt\0"
    text = ptx.encode().replace(b"\n", b"\0")
    body = names + text
    body += bytes(-len(body) % 8)
    start = ELF_HEADER.size
    sections = [
        bytes(SECTION_HEADER.size),
        SECTION_HEADER.pack(1, SHT_STRTAB, 0, 0, start, len(names), 0, 0, 1, 0),
        SECTION_HEADER.pack(11, SHT_PROGBITS, 0, 0, start + len(names), len(text), 0, 0, 1, 0),
    ]
    layout = (0, 0, start + len(body), 0, start, 0, 0, SECTION_HEADER.size, len(sections), 1)
    return ELF_HEADER.pack(b"\x7fELF\2\1\1", 2, EM_CUDA, 1, *layout) + body + b"".join(sections)
