"""Each kind of step has its own figures, and time without work is in none."""

import statistics
from pathlib import Path

import pytest

from support.analysis import diff, report, summarize
from support.command import tpagent
from support.machine import MS, US, at
from support.scopes import operator
from support.serving import HOST_NS, Server, serve, train_and_evaluate
from support.traces import tensor

RELEASED = Path(__file__).parents[1] / "compatibility/07db630/summaries/epochs.tps"


def kinds_of(*arguments):
    return {kind["name"]: kind for kind in report(*arguments)["steps"]["kinds"]}


def runs_per_step(*arguments):
    return {kernel["name"]: kernel["runs_per_step"] for kernel in report(*arguments)["kernels"]}


def trainer(folder, epochs=3, steps=10, batches=4, batch_ms=4):
    """Evaluation runs the training step's two kernels and one more. A third runs between steps."""
    loop = Server(folder)
    loop.block("train", 100 * MS, samples=16)
    for _ in range(epochs):
        for _ in range(steps):
            loop.block("train", 10 * MS, samples=16)
        loop.machine.launch("shuffle", MS, at("main", 60))
        loop.machine.synchronize()
        for _ in range(batches):
            start_ns = loop.process.now_ns
            loop.machine.host(2 * MS, at("decode_images", 70))
            loop.machine.launch("score", 100 * US, at("validate", 71))
            loop.work("evaluate", batch_ms * MS, {})
            loop.process.step_mark(
                "call", start_ns, loop.process.now_ns - start_ns, key="block", name="evaluate"
            )
    loop.process.close()
    return folder


@pytest.mark.parametrize("stored", [False, True])
def test_each_kind_has_the_steps_of_the_log(tmp_path, stored):
    server = serve(tmp_path / "trace")
    source = summarize(tmp_path / "run.tps", tmp_path / "trace") if stored else tmp_path / "trace"
    steps, kinds = report(source)["steps"], kinds_of(source)
    assert list(kinds) == ["decode", "mixed", "prefill"]
    for name, kind in kinds.items():
        logged = server.of(name)
        mean_ns = statistics.mean(step.duration_ns for step in logged)
        assert (kind["count"], kind["beside"], kind["executions"]) == (len(logged), False, 2)
        assert (kind["mean_ns"], kind["idle_ns"]) == pytest.approx((mean_ns, HOST_NS), rel=0.01)
        assert kind["p50_ns"] == pytest.approx(
            statistics.median_low(step.duration_ns for step in logged), rel=0.01
        )
        assert kind["compute_ns"] + kind["idle_ns"] == pytest.approx(kind["mean_ns"])
        for unit in ("requests", "tokens"):
            assert kind[unit] == pytest.approx(statistics.mean(step.load[unit] for step in logged))
        assert kind["samples"] is None
    assert steps["count"] == len(server.steps) - 1
    assert steps["mean_ns"] == pytest.approx(
        statistics.mean(step.duration_ns for step in server.steps[1:]), rel=1e-3
    )


def test_time_without_work_is_named_and_is_no_gap_or_finding(tmp_path):
    server = serve(tmp_path)
    answer = report(tmp_path)
    assert answer["steps"]["no_work_ns"] == pytest.approx(sum(server.pauses), rel=0.01)
    assert max(gap["duration_ns"] for gap in answer["gaps"]) < 2 * HOST_NS
    assert sum(charge["ns"] for charge in answer["charges"]) == pytest.approx(HOST_NS, rel=0.01)
    line = tpagent("report", tmp_path).stdout.splitlines()[2]
    assert line.startswith("  Kinds: decode 55 x 2.37 ms, mixed 18 x") and "No work for 707 ms" in line


@pytest.mark.parametrize("stored", [False, True])
def test_the_idle_time_says_how_much_of_it_was_without_work(tmp_path, stored):
    server = serve(tmp_path / "trace")
    source = summarize(tmp_path / "run.tps", tmp_path / "trace") if stored else tmp_path / "trace"
    # Idle time ends with the last kernel.
    assert f" ({sum(server.pauses[:-1]) // MS} ms without work)" in tpagent("report", source).stdout


def test_a_stall_next_to_time_without_work_is_still_a_gap(tmp_path):
    server = Server(tmp_path)
    server.warm_up()
    for _ in range(10):
        server.batch("decode", 1, 1)
    server.machine.host(40 * MS, at("save_statistics", 80))
    server.rest(900 * MS)
    server.batch("decode", 1, 1)
    server.rest(MS)
    server.process.close()
    assert report(tmp_path)["gaps"][0]["duration_ns"] == pytest.approx(40 * MS, rel=0.01)


