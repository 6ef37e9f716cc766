"""The ranges, source lines and autotuning marks of launches that real libraries make."""

import collections
import sys

import pytest
from tritonparse_parity import read

from support import AGENT
from support.gpu import WORKLOADS, python


def path_of(entry):
    return [*path_of(entry.parent), entry.text] if entry else []


def test_a_backward_pass_is_in_its_callers_ranges_and_a_kernel_in_the_started_ones(lab):
    recording = lab.record(python("ranges.py", "backward"), NVTX_INJECTION64_PATH=AGENT).recording
    runs = sorted(recording.runs_of("spin_kernel"), key=lambda run: run.launch.time_ns)
    steps = [[f"step {step}", "backward"] for step in range(3)]
    others = [[], ["grad"], ["checkpoint"], ["request"], ["request"], []]
    assert [path_of(run.launch.range) for run in runs] == steps + others
    assert runs[0].launch.site.thread != runs[-1].launch.site.thread
    assert sum("loader" in path_of(run.launch.range) for run in recording.runs) == 1


def test_nccls_ranges_end(lab):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*torchrun, "--nproc-per-node=2", WORKLOADS / "ranges.py", "nccl"]
    recording = lab.record(command, NVTX_INJECTION64_PATH=AGENT).recording
    assert [path_of(run.launch.range) for run in recording.runs_of("spin_kernel")] == [[]] * 6
    assert [path_of(run.launch.range)[0] for run in recording.runs_of("AllReduce")] == ["reduce"] * 6
    ended = collections.Counter(span.range.text for span in recording.spans if span.range.domain == "NCCL")
    assert (ended["ncclCommInitRankConfig"], ended["ncclAllReduce"]) == (2, 6)


@pytest.mark.compiles
def test_all_of_inductors_trials_are_marked(lab, note):
    program = lab.record(python("tuning.py"), NVTX_INJECTION64_PATH=AGENT)
    real = {"first": collections.Counter(), "steady": collections.Counter()}
    trials = 0
    for run in program.recording.runs:
        if run.launch.site.python_stack.autotuning:
            trials += 1
        else:
            real[path_of(run.launch.range)[0]][run.geometry.name] += 1
    assert {name: 4 * count for name, count in real["first"].items()} == real["steady"]
    assert trials > 100
    kernels = [kernel["metadata"] for kernel in read(lab.export(program)).kernels.values()]
    assert sum(kernel["gpu_count"] for kernel in kernels) == 5 * real["first"].total()
    assert sum(kernel.get("autotune_count", 0) for kernel in kernels) == trials
    note(f"{trials} trials beside {real['first'].total()} kernels a call")


def test_a_notebook_has_its_lines_its_helpers_and_its_nested_tensors(lab):
    program = lab.record(python("notebook.py"))
    events = read(lab.export(program))
    (launch,) = events.launches_of("halve")
    lines = [run.launch.site.python_stack.locations[1].source for run in program.recording.runs]
    assert lines[0].startswith("halve[(1,)](") and set(lines[1:]) == {"product = a @ a.T"}
    tensor, inner = launch["extracted_args"]["pair"]["elements"]
    assert (tensor["shape"], inner["elements"][0]["shape"]) == ([3, 5], [4, 2])
    (kernel,) = events.kernels_named("halve")
    assert "def halved(x):" in kernel["source_files"][1]["code"]
