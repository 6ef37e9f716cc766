"""Which rank is dead, where the traces of a job were read at different moments."""

import json

import pytest

from support.command import tpagent
from support.jobs import ALL_REDUCE, FLOAT32, SIZE, all_reduce, new_rank
from support.stepping import MS
from support.traces import Trace

SECOND = 1000 * MS


def end_trace(rank, number, collectives, *, waits_s=0, stalls=False, exit_status=None):
    process = rank.process
    latest = {"function": ALL_REDUCE, "data_type": FLOAT32, "bytes": SIZE, "sequence": collectives}
    group = {"id": 1, "size": 2, "rank": number, "opened_ns": process.header["start_ns"]}
    process.add("communicators", group | {"collectives": collectives, "latest": [latest]})
    since_ns = process.now_ns
    process.wait(waits_s * SECOND)
    if stalls:
        process.add("stalls", {"time_ns": process.now_ns, "since_ns": since_ns, "open_launches": 1})
    process.close(exit_status)


def hang_of(folder, *, further_steps, step_ms=100, first=None, **second):
    """Rank 0's trace stops after 20 steps. Rank 1's goes on, and then asks for one more collective."""
    trace = Trace(folder)
    ranks = [new_rank(trace, number, 2) for number in range(2)]
    for step in range(20 + further_steps):
        present = ranks if step < 20 else ranks[1:]
        for rank in present:
            rank.compute("layer", step_ms * MS)
        if step < 20:
            all_reduce(ranks, 1)
        for rank in present:
            rank.process.step_mark("optimizer", rank.process.now_ns - 1000, 1000)
    ranks[1].compute("layer", step_ms * MS)
    end_trace(ranks[0], 0, 20, **first or {})
    end_trace(ranks[1], 1, 21 + further_steps, **second)
    hang = json.loads(tpagent("report", folder, "--json").stdout)["hang"]
    return hang and (hang["kind"], hang["unrecorded"])


@pytest.mark.parametrize("story", [{"further_steps": 100}, {"further_steps": 0, "waits_s": 8}])
def test_a_longer_trace_of_a_running_rank_proves_no_death(tmp_path, story):
    assert hang_of(tmp_path, **story) is None


def test_a_stall_that_the_others_have_long_left_behind_is_no_hang(tmp_path):
    assert hang_of(tmp_path, further_steps=500, first={"waits_s": 11, "stalls": True}) is None


def test_an_old_copy_is_not_blamed_for_a_later_hang(tmp_path):
    assert hang_of(tmp_path, further_steps=100, waits_s=11, stalls=True) == ("unknown", 1)


@pytest.mark.parametrize("step_ms", [100, 30_000])
@pytest.mark.parametrize("witness", [{"waits_s": 11, "stalls": True}, {"waits_s": 600, "exit_status": 1}])
def test_a_rank_that_leaves_another_waiting_is_dead(tmp_path, witness, step_ms):
    assert hang_of(tmp_path, further_steps=1, step_ms=step_ms, **witness) == ("dead", 0)
