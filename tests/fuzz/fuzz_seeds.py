"""The valid inputs from which each fuzzer starts."""

import struct
import subprocess
import zlib
from itertools import pairwise
from pathlib import Path

from support.cubins import cubin_with_ptx
from support.traces import FILE_HEADER, Trace, frame_offsets, tensor

FUZZERS = ["reader", "summary", "cubin", "options", "glob", "text", "agent"]
# Inputs that once failed, in a folder for each fuzzer.
FINDINGS = Path(__file__).parent / "findings"
RELEASED = Path(__file__).parents[1] / "compatibility/07db630/summaries"


def varied_segment(folder, exit_status):
    process = Trace(folder).process(rank=0, run="run", labels={"work": "1"}, budget=0.01 * bool(exit_status))
    stack = [("/app/train.py", 3, "step", "add[grid](x)")]
    add = process.triton_kernel(
        "add", parameters=["x", "n", "s", "t", "j"], constants={"n": 1}, load_stack=stack
    )
    plain = process.kernel("_Z4fillIfEvPT_i", parameters=[8, 4], files={"fill.cubin": cubin_with_ptx("ret;")})
    values = [tensor([2, 3]), 1, "text", (1, 2), {"json": '{"type": "dtype", "repr": "fp16"}'}]
    process.launch(add, 500, stack=stack, args=values, autotuning=True)
    node = process.capture(add, 700, stack=stack, args=values, nvtx="capture", cluster=[2], grid=[4])
    process.flush()
    process.launch(plain, None, native=[("main", "/app/a.out", 16)], args=bytes(12))
    process.launch(plain, 900, nvtx=["step", "layer"], window=(1, 4.0))
    process.replay([node, node], stack=stack)
    process.transfer("memset", 64)
    process.span(["step"], process.now_ns - 5000, 4000)
    process.wait(1000, "paused")
    process.call(plain)
    process.close(exit_status)
    return process.segments[0]


def both_forms(path):
    """A file as tp_fuzz_write_file takes it: as it is, and as its messages."""
    content = path.read_bytes()
    messages = [zlib.decompress(content[start + 16 : end]) for start, end in pairwise(frame_offsets(path))]
    newest = 2 * (content[len(FILE_HEADER) - 4] > 1)
    return [
        bytes([newest]) + content[len(FILE_HEADER) :],
        bytes([newest + 1]) + b"".join(struct.pack("<H", len(m)) + m for m in messages),
    ]


def write_seeds(fuzzer, folder, tpagent):
    """Writes folder/seeds, and the blobs that they name. The fuzzer must run in folder."""
    segments = [varied_segment(folder, status) for status in (0, 1, None)]
    summary = folder / "seed.tps"
    subprocess.run([tpagent, "summarize", *segments, "-o", summary], check=True, capture_output=True)
    seeds = {
        "reader": [both_forms(segments[0])[0], *(both_forms(segment)[1] for segment in segments)],
        "summary": [
            *both_forms(summary),
            *(both_forms(RELEASED / name)[1] for name in ("causes.tps", "windows.tps")),
        ],
        "cubin": [cubin_with_ptx(".version 8.0\n.entry fill() { ret; }\n")],
        "options": [
            b"trace\n--kernel=a*\n--from\n1.5s\n--to\n2m\n--rank\n3\n--steady\n--json\n--by\nSTACK",
            b"trace\n-ologs\n--format\ncsv\n--max-source-size\n2gb\n--launches\n7",
            b"a\nb\n--fail-above\n5%\n--for\n10s",
            b"-l\na=b\n--\npython\n--help",
        ],
        "glob": [b"triton_*_[0-9]?\ntriton_poi_12", "[!a-é]*x[]]\nüx]".encode(), b"plain\nplain"],
        "text": [
            b"_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_",
            'quote " line\n é \u2028 😀'.encode(),
        ],
        "agent": [
            b"TPAGENT_COLLECT=all, -Native,ir,none,nvtx\nTPAGENT_LOG=Error\nTPAGENT_START= paused",
            b"TPAGENT_BUDGET=0.5 %\nTPAGENT_MAX_DISK=1.5GiB\nTPAGENT_UMASK=027\nTPAGENT_VERIFY=on",
            b"TPAGENT_MAX_MODULE_MEMORY=100 mb",
            b"TPAGENT_EVERY=1h 30m\nTPAGENT_HANG_AFTER=1-00:10:00\nTPAGENT_SLURM_SET=<TPAGENT_EVERY=1h 30m>",
            b"TPAGENT_DEFAULT_LABELS=Work=1,000; commit='a,''b' work=2\nTPAGENT_LABELS=a=1\nTPAGENT_EVRY=1",
            "TPAGENT_LABELS=a=1, b = é😀,c=,d\nTPAGENT_KERNELS=x*, ,[ab]?,y".encode(),
            b".version 8.0\n\xed\x9f\xbf \xf4\x8f\xbf\xbf \xe0\xa0\x80 \xc2\x80",
            cubin_with_ptx(".entry fill() { ret; }"),
        ],
    }[fuzzer]
    seeds += [path.read_bytes() for path in sorted(FINDINGS.glob(f"{fuzzer}/*"))]
    (folder / "seeds").mkdir(exist_ok=True)
    paths = [folder / "seeds" / str(number) for number in range(len(seeds))]
    for path, seed in zip(paths, seeds, strict=True):
        path.write_bytes(seed)
    return paths
