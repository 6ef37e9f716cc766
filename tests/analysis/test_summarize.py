import itertools
import random
import subprocess
import zlib

import pytest

from support import SAMPLE, TPAGENT
from support.analysis import report, summarize, training_run
from support.command import tpagent
from support.large_traces import write_large
from support.traces import Trace, frame_offsets, framed


@pytest.fixture
def ranks(tmp_path):
    return [
        training_run(
            tmp_path / f"rank{rank}", night=rank, rank=rank, run="r", steps=5, noise=1, rows=rank + 1
        )
        for rank in range(3)
    ]


def test_any_order_grouping_or_overlap_gives_the_same_bytes(ranks, tmp_path):
    whole = summarize(tmp_path / "whole.tps", *ranks).read_bytes()
    singles = [summarize(tmp_path / f"{rank.name}.tps", rank) for rank in ranks]
    for a, b, c in itertools.permutations(singles):
        first = summarize(tmp_path / "x.tps", a, b)
        second = summarize(tmp_path / "y.tps", c, b)
        for inputs in ([first, c], [second, first], [first, second, a, ranks[0]]):
            result = tpagent("summarize", *inputs, "-o", tmp_path / "merged.tps")
            assert ((tmp_path / "merged.tps").read_bytes(), result.stderr) == (whole, "")
    assert report(tmp_path)["executions"] == 3 * report(ranks[0])["executions"]


def test_an_earlier_snapshot_gives_way_to_the_later_with_a_warning(tmp_path):
    with Trace(tmp_path / "trace").process() as process:
        process.execute("k", 1000)
        process.flush()
        early = summarize(tmp_path / "a.tps", tmp_path / "trace")
        process.execute("k", 1000)
    late = summarize(tmp_path / "b.tps", tmp_path / "trace")
    for inputs in ([early, late], [late, early], [early, tmp_path / "trace"]):
        result = tpagent("summarize", *inputs, "-o", tmp_path / "merged.tps")
        assert "given twice" in result.stderr
        assert (tmp_path / "merged.tps").read_bytes() == late.read_bytes()


def test_a_selection_gives_way_to_the_whole_process(ranks, tmp_path):
    part = summarize(tmp_path / "part.tps", ranks[0], "--kernel", "matmul")
    assert report(part)["selection"] == "--kernel matmul"
    assert report(part, ranks[0]) == report(ranks[0])


def test_a_half_copied_or_damaged_summary_is_refused_by_name(ranks, tmp_path):
    good = summarize(tmp_path / "good.tps", *ranks)
    content = good.read_bytes()
    flipped = content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]
    newer = content[:8] + b"\x09" + content[9:]
    cuts = [content[:size] for size in (0, 5, *frame_offsets(good)[:-1], len(content) - 1)]
    (tmp_path / "nodes").mkdir()
    for bad in (*cuts, flipped, newer, b"some other file"):
        (tmp_path / "nodes" / "bad.tps").write_bytes(bad)
        result = tpagent("summarize", tmp_path / "nodes", ranks[0], "-o", good, status=1)
        assert "bad.tps" in result.stderr
        assert result.stderr.count("\n") == 1
        assert good.read_bytes() == content


def test_malformed_messages_never_crash_a_command(ranks, tmp_path):
    good = summarize(tmp_path / "good.tps", ranks[0])
    content, start = good.read_bytes(), frame_offsets(good)[0]
    message = zlib.decompress(content[start + 16 :])
    dice, bad, statuses = random.Random(4), tmp_path / "bad.tps", set()
    commands = [["report", "--by", view] for view in ("stack", "shape", "rank", "nvtx")]
    commands += [["diff", good], ["metrics"], ["report", "--by", "process", "--json"]]
    for command in commands * 20:
        mutated = bytearray(message)
        for _ in range(2):
            mutated[dice.randrange(len(mutated))] = dice.choice([0, 1, 2, 3, 127, 255])
        bad.write_bytes(content[:start] + framed(bytes(mutated)))
        result = subprocess.run([TPAGENT, *command, bad], capture_output=True, timeout=60)
        assert b"Sanitizer" not in result.stderr
        assert b"runtime error" not in result.stderr
        statuses.add(result.returncode)
    assert statuses == {0, 1}


def test_a_failed_run_needs_no_trace(tmp_path):
    summary = summarize(
        tmp_path / "f.tps", tmp_path / "absent", "--failed", "exit status 9", "--labels", "a=b, c=d"
    )
    result = report(summary, summarize(tmp_path / "copy.tps", summary))
    assert (result["processes"], result["failures"]) == (0, ["exit status 9"])
    tpagent("summarize", "-o", summary, "--failed", "x", "--labels", "nonsense", status=2)
    tpagent("summarize", "-o", summary, status=2)


def test_a_usual_job_takes_tens_of_kilobytes(tmp_path):
    process = write_large(tmp_path / "trace", 300_000, segment_runs=100_000)
    summary = summarize(tmp_path / "s.tps", tmp_path / "trace")
    result = report(summary)
    assert (result["executions"], result["total_ns"], result["busy_ns"]) == (300_000, *[process.total_ns] * 2)
    assert summary.stat().st_size < 30_000


def test_the_recorded_sample_does_not_differ_from_its_summary(tmp_path):
    summary = summarize(tmp_path / "s.tps", SAMPLE)
    assert report(summary) == report(SAMPLE)
    assert "No kernel changed" in tpagent("diff", SAMPLE, summary, "--fail-above", "0").stdout
