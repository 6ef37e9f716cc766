"""Fails each of the agent's allocations, disk calls and CUPTI calls in turn."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from agent_harness import ANY, arguments_of, range_path, via_path

from support.recording import Recording

WORK = (
    "init; push r; module m; kernel f module=m; via a; launch f ns=11; end; launch k ns=12; copy 8; mark m;"
    "capture g stream=s; launch f stream=s ns=13; end; instantiate e g; replay e; destroy-exec e; pop;"
    "sync; unload-module m; echo unharmed"
)
# The name and path of the kernel that runs for each duration.
TRUTH = {11: ("f", "a"), 12: ("k", ""), 13: ("f", "")}
CALLS_LEFT = 1_000_000


def check_survivor(trace):
    """Whatever the trace still says is true, and every run is reported or counted as lost."""
    assert len(trace.warnings) == len(set(trace.warnings)) <= 3
    for run in Recording(trace.folder).runs:
        name, path = TRUTH[run.duration_ns]
        assert run.geometry is None or run.geometry.name == name
        if run.origin and run.origin.site:
            site = run.origin.site
            assert site.kernel is None or site.kernel.name in (name, "")
            assert site.native_stack is None or via_path(site) in (path, "")
            assert range_path(run.origin.range) in ([], ["r"])
            if run.origin.arguments and run.origin.arguments.raw:
                assert arguments_of(run)[0] == run.duration_ns
    if any(warning.startswith("tpagent: not recording:") for warning in trace.warnings):
        assert not trace.segments()
    else:
        assert trace.runs_accounted_for() == len(TRUTH)


def fail_in_turn(record, tmp_path, count, prefix):
    def attempt(nth):
        try:
            trace = record(
                f"{prefix} {nth}; {WORK}", tmp_path / f"fault{nth}", warnings=ANY, output=["unharmed"]
            )
            check_survivor(trace)
        except Exception as error:
            raise AssertionError(f"after {prefix} {nth}") from error
        return bool(trace.warnings)

    with ThreadPoolExecutor(4) as pool:
        warned = list(pool.map(attempt, range(1, count + 1)))
    assert any(warned)


@pytest.mark.parametrize(
    ("counter", "fault"), [("allocations", "fail_allocation"), ("disk_calls", "fail_disk_call")]
)
def test_each_libc_call_may_fail(record, tmp_path, counter, fault):
    # A handler registered before CUDA starts runs after the agent's.
    count = record(
        f"plugin faults; atexit; call faults print_calls; end; {WORK}", output=["unharmed"]
    ).figure(counter)
    assert count >= 3
    fail_in_turn(record, tmp_path, count + 3, f"call faults {fault}")


def test_each_cupti_call_may_fail(record, tmp_path):
    counting = record(
        f"set fail_cupti {CALLS_LEFT}; atexit; get fail_cupti; end; {WORK}", output=["unharmed"]
    )
    count = CALLS_LEFT - counting.figure("fail_cupti")
    assert count >= 20
    fail_in_turn(record, tmp_path, count + 3, "set fail_cupti")
