"""Late ranks and the GPU's state, on synthetic jobs. test_hangs.py and the agent's tests have the hangs."""

import json
import re
import time

import pytest

from support import ROOT
from support.analysis import summarize
from support.command import tpagent
from support.jobs import ALL_REDUCE, BROADCAST, REDUCE, SIZE, TRANSFER_NS, all_reduce, new_rank, write_job
from support.stepping import MS, at
from support.traces import Trace


def report(path, *options):
    return json.loads(tpagent("report", path, "--json", *options).stdout)


@pytest.mark.parametrize(
    ("fault", "held_ms", "words"),
    [
        ({"late": {2: 40}}, 40, "host code in next_batch (train.py:10)"),
        ({"extra": {2: 8}}, 8, "more work, above all extra in evaluate (train.py:20)"),
        ({"slower": {2: 1.5}}, 5, "the same kernels take 50.0% longer"),
        ({"slower": {2: 1.5}, "gpu": {2: {"clock_mhz": 1300}}}, 5, "1300 MHz"),
    ],
    ids=["host", "work", "kernels", "clock"],
)
def test_one_sentence_names_the_late_rank_and_why(tmp_path, fault, held_ms, words):
    job = write_job(tmp_path / "job", 4, **fault)
    for path in (job, summarize(tmp_path / "job.tps", job)):
        (late,) = report(path)["late_ranks"]
        assert (late["rank"], late["waiters"], late["held_ns"]) == (
            2,
            3,
            pytest.approx(held_ms * MS, rel=0.02),
        )
        assert words in late["text"]
    assert tpagent("report", job).stdout.startswith("Straggler: rank 2 on node2 holds the others for ")


