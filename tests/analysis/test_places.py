"""Which line and which library function a place is named by, under frameworks that no table knows."""

import csv
import gzip
import io
import json

import pytest

from support.analysis import diff, report, summarize
from support.command import tpagent
from support.machine import MODULE_CALL, MS, TORCH, US, Machine
from support.traces import Trace

PYTHON = "/usr/lib/python3.12"


def package(file, line, function, source="work()"):
    return (f"/venv/lib/python3.12/site-packages/{file}", line, function, source)


def own(line, function, source="work()"):
    return ("/app/job.py", line, function, source)


DECORATOR = (f"{TORCH}/utils/_contextlib.py", 120, "decorate_context", "return func(*args, **kwargs)")
# Only its source tells that it is a wrapper.
RELAY = package("gadget/rpc.py", 9, "relay", "return method(*args, **kwargs)")
LOCK = (f"{PYTHON}/threading.py", 355, "wait", "waiter.acquire()")
SCRIPT = [own(50, "<module>", "main()"), own(40, "main", "engine.go()")]
WAYS_IN = {
    "script": SCRIPT,
    "spawn": [("<string>", 1, "<module>", ""), (f"{PYTHON}/multiprocessing/spawn.py", 122, "spawn_main", "")],
    "runpy": [
        ("<frozen runpy>", 198, "_run_module_as_main", ""),
        package("gadget/__main__.py", 3, "<module>"),
    ],
    "thread": [(f"{PYTHON}/threading.py", 1030, "_bootstrap", "")],
    "asyncio": [own(50, "<module>", "asyncio.run(serve())"), (f"{PYTHON}/asyncio/events.py", 88, "_run", "")],
    "console script": [("/venv/bin/gadget", 8, "<module>", "sys.exit(main())")],
}


def engine_run(folder, way_in=SCRIPT, plan_ns=15 * MS, callback_ns=0, after=None):
    """A framework's loop, without PyTorch's modules. It plans, launches 4 and 1 ms of kernels, and waits."""

    def at(line, *inner):
        return [
            *way_in,
            package("gadget/engine.py", 10, "go"),
            package("gadget/engine.py", line, "turn"),
            *inner,
        ]

    with Trace(folder).process(host_collector=True) as process:
        machine = Machine(process)
        machine.launch("fill", MS, [*way_in[:-1], own(30, "main", "engine = Engine()")])
        for _ in range(30):
            start_ns = machine.now_ns
            machine.host(plan_ns, at(20, package("gadget/planner.py", 7, "plan"), RELAY, LOCK))
            machine.launch("mix", 4 * MS, at(21, DECORATOR, package("gadget/mixer.py", 5, "mix"), RELAY))
            machine.launch("pick", MS, at(22, RELAY, package("gadget/picker.py", 6, "pick")))
            machine.synchronize(at(23, package("gadget/output.py", 8, "collect", "event.synchronize()")))
            if callback_ns:
                machine.host(callback_ns, at(24, own(12, "on_turn"), package("scores/rank.py", 3, "rank")))
            process.step_mark("call", start_ns, machine.now_ns - start_ns, key="block")
        if after:
            machine.launch("save", MS, after)
        machine.finish()
    return folder


def script_run(folder, body, steps=30):
    """The user's own loop, in which body(machine) follows a launch of its own."""
    with Trace(folder).process(host_collector=True) as process:
        machine = Machine(process)
        for _ in range(steps):
            start_ns = machine.now_ns
            machine.launch("update", MS, [own(20, "loop", "update()")])
            body(machine)
            machine.synchronize([own(29, "loop", "loss.item()")])
            process.step_mark("call", start_ns, machine.now_ns - start_ns, key="block")
        machine.finish()
    return folder


def name(frame):
    return frame and f"{frame['function']}:{frame['line']}"


def launching(trace, *options):
    rows = report(trace, "--by", "stack", *options)["rows"]
    return {row["top_kernel"]: (name(row["line"]), name(row["library"])) for row in rows}


def host_code(trace):
    charges = [row for row in report(trace)["charges"] if row["cause"] == "host_code"]
    return [(name(row["line"]), name(row["library"])) for row in charges if row["ns"] > 100 * US]


