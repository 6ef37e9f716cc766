"""report --by load: step time by size, and what a request and a token cost."""

import random

import pytest

from support.analysis import report, summarize
from support.command import tpagent
from support.machine import MS, US, at
from support.scopes import operator
from support.serving import BASE_NS, HOST_NS, REQUEST_NS, TOKEN_NS, Server, serve, train_and_evaluate
from support.traces import tensor

TRUTH = {"step": BASE_NS + HOST_NS, "request": REQUEST_NS, "token": TOKEN_NS}


def fits(source):
    return {kind["name"]: kind["fit"] for kind in report(source)["steps"]["kinds"]}


def rows(source):
    return report(source, "--by", "load")["rows"]


def noisy_server(folder, seed, steps=300, stalls=0.0):
    server, dice = Server(folder), random.Random(seed)
    server.warm_up()
    for _ in range(steps):
        load = {"requests": dice.randint(1, 64), "tokens": dice.randint(100, 1000)}
        ns = BASE_NS + load["requests"] * REQUEST_NS + load["tokens"] * TOKEN_NS + dice.gauss(0, 150 * US)
        server.process.step_mark("batch", server.process.now_ns, key="vllm", name="mixed", **load)
        server.work("mixed", int(ns) + 80 * MS * (dice.random() < stalls), load)
    server.rest(MS)
    server.process.close()
    return folder


@pytest.mark.parametrize("stored", [False, True])
def test_the_fit_finds_each_cost_or_says_that_it_cannot(tmp_path, stored):
    serve(tmp_path / "trace")
    source = summarize(tmp_path / "run.tps", tmp_path / "trace") if stored else tmp_path / "trace"
    fit = fits(source)
    assert {unit: fit["mixed"][unit]["ns"] for unit in TRUTH} == pytest.approx(TRUTH, rel=0.01)
    assert (fit["decode"]["request"], fit["decode"]["token"]) == (None, None)
    assert [(cost["unit"], round(cost["ns"], -2)) for cost in fit["decode"]["joint"]] == [
        ("request", REQUEST_NS + TOKEN_NS)
    ]
    # Every prompt has two requests.
    assert (fit["prefill"]["request"], fit["prefill"]["joint"]) == (None, [])
    assert fit["prefill"]["token"]["ns"] == pytest.approx(TOKEN_NS, rel=0.01)
    text = tpagent("report", source, "--by", "load").stdout
    assert "cannot tell" in text and "a request with its tokens: 45.0 us" in text


def test_one_size_tells_no_cost(tmp_path):
    train_and_evaluate(tmp_path)
    assert fits(tmp_path) == {"train": None, "evaluate": None}
    assert [(row["kind"], row["samples"], row["count"]) for row in rows(tmp_path)] == [
        ("train", 16, 30),
        ("evaluate", 64, 12),
    ]
    assert tpagent("report", tmp_path, "--by", "load").stdout.count("cannot tell") == 4


def test_the_range_holds_the_truth_and_is_narrow(tmp_path):
    costs = [
        (unit, fit[unit])
        for seed in range(12)
        for fit in [fits(noisy_server(tmp_path / str(seed), seed, 100))["mixed"]]
        for unit in TRUTH
    ]
    assert sum(abs(cost["ns"] - TRUTH[unit]) <= cost["error_ns"] for unit, cost in costs) >= 32
    assert all(cost["error_ns"] < 0.1 * TRUTH[unit] for unit, cost in costs)


def test_stalls_do_not_move_the_fit(tmp_path):
    fit = fits(noisy_server(tmp_path, 1, stalls=0.04))["mixed"]
    assert {unit: fit[unit]["ns"] for unit in TRUTH} == pytest.approx(TRUTH, rel=0.06)


def test_rows_hold_every_step_and_its_padding(tmp_path):
    server = serve(tmp_path)
    decoding = [row for row in rows(tmp_path) if row["kind"] == "decode"]
    for row, (low, high) in zip(decoding, [(1, 1), (9, 16), (17, 32)], strict=True):
        logged = [step for step in server.of("decode") if low <= step.load["tokens"] <= high]
        tokens, padded = (sum(step.load[field] for step in logged) for field in ("tokens", "padded_tokens"))
        assert (row["count"], row["tokens"], row["padding"]) == pytest.approx(
            (len(logged), tokens / len(logged), 1 - tokens / padded)
        )
        assert row["mean_ns"] == pytest.approx(
            sum(step.duration_ns for step in logged) / len(logged), rel=0.01
        )
    assert {row["padding"] for row in rows(tmp_path) if row["kind"] != "decode"} == {None}


def test_a_summary_stays_small_however_many_sizes_there_are(tmp_path):
    server, dice = Server(tmp_path / "trace"), random.Random(0)
    server.block("train", 100 * MS)
    for _ in range(6000):
        server.block(
            "train", MS, **{unit: int(2 ** dice.uniform(0, 30)) for unit in ("requests", "tokens", "samples")}
        )
    server.process.close()
    summary = summarize(tmp_path / "run.tps", tmp_path / "trace")
    assert summary.stat().st_size < 25_000
    assert sum(row["count"] for row in rows(summary)) == 6000
    tokens = sum(step.load["tokens"] for step in server.steps[1:])
    assert report(summary)["steps"]["kinds"][0]["tokens"] == pytest.approx(tokens / 6000)