@pytest.mark.parametrize(
    ("waits", "code_ns", "words"),
    [
        (1, 8 * MS, "host code before the launch in step"),
        (20, MS // 2, "a wait in cuStreamSynchronize, in log"),
    ],
)
def test_a_rank_is_late_by_its_many_waits_or_by_the_unsampled_code_after_one(tmp_path, waits, code_ns, words):
    trace = Trace(tmp_path)
    ranks = [new_rank(trace, number, 3) for number in range(3)]
    for _ in range(20):
        for number, rank in enumerate(ranks):
            process = rank.process
            for _ in range(waits if number == 2 else 1):
                duration_ns = 10 * MS // (waits if number == 2 else 1)
                rank.compute("layer", duration_ns)
                process.timed_call(
                    "cuStreamSynchronize", process.now_ns - duration_ns, duration_ns, stack=at(25, "log")
                )
                process.wait(code_ns if number == 2 else 0)
            rank.compute("extra", MS)
        all_reduce(ranks, 1)
        for rank in ranks:
            rank.process.step_mark("optimizer", rank.process.now_ns - 1000, 1000)
    for rank in ranks:
        rank.process.close()
    (late,) = report(tmp_path)["late_ranks"]
    assert late["rank"] == 2 and words in late["text"]


def test_communication_is_split_into_waiting_and_transfer(tmp_path):
    found = report(write_job(tmp_path, 4, late={2: 40}), "--by", "collective")
    assert found["communication"]["transfer_ns"] == pytest.approx(TRANSFER_NS, rel=0.02)
    assert found["communication"]["waiting_ns"] == pytest.approx(30 * MS, rel=0.02)
    (row,) = found["rows"]
    assert (row["function"], row["count"], row["bytes"]) == ("all_reduce", 80, 80 * SIZE)
    assert row["bus_bytes_per_second"] == pytest.approx(SIZE * 2 * 3 / 4 / 1e-3, rel=0.01)


def write_rooted_job(folder, function, first_of, late_ms=0):
    """In each step, one rank leaves its data in a buffer after 5 us. It takes 4 ms to reach the others."""
    trace = Trace(folder)
    ranks = [new_rank(trace, number, 3) for number in range(3)]
    for step in range(30):
        first = ranks[first_of(step)]
        for rank in ranks:
            rank.process.run_python((2 + late_ms * (rank is first)) * MS, at(10, "next_batch"))
            rank.compute("layer", 10 * MS)
        sent_ns = first.now_ns
        for number, rank in enumerate(ranks):
            until_ns = max(rank.now_ns, sent_ns) + (5000 if rank is first else 4 * MS)
            rank.communicate(until_ns, function, 1, 3, number)
        end_ns = max(rank.now_ns for rank in ranks)
        for rank in ranks:
            rank.process.wait(end_ns - rank.now_ns if not late_ms else 0)
            rank.process.step_mark("optimizer", rank.process.now_ns - 1000, 1000)
    for rank in ranks:
        rank.process.close()
    return folder


@pytest.mark.parametrize("function", [BROADCAST, REDUCE])
def test_a_rank_that_only_fills_a_buffer_gives_no_bandwidth_and_makes_no_one_wait(tmp_path, function):
    found = report(write_rooted_job(tmp_path, function, lambda step: step % 3), "--by", "collective")
    (row,) = found["rows"]
    assert (row["count"], row["bus_bytes_per_second"], row["waiting_share"]) == (90, None, None)
    assert (found["communication"]["waiting_ns"], found["communication"]["moving_ns"]) == (0, 0)
    assert found["late_ranks"] == []


def test_a_late_root_is_found_by_the_waits_in_its_broadcast(tmp_path):
    found = report(write_rooted_job(tmp_path, BROADCAST, lambda step: 1, late_ms=40))
    assert [(late["rank"], late["inferred"]) for late in found["late_ranks"]] == [(1, False)]
    assert found["communication"]["waiting_ns"] > 20 * MS


@pytest.mark.parametrize("planted", [0, 13, 31])
def test_waits_are_followed_through_tensor_pipeline_and_data_groups(tmp_path, planted):
    (late,) = report(write_job(tmp_path, 32, tensor=2, pipeline=4, late={planted: 30}))["late_ranks"]
    assert (late["rank"], late["waiters"]) == (planted, 31)


def test_a_healthy_job_has_no_straggler(tmp_path):
    assert report(write_job(tmp_path, 32, tensor=2, pipeline=4))["stragglers"] == []


def test_lateness_that_moves_around_blames_no_rank(tmp_path):
    text = tpagent("report", write_job(tmp_path, 4, moving_ms=40, steps=41)).stdout
    assert text.startswith("No rank is always late, but they wait 30.0 ms a step") and "Straggler" not in text


def test_a_summary_does_not_grow_with_the_job(tmp_path):
    short, long = (
        summarize(tmp_path / f"{n}.tps", write_job(tmp_path / str(n), 2, steps=n)) for n in (500, 5000)
    )
    assert long.stat().st_size < 1.2 * short.stat().st_size


@pytest.mark.parametrize(
    ("state", "words"), [({"clock_mhz": 1300}, "1300 MHz"), ({"others": 2}, "The GPU is shared")]
)
def test_diff_blames_the_machine_and_not_the_commit(tmp_path, state, words):
    before, after = (
        write_job(tmp_path / "a", 1, gpu={}),
        write_job(tmp_path / "b", 1, slower={0: 1.5}, gpu={0: state}),
    )
    text = " ".join(tpagent("diff", before, after).stdout.split())
    assert words in text and "not the commit" in text and "nothing recorded differs" not in text


def test_the_metrics_of_a_live_job_show_the_late_rank_and_a_stall(tmp_path):
    write_job(
        tmp_path / "job", 3, late={1: 40}, exit_status=None, job="7", wall_ns=time.time_ns() - 30 * 10**9
    )
    with Trace(tmp_path / "job").process(job="7", wall_ns=time.time_ns()) as process:
        process.launch(process.kernel("k"))
        process.add("stalls", {"time_ns": process.now_ns, "since_ns": 1})
        process.close(None)
    tpagent("metrics", tmp_path / "job", "-o", tmp_path / "out.prom")
    text = (tmp_path / "out.prom").read_text()
    own = dict(re.findall(r'^tpagent_rank_own_step_seconds\{.*rank="(\d)".* (\S+)$', text, re.MULTILINE))
    assert {rank: round(float(seconds), 3) for rank, seconds in own.items()} == {
        "0": 0.012,
        "1": 0.052,
        "2": 0.012,
    }
    assert re.search(r'^tpagent_stalled_processes\{job_id="7".* 1$', text, re.MULTILINE)
    assert 25 < float(re.search(r"^tpagent_seconds_since_last_step\{.* (\S+)$", text, re.MULTILINE)[1]) < 150


@pytest.mark.parametrize(
    ("late", "named"),
    [({1: 40, 2: 80}, ["2"]), ({0: 40, 1: 80, 2: 40, 3: 40}, [])],
    ids=["another", "all alike"],
)
def test_diff_names_the_rank_that_became_late_and_not_one_that_stayed_so(tmp_path, late, named):
    runs = write_job(tmp_path / "a", 4, late={1: 40}), write_job(tmp_path / "b", 4, late=late)
    for pair, words in ((runs, "longer"), (runs[::-1], "less")):
        assert re.findall(rf"ranks wait {words} for rank (\d)", tpagent("diff", *pair).stdout) == named


def test_diff_names_the_rank_behind_a_change_that_is_too_small_for_report(tmp_path):
    for night in range(8):
        job = write_job(tmp_path / str(night), 4, wall_ns=10**18 + night * 10**14)
        summarize(tmp_path / "history" / f"{night}.tps", job)
    new = write_job(tmp_path / "new", 4, slower={2: 1.05}, wall_ns=11 * 10**17)
    assert report(new)["late_ranks"] == []
    text = tpagent("diff", tmp_path / "history", new, "--fail-above", "2%", status=3).stdout
    assert "ranks wait longer for rank 2" in text


def test_one_slow_step_makes_a_rank_late_in_no_output(tmp_path):
    trace = Trace(tmp_path)
    ranks = [new_rank(trace, number, 3, job="7", wall_ns=time.time_ns()) for number in range(3)]
    for step in range(30):
        for number, rank in enumerate(ranks):
            rank.process.run_python((200 if (step, number) == (20, 1) else 2) * MS, at(10, "next_batch"))
            rank.compute("layer", 10 * MS)
        all_reduce(ranks, 1)
        for rank in ranks:
            rank.process.step_mark("optimizer", rank.process.now_ns - 1000, 1000)
    for rank in ranks:
        rank.process.close(None)
    found = report(tmp_path, "--by", "process")
    assert found["late_ranks"] == []
    usual_ns = pytest.approx([12 * MS] * 3, rel=0.01)
    assert [row["step_usual_own_ns"] for row in found["rows"]] == usual_ns
    gauges = re.findall(r"(?m)^tpagent_rank_own_step_seconds.* (\S+)$", tpagent("metrics", tmp_path).stdout)
    assert [1e9 * float(seconds) for seconds in gauges] == usual_ns


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("prometheus/alerts.yml", "+ {} * sum by (job_id)"),
        ("clickhouse/queries/late-ranks.sql", ">= {} * step_ns"),
        ("clickhouse/queries/stragglers.sql", "slowdown >= 1 + {}\n"),
    ],
)
def test_the_alert_and_the_queries_have_the_commands_threshold(path, words):
    share = re.search(r"#define TP_LATE_SHARE (\S+)", (ROOT / "converters/query/lateness.h").read_text())[1]
    assert words.format(share) in (ROOT / "deploy" / path).read_text()


