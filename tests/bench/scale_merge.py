"""Merges synthetic rank summaries, and checks the totals and that the planted straggler is found.

python tests/bench/scale_merge.py [--ranks 1000 10000]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import TPAGENT
from support.analysis import measured, stack_at, summarize
from support.traces import Trace, frame_offsets, framed, tensor

KERNELS = 500
RANKS_PER_FOLDER = 100
# Stand-ins that keep their encoded length when a rank's own values replace them.
PROCESS = b"process-0000000"
RANK = 1 << 19


def rank_field(rank):
    """Header.rank, as a zigzag varint padded to three bytes."""
    value = 2 * rank
    return bytes([7 << 3, value & 127 | 128, value >> 7 & 127 | 128, value >> 14])


def template(folder, world_size, slowdown):
    """A summary's bytes up to its one process, that process's message, and its total time."""
    dice = random.Random(slowdown)
    total_ns = 0
    header = {"process": PROCESS.decode(), "rank": RANK, "world_size": world_size, "run": "synthetic"}
    with Trace(folder).process(**header) as process:
        kernels = [
            process.triton_kernel(f"triton_fused_{index}", parameters=["x"]) for index in range(KERNELS)
        ]
        for index, kernel in enumerate(kernels):
            stack = stack_at(index + 1, f"x = layer{index}(x)")
            process.launch(kernel, 5000, stack=stack, args=[tensor([index + 1, 1024])])
            total_ns += 5000
            for _ in range(100):
                duration = int((5000 + 100 * index) * slowdown * dice.lognormvariate(0, 0.05))
                process.execute(kernel["name"], duration)
                total_ns += duration
    summary = summarize(folder / "template.tps", folder)
    content, start = summary.read_bytes(), frame_offsets(summary)[0]
    message = zlib.decompress(content[start + 16 :])
    assert message.count(PROCESS) == message.count(rank_field(RANK)) == 1
    return content[:start], message, total_ns


def measure(folder, ranks):
    templates = [template(folder / str(slowdown), ranks, slowdown) for slowdown in (1, 1.01, 1.02, 1.2)]
    straggler, total_ns = ranks * 2 // 3, 0
    for rank in range(ranks):
        head, message, time_ns = templates[3 if rank == straggler else rank % 3]
        message = message.replace(PROCESS, b"process-%07d" % rank).replace(rank_field(RANK), rank_field(rank))
        path = folder / "ranks" / str(rank // RANKS_PER_FOLDER) / f"{rank}.tps"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(head + framed(message))
        total_ns += time_ns
    merged = folder / "merged.tps"
    merge = measured("summarize", folder / "ranks", "-o", merged)
    result = json.loads(subprocess.check_output([TPAGENT, "report", merged, "--json"]))
    assert (result["processes"], result["total_ns"], result["missing_ranks"]) == (ranks, total_ns, [])
    assert [rank["rank"] for rank in result["stragglers"]] == [straggler]
    return {
        "ranks": ranks,
        "kernels": KERNELS,
        "merge": merge,
        "report": measured("report", merged, "--by", "rank"),
        "merged_mb": round(merged.stat().st_size / 1e6, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[1000, 10_000])
    for ranks in parser.parse_args().ranks:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps({"data": "synthetic"} | measure(Path(folder), ranks)), flush=True)


if __name__ == "__main__":
    main()