def words(*arguments, **options):
    return " ".join(tpagent(*arguments, **options).stdout.split())


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("way_in", WAYS_IN)
def test_below_a_way_in_the_frameworks_functions_are_the_lines(tmp_path, way_in, stored):
    run = engine_run(tmp_path / "run", WAYS_IN[way_in])
    run = summarize(tmp_path / "run.tps", run) if stored else run
    lines = launching(run)
    assert (lines["mix"], lines["pick"]) == (("mix:5", None), ("pick:6", None))
    assert host_code(run) == [("plan:7", None)]
    assert [name(row["line"]) for row in report(run)["host_calls"]] == ["collect:8"]
    text = words("report", run)
    assert "host code in plan (planner.py:7)" in text
    assert "gadget/planner.py:7: work()" in text
    assert "<string>" not in text


def test_a_launch_after_the_loop_leaves_the_way_in(tmp_path):
    run = engine_run(
        tmp_path, after=[SCRIPT[0], own(41, "main", "save()"), package("gadget/io.py", 2, "dump")]
    )
    lines = launching(run)
    assert (lines["mix"], lines["save"]) == (("mix:5", None), ("main:41", "dump:2"))


def test_a_callback_below_a_framework_is_the_users_line(tmp_path):
    run = engine_run(tmp_path, callback_ns=40 * MS)
    assert host_code(run)[0] == ("on_turn:12", "rank:3")
    assert "host code in on_turn (job.py:12) > rank (rank.py:3)" in words("report", run)


def test_diff_names_the_frameworks_function_though_the_way_in_has_moved(tmp_path):
    before = summarize(tmp_path / "before.tps", engine_run(tmp_path / "before", plan_ns=10 * MS))
    after = engine_run(tmp_path / "after", [SCRIPT[0], own(44, "main", "engine.go()")], plan_ns=30 * MS)
    text = words("diff", before, after)
    assert "more a step: host code in plan (planner.py:7)" in text
    assert "job.py" not in text
    assert diff(before, before, 0)["verdict"] != "regression"


def test_exports_and_the_kernel_command_name_the_same_lines(tmp_path):
    run = engine_run(tmp_path / "run")

    def table(name):
        return csv.DictReader(
            io.StringIO(tpagent("export", run, "--format", "csv", "--table", name, "-o", "-").stdout)
        )

    assert {(row["kernel"], row["function"]) for row in table("kernels")} == {
        ("fill", "main"), ("mix", "mix"), ("pick", "pick")
    }  # fmt: skip
    assert {row["function"] for row in table("waits")} == {"collect"}
    assert "mixer.py:5 in mix" in words("kernel", run, "mix")


def test_a_users_line_has_the_library_function_with_most_of_its_time(tmp_path):
    def body(machine):
        line = [own(21, "loop", "score(x)"), package("scores/api.py", 1, "score")]
        machine.synchronize()
        machine.host(15 * MS, [*line, package("scores/check.py", 2, "check")])
        # The largest single line is not in the largest function.
        for number in (3, 4, 5):
            machine.host(
                (10 + (number == 4) * 2) * MS, [*line, package("scores/rank.py", number, "rank"), RELAY, LOCK]
            )
        machine.launch("sort", MS, [*line, package("scores/rank.py", 9, "rank"), DECORATOR])

    run = script_run(tmp_path, body)
    assert host_code(run) == [("loop:21", "rank:4")]
    assert launching(run) == {"update": ("loop:20", None), "sort": ("loop:21", "rank:9")}
    assert "loop:21" in [
        name(row["line"]) for row in report(run, "--by", "stack", "--kernel", "sort")["rows"]
    ]
    rows = csv.DictReader(io.StringIO(tpagent("export", run, "--format", "csv", "-o", "-").stdout))
    assert {row["library"].rpartition("/")[2] for row in rows} == {"", "rank.py:9 in rank"}


def test_time_that_is_spread_over_a_library_has_the_function_that_was_called(tmp_path):
    def body(machine):
        machine.synchronize()
        for helper, ms in ("check", 20), ("rank", 15), ("sum", 15):
            frames = [package("scores/api.py", ms, "score"), package("scores/parts.py", 2, helper)]
            machine.host(ms * MS, [own(21, "loop", "score(x)"), *frames])

    assert host_code(script_run(tmp_path, body)) == [("loop:21", "score:15")]


