"""Native stacks, and the fast path that must equal the slow one."""

import itertools
import subprocess

from agent_harness import ANY, verified, via_path

from support import fake

VERIFY = {"TPAGENT_VERIFY": 1, "TPAGENT_LOG": "info", "warnings": ANY}


def test_a_stack_names_the_programs_frames_and_none_of_the_tracers(record):
    (run,) = record("via aab; launch k; end; sync").runs
    stack = run.launch.site.native_stack
    names = [location.function for location in stack.locations]
    assert names.index("main") < names.index("frame_alpha") < names.index("run_launch")
    assert (via_path(run.launch.site), stack.truncated) == ("aab", False)
    assert [at.file for at in stack.locations if "libtpagent" in at.file or "libcupti" in at.file] == []


def test_offsets_resolve_with_addr2line(record):
    (run,) = record("via b; launch k; end; sync").runs
    (location,) = (at for at in run.launch.site.native_stack.locations if at.function == "frame_beta")
    assert fake.PROGRAM.samefile(location.file)
    command = ["addr2line", "-f", "-i", "-e", location.file, hex(location.offset - 1)]
    assert "frame_beta" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_stacks_that_differ_in_one_return_address_are_told_apart(record):
    paths = ["".join(letters) for letters in itertools.product("ab", repeat=5)]
    trace = record("repeat 3;" + "".join(f"via {path}; launch k; end;" for path in paths) + "end; sync")
    assert [via_path(run.launch.site) for run in trace.runs] == paths * 3


def test_frames_of_changing_size_do_not_mislead_the_cache(record):
    paths = ["aeb", "eab", "bea", "e", "ee"]
    script = (
        "repeat 20;" + "".join(f"via {path} room=$i; launch k count=2; end;" for path in paths) + "end; sync"
    )
    expected = [path for path in paths for _ in range(2)] * 20
    assert [via_path(run.launch.site) for run in record(script).runs] == expected
    verified(record(script, **VERIFY))


def test_frames_hidden_in_the_room_of_a_larger_one_are_found(record):
    paths = [("e", room) for room in range(40)] + [(path, room) for path in ("ee", "ea") for room in range(4)]
    script = "".join(f"via {path} room={room}; launch k; end;" for path, room in paths)
    assert [via_path(run.launch.site) for run in record(f"{script} sync").runs] == [path for path, _ in paths]


def test_each_thread_has_its_own_stack(record):
    trace = record(
        "repeat 20; threads 1; via a; launch k; end; end; threads 1; via b; launch k; end; end; end; sync"
    )
    assert [via_path(run.launch.site) for run in trace.runs] == ["a", "b"] * 20


def test_a_stack_beyond_the_limit_keeps_its_inner_frames_and_says_so(record):
    trace = record(f"via {'a' * 3000}b; launch k count=2; end; sync")
    for run in trace.runs:
        assert run.launch.site.native_stack.truncated
        assert via_path(run.launch.site).endswith("aab")
    assert trace.complete_report()["executions"] == 2


def test_the_fast_path_is_taken_and_equals_the_slow_one(record):
    script = (
        "threads 4; repeat 50; via abab; launch k count=5; end; via bbab;"
        "launch k count=5; end; end; end; sync"
    )
    stacks, _ = verified(record(script, **VERIFY))
    assert stacks >= 1900
