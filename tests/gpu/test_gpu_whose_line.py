"""Lines, modules and threads of a real PyTorch program on the GPU."""

import json
import sys
from collections import Counter
from pathlib import Path

from support.command import tpagent
from support.operators import path_of, phase_of

PROGRAM = Path(__file__).parents[1] / "workloads" / "distilling.py"


def rows_of(folder, view):
    return json.loads(tpagent("report", folder, "--by", view, "--top", "0", "--json").stdout)["rows"]


def test_a_cost_has_its_coroutine_model_line_and_thread(lab, note):
    run = lab.record([sys.executable, PROGRAM])
    samples, launches = run.recording.samples, run.recording.launches

    awaits = Counter(
        tuple(location.function for location in sample.stack.locations[-sample.stack.suspended :])
        for sample in samples
        if sample.stack.suspended
    )
    note(str(dict(awaits)))
    assert awaits.most_common(1)[0][0] == ("learn", "fetch_batch", "sleep")
    assert "fetch_batch" in json.dumps(rows_of(run.trace, "idle"))

    holders = Counter(sample.holder_name.text for sample in samples if sample.holder_name)
    assert holders.most_common(1)[0][0] == "encoder"

    places = {
        (scope.module.root_name, path_of(scope), phase_of(scope))
        for scope in (launch.scope for launch in launches)
        if scope and scope.module
    }
    for name, phase in [("teacher", "forward"), ("student", "forward"), ("student", "backward")]:
        assert (name, "stages.1.up", phase) in places
    assert ("teacher", "stages.1.up", "backward") not in places
    assert {"teacher", "student"} <= {row["name"] for row in rows_of(run.trace, "module")}

    lines = json.dumps(rows_of(run.trace, "line"))
    assert "self.up.forward(x)" in lines and "func(*args" not in lines