def model(line):
    return [
        *[
            MODULE_CALL,
            package("zoo/owl.py", 90, "forward"),
            MODULE_CALL,
            package("zoo/owl.py", line, "forward"),
        ],
        *[MODULE_CALL, package("zoo/layers.py", 7, "forward"), package("zoo/gemm.py", 3, "multiply")],
    ]


def test_a_line_that_calls_a_model_stays_and_one_whose_package_calls_it_gives_way(tmp_path):
    def body(machine):
        machine.launch("direct", MS, [own(21, "loop", "model(x)"), *model(30)])
        for line in (31, 32):
            generate = [own(22, "loop", "model.generate(x)"), package("zoo/text.py", 5, "generate")]
            machine.launch(f"layer{line}", MS, [*generate, *model(line)])

    lines = launching(script_run(tmp_path, body))
    assert lines["direct"] == ("loop:21", "forward:30")
    assert (lines["layer31"], lines["layer32"]) == (
        ("forward:31", "multiply:3"),
        ("forward:32", "multiply:3"),
    )


def test_own_makes_a_packages_lines_the_users(tmp_path):
    assert launching(engine_run(tmp_path), "--own", "*/gadget/engine.py")["mix"] == ("turn:21", "mix:5")


def test_slow_launching_names_the_function_around_many_small_lines(tmp_path):
    def body(machine):
        machine.synchronize()
        for stage, lines, launches in (23, range(40), 3), (24, [1], 20):
            for line in lines:
                for _ in range(launches):
                    machine.host(30 * US)
                    machine.launch("tiny", US, [own(stage, "loop"), own(100 + line, f"stage{stage}")])

    assert "runs them, most in stage23 (job.py:1" in words("report", script_run(tmp_path, body))


def test_a_frameworks_many_small_costs_are_one_finding(tmp_path):
    with Trace(tmp_path).process(host_collector=True) as process:
        machine = Machine(process)
        turn = [*SCRIPT, package("gadget/engine.py", 10, "go")]
        for _ in range(12):
            start_ns = machine.now_ns
            for part in range(20):
                machine.host(
                    5 * MS,
                    [
                        *turn,
                        package("gadget/planner.py", 7, "plan"),
                        package("gadget/rules.py", 1, f"rule{part}"),
                    ],
                )
            machine.launch("mix", 900 * MS, [*turn, package("gadget/mixer.py", 5, "mix")])
            machine.synchronize()
            process.step_mark("call", start_ns, machine.now_ns - start_ns, key="block")
        machine.finish()
    assert "host code in many small places, most in plan (planner.py:7)" in words("report", tmp_path)


def test_the_command_of_python_c_is_called_that(tmp_path):
    with Trace(tmp_path).process() as process:
        Machine(process).launch("add", MS, [("<string>", 1, "<module>", "")])
    text = words("report", tmp_path, "--by", "stack")
    assert "the command of python -c" in text
    assert "<string>" not in text
    page, exported = tmp_path / "page.html", tmp_path / "exported"
    outputs = [json.dumps(report(tmp_path, "--by", "stack"))]
    for form in ("csv", "folded", "pprof"):
        tpagent("export", tmp_path, "--format", form, "-o", exported)
        outputs.append(str((gzip.decompress if form == "pprof" else bytes)(exported.read_bytes())))
        exported.unlink()
    tpagent("view", tmp_path, "-o", page)
    for output in (*outputs, page.read_text().replace("\\u003c", "<")):
        assert "the command of python -c" in output
        assert "<string>" not in output


@pytest.mark.parametrize(("is_mended", "line"), [(True, "forward:31"), (False, "run:5")])
def test_lines_that_an_older_agent_got_wrong_in_compiled_pieces_are_left_out(tmp_path, is_mended, line):
    stack = [
        package("zoo/runner.py", 5, "run"),
        (f"{TORCH}/_inductor/standalone_compile.py", 122, "__call__", ""),
        (f"{TORCH}/_inductor/utils.py", 3401, "run", ""),
        package("zoo/owl.py", 31, "forward"),
        (f"/cache/ab/c{'a' * 51}.py", 600, "call", ""),
    ]
    with Trace(tmp_path).process(has_standalone_origins=is_mended) as process:
        Machine(process).launch("product", MS, stack)
    assert launching(tmp_path) == {"product": (line, None)}
