"""No command passes on what a terminal would act on, wherever in a trace or an argument it stands."""

import json
import os
import pty
import re

import pytest

from support import TPAGENT, fake
from support.analysis import summarize
from support.command import tpagent
from support.terminal import ESCAPES, assert_inert, printed
from support.traces import WALL_NS, Trace

VIEWS = re.search(r"one of (.*), not", tpagent("report", "t", "--by", "?", status=2).stderr)[1].split(", ")


def text(word):
    return f"{word}{ESCAPES}"


def write_run(folder, night, duration_ns, work="1"):
    labels = {key: text(key) for key in ("workload", "branch", "commit", text("key"))} | {"work": work}
    header = {name: text(name) for name in ("user", "job", "command", "gpu", "driver_version")}
    header |= {"run": text(f"run{night}"), "wall_ns": WALL_NS + night * 10**14, "host_collector": True}
    with Trace(folder).process(rank=0, host=text("host"), labels=labels, **header) as process:
        kernel = process.triton_kernel(
            text("kernel"), parameters=[text("x"), "y"], notes=[text("note")], source=text(f"source{night}")
        )
        # JSON may hold all but C0 unescaped.
        described = {"json": json.dumps({"type": text("type")}, ensure_ascii=False)}
        stack = [(text("/app/file"), 1, text("function"), text("line"))]
        for _ in range(12):
            start_ns = process.now_ns
            process.launch(
                kernel, duration_ns, stack=stack, nvtx=text("range"), args=[text(f"value{night}"), described]
            )
            process.run_python(duration_ns, stack)
            process.step_mark("optimizer", process.now_ns)
            process.span(text("range"), start_ns, process.now_ns - start_ns)
    return folder


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("escapes")
    paths = {
        "BASE": write_run(folder / text("base"), 0, 10_000_000),
        "NEW": write_run(folder / text("new"), 1, 20_000_000),
        "UNSOUND": write_run(folder / text("unsound"), 2, 20_000_000, work=text("lots")),
        "HISTORY": folder / text("history"),
    }
    summarize(paths["HISTORY"] / f"{text('0')}.tps", paths["BASE"])
    (paths["HISTORY"] / f"{text('damaged')}.tps").write_text("junk")
    paths["FAILED"] = summarize(folder / "failed.tps", paths["NEW"], "--failed", text("reason"))
    return paths | {"TEXT": text("typed")}


@pytest.mark.parametrize(
    "arguments",
    [
        "report NEW",
        "report FAILED",
        *(f"report NEW --by {view}{form}" for view in VIEWS for form in ("", " --json")),
        *(
            f"diff {runs} --judge {judge}{form}"
            for runs in ("BASE NEW", "HISTORY NEW", "BASE UNSOUND", "FAILED BASE", "HISTORY FAILED")
            for judge in ("step", "kernels")
            for form in ("", " --json", " --markdown")
        ),
        "kernel BASE NEW *",
        "kernel BASE NEW * --json",
        "kernel NEW TEXT",
        "dump NEW",
        "metrics NEW",
        "view BASE NEW -o -",
        "dashboard HISTORY -o -",
        *(f"export NEW -o - --format {form}" for form in ("csv", "jsonl", "chrome", "folded")),
        "report NEW --kernel TEXT --host TEXT",
        "report TEXT",
        "summarize NEW -o /dev/null --labels TEXT",
        "ctl NEW status --timeout 10ms",
        "run -o HISTORY TEXT",
        "parse text TEXT",
        "parse seconds TEXT",
        "TEXT",
    ],
)
def test_output_is_inert(inputs, arguments):
    _, output = printed(TPAGENT, *(inputs.get(word, word) for word in arguments.split()))
    assert b"[2J" in output
    assert_inert(output)


@pytest.mark.parametrize("options", [[], ["--probe"]])
def test_doctor_is_inert(options):
    variables = {"CUDA_INJECTION64_PATH": text("/agent"), text("TPAGENT_NAME"): "1"}
    _, output = printed(TPAGENT, "doctor", *options, env=variables)
    assert b"/agent" in output
    assert_inert(output)


def test_the_agents_warnings_are_inert(tmp_path):
    variables = {"TPAGENT_EVERY": text("é\udc9b"), text("TPAGENT_NAME"): "1", "TPAGENT_LABELS": text("stray")}
    _, output = printed(fake.PROGRAM, env=fake.environment(tmp_path, variables), input=b"launch k\nsync\n")
    assert output.count(b"tpagent: ") >= 3 and "é".encode() in output
    assert_inert(output)


@pytest.mark.parametrize(
    "arguments",
    ["summarize", "export --format perfetto", "export --format pprof", "export --format csv --gzip"],
)
def test_binary_output_does_not_go_to_a_terminal(inputs, arguments):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    for output in ("-", os.ttyname(terminal)):
        status, errors = printed(TPAGENT, *arguments.split(), inputs["NEW"], "-o", output, stdout=terminal)
        assert status == 2 and b"not written to a terminal" in errors
    with pytest.raises(BlockingIOError):
        os.read(screen, 1)
    os.close(screen)
    os.close(terminal)