def test_only_the_selected_time_without_work_counts(tmp_path):
    server = Server(tmp_path)
    server.warm_up()
    for _ in range(10):
        server.batch("decode", 1, 1)
    left_s = 1 - (server.process.now_ns - server.steps[0].start_ns - HOST_NS) / 1e9
    server.rest(5000 * MS)
    server.process.close()
    assert report(tmp_path, "--to", "1")["steps"]["no_work_ns"] == pytest.approx(left_s * 1e9, rel=1e-3)


def test_what_runs_beside_the_main_loop_is_in_none_of_its_figures(tmp_path):
    answer, kinds = report(trainer(tmp_path)), kinds_of(tmp_path)
    steps = answer["steps"]
    assert (steps["count"], steps["executions"], steps["interludes"]) == (30, 2, 3)
    assert steps["mean_ns"] == pytest.approx(10 * MS + HOST_NS, rel=1e-3)
    assert runs_per_step(tmp_path) == {"attend": 1, "project": 1, "score": 0, "shuffle": 0}
    assert not any("decode_images" in charge["text"] for charge in answer["charges"])
    assert [call["count"] for call in answer["host_calls"]] == [1]
    assert [kinds["evaluate"][field] for field in ("beside", "count", "executions")] == [True, 12, 3]
    assert {row["kind"] for row in report(tmp_path, "--by", "step")["rows"]} == {"train"}
    text = tpagent("report", tmp_path).stdout
    assert "Kinds: train 30 x 10.3 ms; beside that, evaluate 12 x 6.3" in text
    assert "\nevaluate (beside) " in text


@pytest.mark.parametrize("stored", [False, True])
def test_a_report_narrows_to_one_kind(tmp_path, stored):
    source = trainer(tmp_path / "trace")
    source = summarize(tmp_path / "run.tps", source) if stored else source
    answer = report(source, "--step-kind", "evaluate")
    assert (answer["steps"]["count"], answer["executions"], answer["idle_ns"]) == (12, 36, None)
    assert answer["steps"]["mean_ns"] == kinds_of(source)["evaluate"]["mean_ns"]
    assert runs_per_step(source, "--step-kind", "evaluate") == {"attend": 1, "project": 1, "score": 1}
    text = tpagent("report", source, "--step-kind", "evaluate").stdout
    assert text.startswith("A step of evaluate takes 6.3") and "decode_images" in text
    assert "12 steps, beside the loop that was found by" in text
    refusal = tpagent("report", source, "--step-kind", "eval", status=1).stderr
    assert "no steady step is of the kind 'eval': the kinds are 'train', 'evaluate'" in refusal


def test_each_kind_has_its_own_operators(tmp_path):
    loop = Server(tmp_path)
    loop.machine.launch("gemm", US)
    loop.block("train", 100 * MS)
    loop.process.sample_operators(True)
    for kind, calls in 3 * (4 * [("train", 3)] + [("evaluate", 1)]):
        start_ns = loop.process.now_ns
        for _ in range(calls):
            product = operator("aten::mm", tensor([8, 64]), tensor([64, 64]))
            loop.machine.launch("gemm", MS, at("forward", 30), scopes=[product], entered=1)
        loop.machine.synchronize()
        loop.process.step_mark("call", start_ns, loop.process.now_ns - start_ns, key="block", name=kind)
    loop.process.close()
    figures = [report(tmp_path, *options)["operators"] for options in ([], ["--step-kind", "evaluate"])]
    assert [(own["steps"], own["calls"]) for own in figures] == [(12, 3), (3, 1)]


def test_a_slow_step_is_set_against_its_own_kind(tmp_path):
    serve(tmp_path)
    slowest = report(tmp_path, "--by", "step", "--step-kind", "decode")["rows"][0]
    excess_ns = slowest["duration_ns"] - kinds_of(tmp_path)["decode"]["mean_ns"]
    assert sum(excess["ns"] for excess in slowest["excesses"]) == pytest.approx(excess_ns, rel=0.05)


def test_a_kind_is_only_text(tmp_path):
    name = '\x1b[2J"%s<b>'
    train_and_evaluate(tmp_path, other_kind=name)
    assert name in kinds_of(tmp_path)
    for options in (["--by", "load"], ["--step-kind", name]):
        assert "\x1b" not in tpagent("report", tmp_path, *options).stdout


def test_a_long_name_is_cut_in_sentences(tmp_path):
    name, runs = "a" + "\u00e9" * 1000, [tmp_path / "a", tmp_path / "b"]
    for folder, other_ms in zip(runs, (4, 20), strict=True):
        loop = Server(folder)
        loop.block("train", 100 * MS)
        for kind in 3 * (10 * ["train"] + 4 * [name]):
            loop.block(kind, (10 if kind == "train" else other_ms) * MS)
        loop.process.close()
    assert name in kinds_of(runs[0])
    for command in (["report", runs[0]], ["diff", *runs]):
        assert f"{name[:24]}..." in tpagent(*command).stdout
    assert len(tpagent("diff", *runs).stdout.splitlines()) <= 12


