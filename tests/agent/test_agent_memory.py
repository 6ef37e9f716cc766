"""Memory is flat: at most 64 MB above a bare CUPTI subscriber, whatever the run's length."""

import pytest
from agent_harness import ANY

from support.gpu import FLOOR

# The sanitizers' own bookkeeping would be measured.
pytestmark = [pytest.mark.plain_build, pytest.mark.alone]

LIMIT_KB = 64 << 10
# Caches fill and empty, and the allocator keeps some of what is freed.
GROWTH_KB = 8 << 10
ATTEMPTS = 3
GRAPH = (
    "capture g stream=s; repeat 50; launch a stream=s ns=10; launch b stream=s ns=10; end;"
    "copy 8 stream=s; memset 8 stream=s; end"
)
STRINGS = "repeat 100000; push step-#-$i; launch k; pop; mark m-#-$i; end"
DRIVER_PACE = "set launch_ns 3600"

# A setup, a round, and the number of rounds if that is not ten. # is the round's number.
WORKLOADS = {
    # Still twice as fast as a real GPU. Unpaced, the peak would show how often the writer got a core.
    "30-million-graph-kernels": (f"{GRAPH}; instantiate e g", "repeat 60; replay e count=500; sleep 35; end"),
    "100000-graphs": (
        "",
        "repeat 10000; capture g stream=s; launch k stream=s tag=#*10000+$i; memset 8 stream=s; end;"
        "instantiate e g; replay e; destroy-graph g; destroy-exec e; end",
    ),
    # Memory rises for the first 120,000 of these, and growth is measured in the second half.
    "240000-graphs-with-children": (
        "graph child; add child k; add child k",
        "repeat 10000; graph g; add-child g child; instantiate e g; replay e;"
        "destroy-graph g; destroy-exec e; end",
        24,
    ),
    "10000-threads": ("", "repeat 250; threads 4; push r; launch k; pop; end; end"),
    "10000-modules": (
        "",
        "repeat 1000; module m text=#-$i; kernel f module=m name=f#_$i; launch f; unload-module m; end",
    ),
    "a-million-nvtx-strings": (DRIVER_PACE, STRINGS),
    "a-million-argument-sets": ("", "launch k count=100000 tag=#*100000 step=1"),
    # At the pace of a real driver, since each launch in flight holds its own site.
    "a-million-geometries": (DRIVER_PACE, "repeat 100000; launch k grid=1$i,1#; end"),
    "a-million-records-that-never-come": ("set lose 1000000", "launch k count=100000"),
}


def excess_after_each_round(start, setup, one_round, rounds=10):
    """The peak so far, in kB above the bare subscriber. Checks that every run is accounted for."""
    floor = start(f"init; {setup}", CUDA_INJECTION64_PATH=FLOOR, NVTX_INJECTION64_PATH=None)
    floor.send(f"{one_round.replace('#', '0')}; sync")
    session = start(f"init; {setup}", TPAGENT_MAX_DISK="8M")
    peaks = []
    for number in range(rounds):
        session.send(f"{one_round.replace('#', str(number))}; sync")
        session.await_idle()
        peaks.append(session.kilobytes("VmHWM"))
    trace = session.finish("get runs", warnings=ANY)
    report = trace.report()
    assert report["executions"] + report["dropped"] == trace.figure("runs")
    bare = floor.kilobytes("VmRSS")
    return [peak - bare for peak in peaks]


@pytest.mark.parametrize("name", WORKLOADS)
def test_memory_is_flat(start, name):
    """A leak shows every time. A writer that the host holds up in a late round raises the peak by chance."""
    for _ in range(ATTEMPTS):
        excess = excess_after_each_round(start, *WORKLOADS[name])
        assert excess[-1] <= LIMIT_KB, excess
        growth = excess[-1] - excess[len(excess) // 2]
        if growth <= GROWTH_KB:
            break
    assert growth <= GROWTH_KB, excess


def test_strings_that_outrun_the_writer_stay_within_the_limit(start):
    """The peak follows the writer's worst backlog, which can come in any round, so it cannot show a leak."""
    excess = excess_after_each_round(start, "", STRINGS)
    assert excess[-1] <= LIMIT_KB, excess
