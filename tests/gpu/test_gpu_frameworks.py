"""Counts and times of real frameworks, against torch.profiler or against what the program knows."""

import importlib.util
import json
from collections import Counter

import pytest

from support.gpu import python


def start_pair(lab, model):
    recorded = lab.start("recorded", python("training.py", model))
    return recorded, lab.start_bare("profiled", python("training.py", model, "kernels.json"))


def profiled_kernels(lab):
    return json.loads((lab.folder / "kernels.json").read_text())


@pytest.mark.parametrize("model", ["eager", pytest.param("compiled", marks=pytest.mark.compiles), "decode"])
def test_counts_equal_torch_profilers(lab, note, model):
    if model == "compiled":
        # Autotuning launches as often as it has time for. With warm caches there is none.
        lab.start_bare("warm-up", python("training.py", model)).send().finish()
    recorded, profiled = (program.send().send() for program in start_pair(lab, model))
    assert recorded.finish().output == profiled.finish().output
    assert recorded.messages == []
    ours = {kernel["name"]: kernel["count"] for kernel in recorded.recording.complete_report()["kernels"]}
    theirs = Counter(name for name, _ in profiled_kernels(lab))
    note(f"{sum(ours.values())} runs; torch.profiler {theirs.total()}")
    # The two demanglers may spell a name differently, so names only explain a failure.
    unequal = [
        (name[:70], ours.get(name), theirs[name]) for name in ours | theirs if ours.get(name) != theirs[name]
    ]
    assert sorted(ours.values()) == sorted(theirs.values()), unequal[:6]
    unexplained = {
        run.geometry.name for run in recorded.recording.runs if not (run.origin and run.origin.site)
    }
    # The driver may turn a copy or memset node into a kernel of its own.
    assert not [name for name in unexplained if not name.startswith("mem")]


@pytest.mark.alone
def test_gpu_bound_time_equals_torch_profilers(lab, note):
    programs = start_pair(lab, "gpu_bound")
    for turn in range(12):
        for program in programs[:: 1 if turn % 2 else -1]:
            program.ask()
    recorded, _ = [program.finish() for program in programs]
    ours = sum(kernel["total_ns"] for kernel in recorded.recording.complete_report()["kernels"])
    theirs = sum(duration for _, duration in profiled_kernels(lab))
    note(f"{ours / 1e6:.1f} ms; torch.profiler {theirs / 1e6:.1f} ms")
    assert ours == pytest.approx(theirs, rel=0.03)


@pytest.mark.parametrize(("framework", "name", "count"), [("cupy", "increment", 42), ("jax", "fusion", 37)])
def test_other_frameworks(lab, note, framework, name, count):
    if not importlib.util.find_spec(framework):
        pytest.skip(f"{framework} is not installed")
    bare = lab.start_bare("bare", python(f"{framework}_program.py"))
    program = lab.record(python(f"{framework}_program.py"))
    assert program.output == bare.finish().output
    counts = {kernel["name"]: kernel["count"] for kernel in program.recording.complete_report()["kernels"]}
    assert [n for kernel, n in counts.items() if name in kernel] == [count], counts
    stacks = [run.origin.site.python_stack for run in program.recording.runs_of(name)]
    lines = Counter(stack and stack.locations[0].source for stack in stacks)
    note(f"launched from {dict(lines)}")
    # JAX may launch from a thread of its own, which has no Python stack.
    assert framework == "jax" or lines == {"increment((1,), (32,), (x,))": count}


@pytest.mark.parametrize("verify", [None, 1])
def test_eight_threads_keep_their_own_stacks_and_arguments(lab, verify):
    program = lab.record(python("triton_threads.py"), TPAGENT_VERIFY=verify)
    assert json.loads(program.output) == [-(owner * 1000 + 199) for owner in range(8)]
    program.recording.complete_report()

    def depth(run):
        return sum(location.function == "descend" for location in run.launch.site.python_stack.locations)

    steps, owners = Counter(), {}
    for run in program.recording.runs_of("stamp"):
        assert run.launch.arguments.values, run.launch.arguments.note
        out, owner, step = run.launch.arguments.values
        assert (out.tensor.shape, depth(run)) == ([16 * (owner.integer + 1)], owner.integer + 1)
        assert owners.setdefault((run.launch.site.thread, run.geometry.stream), depth(run)) == depth(run)
        steps[owner.integer, step.integer] += 1
    assert (len(steps), steps.total(), len(owners)) == (1600, 1600, 8)
    negations = program.recording.runs_of("neg_kernel")
    assert len(negations) == 1600
    assert all(owners[run.launch.site.thread, run.geometry.stream] == depth(run) for run in negations)