@pytest.mark.parametrize(("lines", "place"), [([35], "step (train.py:35)"), ([35, 36], "libtorch_cuda.so")])
def test_a_collective_of_the_backward_pass_has_the_line_that_waits_for_it(tmp_path, lines, place):
    engine = ("_ZN5torch8autograd6Engine11thread_mainEv", "/lib/libtorch_cpu.so", 16)
    native = [engine, ("_ZN4c10d9allreduceEv", "/lib/libtorch_cuda.so", 32)]
    waiting = ("/venv/lib/python3.12/site-packages/torch/autograd/graph.py", 800, "_engine_run_backward", "")
    rank = new_rank(Trace(tmp_path), 0, 1)
    with rank.process as process:
        for step in range(12):
            rank.compute("layer", 10 * MS)
            process.sample(process.now_ns, [*at(lines[step % len(lines)], "step"), waiting], "outside_gil")
            rank.communicate(rank.now_ns + 5 * MS, ALL_REDUCE, 1, 2, 0, native=native, thread=2)
    (row,) = report(tmp_path, "--by", "collective")["rows"]
    assert row["count"] == 12 and row["place"].endswith(place)
    findings = " ".join(tpagent("report", tmp_path).stdout.split())
    assert f"communication ncclDevKernel_Generic, in {row['place']}" in findings