def graph_server(folder, marks_sizes):
    """Up to four requests replay graph 4, up to eight graph 8, and more run eagerly."""
    server = Server(folder)
    machine, process = server.machine, server.process
    for size in (4, 8):
        machine.capture(size, [size * 100 * US] * 3, at("capture", 10))
    for number, requests in enumerate([20, *(8 * [3, 7, 7, 20])]):
        load = {"requests": requests, "tokens": requests} if marks_sizes else {}
        process.step_mark("batch", process.now_ns, key="vllm", name="decode", **load)
        if requests <= 8:
            machine.replay(4 if requests <= 4 else 8, at("forward", 30))
        else:
            machine.launch("attend", (5 if number else 100) * MS, at("forward", 31))
        machine.synchronize(at("sample", 40))
    server.rest(MS)
    process.close()
    return folder


@pytest.mark.parametrize("marks_sizes", [True, False])
def test_rows_say_which_graph_ran(tmp_path, marks_sizes):
    found = rows(graph_server(tmp_path, marks_sizes))
    assert [(row["graphs"], row["count"], row["replays"], row["outside_graphs"]) for row in found] == [
        (["graph 4"], 8, 1, 0),
        (["graph 8"], 16, 1, 0),
        ([], 8, 0, 1),
    ]
    assert [row["tokens"] for row in found] == ([3, 7, 20] if marks_sizes else [None] * 3)
    assert report(tmp_path)["steps"]["kinds"][0]["outside_graphs"] == 0.25


@pytest.mark.parametrize("every_ns", [0, 2000 * MS])
def test_leaving_the_graphs_is_no_cost_of_a_token(tmp_path, every_ns):
    server = Server(tmp_path, every_ns=every_ns)
    machine, process = server.machine, server.process
    steps = {
        tokens: tokens * TOKEN_NS + (9 if tokens > 256 else 1) * MS for tokens in (40, 100, 200, 400, 800)
    }
    for tokens, ns in steps.items():
        machine.capture(tokens, [ns], at("capture", 10))
    server.warm_up()
    for tokens, ns in 6 * [*steps.items()]:
        process.step_mark("batch", process.now_ns, key="vllm", name="mixed", tokens=tokens)
        if tokens > 256:
            machine.launch("attend", ns, at("forward", 30))
        else:
            machine.replay(tokens, at("forward", 31))
        machine.synchronize()
    if every_ns:
        start_ns = process.now_ns
        for tokens, ns in 20 * [*steps.items()]:
            process.step_mark("batch", start_ns, key="vllm", name="mixed", tokens=tokens)
            start_ns += ns
        process.wait(start_ns - process.now_ns, "between_windows")
    server.rest(MS)
    process.close()
    fit = fits(tmp_path)["mixed"]
    assert (fit["token"]["ns"], fit["outside_graphs"]["ns"]) == pytest.approx((TOKEN_NS, 8 * MS), rel=0.01)


def test_unmarked_sizes_come_from_launches_and_a_sampled_input(tmp_path):
    loop = Server(tmp_path)
    loop.block("train", 100 * MS)
    process = loop.process
    for number, length in enumerate(6 * [128, 512]):
        start_ns, sampled = process.now_ns, number in (4, 5)
        if number in (4, 6):
            process.sample_operators(sampled)
        inputs = [tensor([1000, 64]), tensor([8, length], "torch.int64")]
        scopes = [operator("aten::embedding", *inputs)] if sampled else []
        process.launch(process.kernel("gather"), length * 10 * US, grid=(8 * length, 1, 1), scopes=scopes)
        process.step_mark("call", start_ns, process.now_ns - start_ns, key="block", name="train")
    process.close()
    assert [(row["most_blocks"], row["input"], row["count"], row["tokens"]) for row in rows(tmp_path)] == [
        (1024, "int64[8,128]", 5, None),
        (4096, "int64[8,512]", 5, None),
    ]
    (kind,) = report(tmp_path)["steps"]["kinds"]
    assert (kind["count"], kind["steady"], kind["fit"]) == (10, 12, None)
    assert "No mark gives the steps' sizes" in tpagent("report", tmp_path, "--by", "load").stdout


def test_between_windows_marks_give_the_time_and_windows_the_compute(tmp_path):
    server = Server(tmp_path, every_ns=2000 * MS)
    process = server.process
    server.warm_up()
    for _ in range(3):
        for requests in 4 * [2, 4, 6]:
            process.step_mark(
                "batch", process.now_ns, key="vllm", name="decode", requests=requests, tokens=requests
            )
            server.work("decode", requests * MS, {})
        start_ns = process.now_ns
        for requests in 20 * [2, 4, 6]:
            process.step_mark(
                "batch", start_ns, key="vllm", name="decode", requests=requests, tokens=requests
            )
            start_ns += requests * MS + 100 * US
        process.wait(start_ns - process.now_ns, "between_windows")
    server.rest(MS)
    process.close()
    found = [row for row in rows(tmp_path) if row["tokens"] > 1]
    assert [row["p50_ns"] for row in found] == pytest.approx([2.1 * MS, 4.1 * MS, 6.1 * MS], rel=0.01)
    assert [row["compute_ns"] for row in found] == [2 * MS, 4 * MS, 6 * MS]
    assert fits(tmp_path)["decode"]["joint"][0]["ns"] == pytest.approx(MS, rel=0.01)