@pytest.mark.parametrize(
    ("change", "detail"),
    [
        ({"epochs": 10, "steps": 3}, "evaluate: 3 x 25.2 ms in 30 steps -> 10 x 25.2 ms in 30"),
        ({"batch_ms": 12}, "evaluate: 3 x 25.2 ms in 30 steps -> 3 x 57.2 ms in 30"),
        ({"batches": 8}, "evaluate: 3 x 25.2 ms in 30 steps -> 3 x 50.4 ms in 30"),
    ],
)
def test_more_or_slower_evaluation_fails_by_name(tmp_path, change, detail):
    answer = diff(trainer(tmp_path / "a"), trainer(tmp_path / "b", **change), 3)
    assert answer["step"]["relative"] == pytest.approx(0, abs=1e-3)
    assert answer["findings"][0]["title"].endswith("most in evaluate")
    assert answer["findings"][0]["details"] == [detail]
    # Kernels are named only if an evaluation got longer.
    assert (len(answer["findings"]) > 1) == ("epochs" not in change)


def test_a_longer_run_evaluates_more_often_and_passes(tmp_path):
    assert (
        diff(trainer(tmp_path / "a"), trainer(tmp_path / "b", epochs=9), 0)["step"]["outside_effect_ns"] == 0
    )


def changes_of(answer):
    return {
        (change["name"], change["beside"]): (change["before"]["count"], change["after"]["count"])
        for change in answer["changes"]
    }


def test_a_kernel_changes_in_the_main_loop_or_beside_it(tmp_path):
    base = trainer(tmp_path / "a")
    slower = diff(base, trainer(tmp_path / "b", batch_ms=12), 3)
    assert changes_of(slower) == {("attend", True): (12, 12), ("project", True): (12, 12)}
    assert [change["relative"] for change in slower["changes"]] == pytest.approx([2, 2])
    more = diff(base, trainer(tmp_path / "c", batches=8), 3)
    assert changes_of(more) == {(name, True): (12, 24) for name in ("attend", "project", "score")}
    # The same evaluations weigh less in a longer run.
    assert changes_of(diff(base, trainer(tmp_path / "d", steps=20), 0)) == {}


def test_a_slower_step_is_explained_without_the_evaluation(tmp_path):
    def run(folder, train_ms):
        loop = Server(folder)
        loop.block("train", 100 * MS)
        for _ in range(3):
            for kind in 10 * ["train"] + 4 * ["evaluate"]:
                loop.block(kind, (train_ms if kind == "train" else 4) * MS)
        loop.process.close()
        return folder

    answer = diff(run(tmp_path / "a", 10), run(tmp_path / "b", 14), 3)
    assert changes_of(answer) == {("attend", False): (30, 30), ("project", False): (30, 30)}
    findings = answer["findings"]
    assert [(finding["before_ns"], finding["after_ns"]) for finding in findings] == [(10 * MS, 14 * MS)]


def test_a_released_summary_has_its_steps_with_other_work_as_a_kind(tmp_path):
    for source in (RELEASED, summarize(tmp_path / "again.tps", RELEASED)):
        kinds = kinds_of(source)
        assert [(name, kind["beside"]) for name, kind in kinds.items()] == [
            ("train", False),
            ("step with other work", True),
        ]
        assert (kinds["step with other work"]["count"], kinds["step with other work"]["compute_ns"]) == (
            3,
            None,
        )
        assert set(runs_per_step(source).values()) == {None}
        assert "No sizes" in tpagent("report", source, "--by", "load").stdout
        assert "needs a trace" in tpagent("report", source, "--step-kind", "train", status=1).stderr


@pytest.mark.parametrize(("restart_ms", "status", "excuse"), [(180, 0, "interludes"), (400, 3, None)])
def test_what_a_released_summary_set_apart_with_an_evaluation_is_no_slowdown(
    tmp_path, restart_ms, status, excuse
):
    """There, each of three steps with other work took 210 ms longer."""
    loop = Server(tmp_path)
    machine, process = loop.machine, loop.process
    for number in range(100):
        start_ns = process.now_ns
        if number and number % 25 == 0:
            machine.host(restart_ms * MS, at("start_workers", 20))
        machine.train()
        machine.synchronize()
        process.step_mark("call", start_ns, process.now_ns - start_ns, key="block", name="train")
        if number % 25 == 24:
            loop.block("evaluate", 20 * MS)
    process.close()
    assert diff(RELEASED, tmp_path, status)["step"]["excuse"] == excuse
