"""Finding the steps of a long run takes bounded memory."""

import numpy
import pytest

from support.analysis import measured
from support.large_traces import write_large, write_repeated_frames
from support.machine import MS, at
from support.traces import Trace

pytestmark = pytest.mark.plain_build
MOST_MB = 100


def peak_mb(folder):
    return measured("report", folder)["peak_mb"]


def test_millions_of_short_steps_are_cut_as_they_come(tmp_path):
    write_large(tmp_path, 3_000_000, kernels=2)
    assert peak_mb(tmp_path) < MOST_MB


def test_a_sweep_over_many_models_is_not_kept_whole(tmp_path):
    dice = numpy.random.default_rng(1)
    with Trace(tmp_path).process() as process:
        process.total_ns = 0
        process.totals["first_run_ns"] = process.now_ns
        for model in range(40):
            ids = [
                process.context(process.kernel(name), stack=at(f"model{model}", line))
                | {"geometry": process.entry("geometries", name=name, grid=[1] * 3, block=[1] * 3)}
                for line, name in enumerate(("attend", "project"), 10)
            ]
            process.flush()
            write_repeated_frames(process, ids, 5000, 16, dice)
    assert peak_mb(tmp_path) < MOST_MB


def test_a_program_that_captures_a_new_graph_for_each_step(tmp_path):
    with Trace(tmp_path).process(every_ns=10**9) as process:
        process.launch(process.kernel("set_up"))
        size = 50_000
        for first in range(1, 600_000, size):
            marks = {"start_ns": [process.now_ns, *[MS] * (size - 1)], "key": [first, *[1] * (size - 1)]}
            process.wait(size * MS, "between_windows")
            process.flush(
                step_marks=marks | {"kind": [1] * size, "thread": [0] * size, "duration_ns": [0] * size}
            )
    assert peak_mb(tmp_path) < MOST_MB
