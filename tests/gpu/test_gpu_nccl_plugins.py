"""A site's profiler plugin and an operator's mask, with real NCCL. Each job has a twin without the agent.

Cases that need a later NCCL than PyTorch's are skipped. LD_PRELOAD chooses another.
"""

import collections
import ctypes
import json

import pytest

from support import BUILD
from support.command import tpagent
from support.gpu import python

STEPS = 12
# The steps before the mask, and the workload's warm-up step.
ROUNDS_BEFORE_MASK = 9
RANKS = range(3)
FUNCTIONS = ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce", "send", "recv"]
# Plans, calls and launches. The counts of proxy events vary from run to run.
STEADY_EVENTS = "SITE_EVENTS=0xF07"
MORE_EVENTS = "MASK=coll;p2p;kernelch"
FIRST_NCCL_WITH = {5: 22800, 7: 23100, 8: 23200, "masks": 23100, "lists": 23200}


def needs(feature):
    import torch  # noqa: F401

    version = ctypes.c_int()
    ctypes.CDLL("libnccl.so.2").ncclGetVersion(ctypes.byref(version))
    if version.value < FIRST_NCCL_WITH[feature]:
        pytest.skip(f"NCCL {version.value} is older than {FIRST_NCCL_WITH[feature]}")


def site(*versions):
    paths = (str(BUILD / "gpu" / f"libnccl-profiler-site{version}.so") for version in versions)
    return f"NCCL_PROFILER_PLUGIN={';'.join(paths)}"


def beside_the_agent(lab, job, *settings, warning=None):
    """Checks that the site's plugin gets what it does alone. Returns that, and each rank's collectives."""
    twins = [[job, *settings], [f"{job}.bare", *settings, "CUDA_INJECTION64_PATH="]]
    program = lab.start("jobs", python("collectives.py", *map(",".join, twins)), STEPS=STEPS, PATIENCE=60)
    folder = program.finish(timeout=200).trace

    def printed(name, start):
        logs = ((folder / f"{name}.{rank}.log").read_text().splitlines() for rank in RANKS)
        return [[line for line in log if line.startswith(start)] for log in logs]

    events = printed(job, "site plugin:")
    assert all(events) and events == printed(f"{job}.bare", "site plugin:")
    for warnings in printed(job, "tpagent:"):
        assert len(warnings) == bool(warning) and all(warning in line for line in warnings), warnings
    ranks = [
        map(json.loads, tpagent("dump", path).stdout.splitlines()) for path in folder.glob(f"{job}/*.tpt")
    ]
    assert len(ranks) == len(RANKS)
    rows = [[line for line in rank if line["type"] == "collective"] for rank in ranks]
    return events, [sorted(rank, key=lambda row: row["start_ns"]) for rank in rows]


def assert_whole(ranks, rounds):
    """Every operation has a row, and a number that is its own and the same on each rank."""
    numbers = []
    for rows in ranks:
        assert collections.Counter(row["function"] for row in rows) == dict.fromkeys(FUNCTIONS, rounds)
        numbers.append({(row["function"], row["sequence"], row["replay"]) for row in rows})
        assert len(numbers[-1]) == len(rows) and all(row["sequence"] for row in rows)
    assert numbers[0] == numbers[1] == numbers[2]


@pytest.mark.parametrize(("job", "rounds"), [("functions", STEPS + 1), ("graph", STEPS + 2)])
@pytest.mark.parametrize("version", [5, 7])
def test_a_sites_plugin_runs_beside_the_agent(lab, version, job, rounds):
    needs(version)
    _, ranks = beside_the_agent(lab, job, site(version), STEADY_EVENTS)
    assert_whole(ranks, rounds)


def test_recording_goes_on_after_the_last_communicator_has_closed(lab):
    needs(5)
    _, ranks = beside_the_agent(lab, "reopened", site(5), STEADY_EVENTS)
    assert_whole([rows[len(FUNCTIONS) :] for rows in ranks], STEPS + 1)


def test_a_plugin_newer_than_the_agent_keeps_its_place(lab):
    needs(8)
    _, ranks = beside_the_agent(lab, "functions", site(8), STEADY_EVENTS, warning="is of version 8")
    assert ranks == [[], [], []]


def test_a_newer_plugin_that_has_an_older_version_too_runs_beside_the_agent(lab):
    needs(8)
    _, ranks = beside_the_agent(lab, "functions", site(9), STEADY_EVENTS, warning="older interface")
    assert_whole(ranks, STEPS + 1)


def test_a_list_of_plugins_is_left_to_nccl(lab):
    needs("lists")
    events, _ = beside_the_agent(lab, "functions", site(7, 8), STEADY_EVENTS, warning="is a list")
    assert [len(lines) for lines in events] == [2, 2, 2]


def test_a_mask_with_more_events_reaches_the_site_and_costs_no_row(lab):
    needs("masks")
    events, ranks = beside_the_agent(lab, "functions-mask", site(7), "SITE_EVENTS=0x600", MORE_EVENTS)
    assert_whole(ranks, STEPS + 1)
    planned_collectives = int(events[0][0].split()[3])
    assert planned_collectives > 0


def test_a_graph_captured_before_the_mask_loses_no_row(lab):
    needs("masks")
    _, ranks = beside_the_agent(lab, "graph-mask", site(7), STEADY_EVENTS, MORE_EVENTS)
    assert_whole(ranks, STEPS + 2)


@pytest.mark.parametrize("mask", ["coll", "none"])
def test_a_mask_that_hides_operations_leaves_no_wrong_number(lab, mask):
    needs("masks")
    settings = site(7), STEADY_EVENTS, f"MASK={mask}"
    _, ranks = beside_the_agent(lab, "functions-mask", *settings, warning="hides operations")
    for rows in ranks:
        before, after = (
            rows[: ROUNDS_BEFORE_MASK * len(FUNCTIONS)],
            rows[ROUNDS_BEFORE_MASK * len(FUNCTIONS) :],
        )
        assert collections.Counter(row["function"] for row in before) == dict.fromkeys(
            FUNCTIONS, ROUNDS_BEFORE_MASK
        )
        assert bool(after) == (mask != "none") and not any(row["sequence"] for row in after)
