"""Each export that has steps gives their kind and load, and the time without work."""

import json

import pytest

import tpagent
from support import BUILD
from support.analysis import report
from support.perfetto_model import Timeline
from support.serving import serve, train_and_evaluate
from support.stepping import stepping_job
from support.views import HOSTILE_NAMES, as_valid_text, export

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")

LOAD = ("requests", "tokens", "samples", "padded_tokens")


def rows(folder, table, *options):
    lines = export(folder, "jsonl", "--table", table, *options).read_text().split("\n")
    return [json.loads(line) for line in lines if line]


def logged(program):
    return [{"step_kind": step.kind} | step.load for step in program.steps]


def test_the_table_of_steps_is_the_servers_own_log(trace):
    server = serve(trace.folder)
    steps = rows(trace.folder, "steps")
    known = [{name: row[name] for name in ("step_kind", *LOAD) if row[name] is not None} for row in steps]
    assert known == logged(server)
    assert [row["duration_ns"] for row in steps] == [step.duration_ns for step in server.steps]
    assert [row["no_work_ns"] for row in steps if row["no_work_ns"]] == server.pauses[:-1]
    assert list(steps[0])[10:] == ["has_operators", "step_kind", "main_loop", *LOAD, "no_work_ns"]


def test_only_the_main_loop_is_timed_and_every_row_has_its_steps_kind(trace):
    train_and_evaluate(trace.folder)
    steps = rows(trace.folder, "steps")
    assert {(row["step_kind"], row["main_loop"], row["timed"], row["samples"]) for row in steps[1:]} == {
        ("train", True, True, 16),
        ("evaluate", False, False, 64),
    }
    assert sum(row["timed"] for row in steps) == report(trace.folder)["steps"]["count"]
    kinds = {(row["step"], row["step_kind"]) for row in steps}
    for table in ("kernels", "waits"):
        assert {(row["step"], row["step_kind"]) for row in rows(trace.folder, table)} == kinds


def test_the_python_package_reads_them(trace, monkeypatch):
    monkeypatch.setenv("PATH", str(BUILD))
    train_and_evaluate(trace.folder, "=0012")
    last = tpagent.load(trace.folder).steps.to_pylist()[-1]
    assert [last[name] for name in ("step_kind", "main_loop", *LOAD)] == [
        "=0012",
        False,
        None,
        None,
        64,
        None,
    ]


def test_perfetto_has_them(trace):
    server = serve(trace.folder)
    timeline = Timeline(export(trace.folder, "perfetto"))
    steps, rests = timeline.of("step"), timeline.of("no_work")
    assert [step.args for step in steps] == [{"step": i} | step for i, step in enumerate(logged(server))]
    assert [step.name for step in steps[:2]] == ["step 0: prefill (warm-up)", "step 1: decode"]
    assert [(rest.track, rest.duration) for rest in rests] == [("No work", ns) for ns in server.pauses]
    assert {rest.start for rest in rests} <= {step.start + step.duration for step in steps}
    within_the_first = str((rests[0].start - steps[0].start) / 1e9 + 0.01)
    assert Timeline(export(trace.folder, "perfetto", "--to", within_the_first)).of("no_work") == rests[:1]


def test_steps_of_one_kind_keep_their_names_and_have_no_load(trace):
    timeline = Timeline(export(stepping_job(trace.folder), "perfetto"))
    assert (timeline.of("step")[4].name, timeline.of("step")[4].args) == (
        "step 5",
        {"step": 5, "step_kind": "train"},
    )
    assert "No work" not in {track.name for track in timeline.tracks.values()}


def test_chrome_has_them_and_its_reader_still_finds_the_steps(trace):
    server = serve(trace.folder, rank=0)
    path = export(trace.folder, "chrome", "-o", trace.folder.parent / "hta").with_name("hta")
    events = json.loads((path / "rank-0.pt.trace.json").read_text())["traceEvents"]
    steps = [event["args"] for event in events if event["name"].startswith("ProfilerStep#")]
    assert steps == [*logged(server), {}]
    rests = [event["dur"] * 1000 for event in events if event["name"] == "no work"]
    assert rests == server.pauses
    analysis = pytest.importorskip("hta.trace_analysis").TraceAnalysis(trace_dir=str(path))
    assert len(analysis.get_profiler_steps()) == len(server.steps)


@pytest.mark.parametrize("name", HOSTILE_NAMES[2::3] + HOSTILE_NAMES[-1:], ids=ascii)
def test_a_kinds_name_stays_text(trace, name):
    train_and_evaluate(trace.folder, name)
    events = json.loads(export(trace.folder, "chrome").read_text())["traceEvents"]
    assert [
        rows(trace.folder, "steps")[-1]["step_kind"],
        rows(trace.folder, "kernels")[-1]["step_kind"],
        Timeline(export(trace.folder, "perfetto")).of("step")[-1].args["step_kind"],
        events[-2]["args"]["step_kind"],
    ] == [as_valid_text(name)] * 4
