"""Finds a planted late rank in the summary of a synthetic job with data, tensor and pipeline groups."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.analysis import measured, summarize
from support.command import tpagent
from support.jobs import write_job

TENSOR, PIPELINE = 8, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=10_000, help=f"a multiple of {TENSOR * PIPELINE}")
    parser.add_argument("--steps", type=int, default=40)
    options = parser.parse_args()
    planted = options.ranks * 2 // 3
    with tempfile.TemporaryDirectory() as name:
        shape = {"steps": options.steps, "tensor": TENSOR, "pipeline": PIPELINE}
        job = write_job(Path(name, "job"), options.ranks, late={planted: 30}, **shape)
        merged = summarize(Path(name, "job.tps"), job)
        (late,) = json.loads(tpagent("report", merged, "--json").stdout)["late_ranks"]
        assert late["rank"] == planted, late
        figures = {"report": measured("report", merged), "merged_mb": round(merged.stat().st_size / 1e6, 1)}
    print(json.dumps({"data": "synthetic", "ranks": options.ranks, "found": late["text"]} | figures))


if __name__ == "__main__":
    main()
