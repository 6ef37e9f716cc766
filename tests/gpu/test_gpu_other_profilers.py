"""The agent beside other users of CUPTI."""

import importlib.util
import json
import shutil

import pytest

from support.gpu import FLOOR, nsight_systems, python, scenario, wheel_cupti


@pytest.mark.parametrize(
    ("case", "seen", "resumed"),
    [
        ("torch-twice", [100, 100], 200),
        ("torch-scheduled", [200] * 3, 100),
        ("torch-loaded-late", [100], 100),
    ],
)
def test_torch_profiler_keeps_working(lab, note, case, seen, resumed):
    # Loaded late, the profiler is destroyed before CUPTI. Overwriting freed memory exposes any call into it.
    spoil = {"MALLOC_PERTURB_": 165, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    spoil = spoil if case == "torch-loaded-late" else {}
    program = lab.start("recorded", python("profilers.py", case), **spoil).finish()
    result, report = json.loads(program.output), program.recording.report()
    note(f"{result}, recorded {report['executions']}, coverage {report['coverage']:.2f}, {program.messages}")
    assert result["seen"] == seen
    after = [run for run in program.recording.runs if run.launch and run.launch.range]
    assert len(after) == resumed
    # torch.profiler replaces CUPTI's clock.
    assert all(-100e3 < run.start_ns - run.launch.time_ns < 5e9 for run in after)
    assert "STATE_HANDED_OVER" in program.recording.processes[0].states
    assert 0 < report["coverage"] < 1
    assert program.recording.runs_accounted_for() == result["made"]


@pytest.mark.alone
def test_times_are_right_on_both_sides_of_a_hand_over(lab, note):
    program = lab.record(python("profilers.py", "torch-beside-busy-threads"))
    theirs = json.loads(program.output)["durations"]
    runs = program.recording.runs_of("spin_kernel")
    ours = [run.duration_ns for run in runs]
    report = program.recording.report()
    note(f"ours {ours}, theirs {theirs}, dropped {report['dropped']}, untimed {report['untimed']}")
    assert (len(ours), len(theirs), report["dropped"]) == (25, 20, 0)
    assert ours + theirs == pytest.approx([ours[2]] * 45, rel=0.1)
    assert all(-200e3 < run.start_ns - run.launch.time_ns < 50e6 for run in runs)


@pytest.mark.parametrize("case", ["proton-first", "proton-second", "jax-first", "jax-second"])
def test_proton_and_jax_profiler(lab, note, case):
    """The program's own profiler sees what it sees alone, and no loss of ours goes unmentioned."""
    if case.startswith("jax") and not importlib.util.find_spec("jax"):
        pytest.skip("JAX is not installed")
    (lab.folder / "bare").mkdir()
    bare = lab.start_bare("bare", ["env", "-C", "bare", *python("profilers.py", case)])
    program = lab.start("recorded", python("profilers.py", case))
    alone = json.loads(bare.finish().output)
    result = json.loads(program.finish().output)
    traced = any(program.trace.glob("*.tpt"))
    recorded = program.recording.report()["executions"] if traced else 0
    note(f"{result}, alone it saw {alone['seen']}, recorded {recorded}, {program.messages}")
    assert len(program.messages) <= 1
    if traced:
        assert program.recording.runs_accounted_for() == result["made"]
    else:
        # Only Proton can subscribe before CUDA starts, and the agent then steps back.
        assert case == "proton-first" and "not recording" in program.messages[0]
    assert result == alone


def test_steps_back_from_a_subscriber_that_came_first(lab, note):
    program = lab.start("second", scenario("after_other_tool", FLOOR), TPAGENT_CUPTI=wheel_cupti()).finish()
    note(str(program.messages))
    assert len(program.messages) == 1
    assert "floor: 100 kernels, 0 dropped" in program.errors
    assert not list(program.trace.glob("*.tpt"))


def under_tool(lab, name, tool, *options):
    if not tool:
        pytest.skip(f"{name} is not installed")
    program = lab.start(name, [tool, *options, *scenario("obey")], TPAGENT_CUPTI=wheel_cupti())
    return program.send("launch 100").finish(None)


def test_nsight_systems_replaces_the_agent(lab):
    program = under_tool(
        lab, "nsys", nsight_systems(), "profile", "--trace=cuda", "--sample=none", "-o", "theirs"
    )
    assert (program.status, program.messages) == (0, [])
    assert list(lab.folder.glob("theirs.*")) and not program.trace.exists()


def test_nsight_compute_asks_for_the_variable_to_be_unset(lab):
    program = under_tool(lab, "ncu", shutil.which("ncu"), "--clock-control", "none", "--launch-count", "1")
    assert program.status == 1
    assert "unset CUDA_INJECTION64_PATH" in program.output + program.errors


def test_steps_back_from_compute_sanitizer(lab):
    program = under_tool(lab, "compute-sanitizer", shutil.which("compute-sanitizer"))
    assert (program.status, len(program.messages)) == (0, 1)
    assert "ERROR SUMMARY: 0 errors" in program.output
