"""Kinds of step, their load and time without work in `tpagent metrics`."""

import json
import random
import re
import shutil
import time

import pytest

from support.analysis import report, summarize
from support.command import tpagent
from support.machine import MS, at
from support.serving import Server, serve, train_and_evaluate
from support.stepping import stepping_job
from support.views import HOSTILE_NAMES

SECOND = 1000 * MS


def scrape(tmp_path, folder):
    """From each metric's short name to its value, or to its values by kind."""
    tpagent("metrics", folder, "-o", tmp_path / "m.prom")
    metrics = {}
    for name, kind, value in re.findall(
        r'^tpagent_(\w+){job_id="[^"]*"(?:,kind="(.*)")?} (\S+)$',
        (tmp_path / "m.prom").read_text(),
        re.MULTILINE,
    ):
        metrics[name] = metrics.get(name, {}) | {kind: float(value)} if kind else float(value)
    return metrics


def assert_logged(metrics, program):
    kinds = {step.kind: program.of(step.kind) for step in program.steps}
    assert metrics["kind_steps_total"] == {kind: len(steps) for kind, steps in kinds.items()}
    seconds = {kind: sum(step.duration_ns for step in steps) / SECOND for kind, steps in kinds.items()}
    assert metrics["kind_seconds_total"] == pytest.approx(seconds, rel=1e-3)
    for part in ("requests", "tokens", "samples"):
        sums = {kind: sum(step.load.get(part, 0) for step in steps) for kind, steps in kinds.items()}
        assert metrics.get(f"kind_{part}_total") == (sums if any(sums.values()) else None)
    assert metrics.get("no_work_seconds_total", 0) == pytest.approx(sum(program.pauses) / SECOND, rel=1e-3)


@pytest.mark.parametrize("program", [serve, train_and_evaluate])
def test_a_trace_and_then_its_summary_count_what_the_program_logged(tmp_path, program):
    log = program(tmp_path / "spool/trace")
    metrics = scrape(tmp_path, tmp_path / "spool")
    assert_logged(metrics, log)
    assert metrics["steps_total"] == report(tmp_path / "spool/trace")["steps"]["count"]
    summarize(tmp_path / "spool/node.tps", tmp_path / "spool/trace")
    shutil.rmtree(tmp_path / "spool/trace")
    assert_logged(scrape(tmp_path, tmp_path / "spool"), log)
    (tmp_path / "m.prom.state").unlink()
    assert_logged(scrape(tmp_path, tmp_path / "spool"), log)


def test_a_live_server_counts_each_step_and_each_wait_once(tmp_path):
    server, dice = Server(tmp_path / "trace"), random.Random(1)
    server.warm_up()
    for _ in range(3):
        server.burst(dice, 32)
    for _ in range(5):
        server.burst(dice, 32)
        server.process.flush()
        scrape(tmp_path, tmp_path / "trace")
        server.rest(50 * MS)
        server.process.flush()
        scrape(tmp_path, tmp_path / "trace")
        server.rest_on(30 * MS)
    server.process.close()
    assert_logged(scrape(tmp_path, tmp_path / "trace"), server)


@pytest.mark.parametrize(("function", "counted"), [("load_model", False), ("execute_model", True)])
def test_the_loops_of_a_servers_start_up_are_no_steps(tmp_path, function, counted):
    """Without marks, as in a version that the agent does not know, its batches still count."""
    server = Server(tmp_path / "trace")
    worker = ("/venv/site-packages/vllm/v1/worker/gpu_worker.py", 300, function, "")
    for _ in range(40):
        for line, name in enumerate(("draw", "scale"), 10):
            server.machine.launch(name, MS, [worker, *at("fill", line)])
        server.machine.synchronize()
    server.process.flush()
    assert ("steps_total" in scrape(tmp_path, tmp_path / "trace")) == counted


def test_the_steps_at_the_end_of_a_large_frame_are_not_lost(tmp_path):
    server, dice = Server(tmp_path / "trace"), random.Random(1)
    server.warm_up()
    for _ in range(2):
        for _ in range(500):
            server.burst(dice, 32)
        server.process.flush()
        scrape(tmp_path, tmp_path / "trace")
    server.rest(SECOND)
    server.process.close()
    assert_logged(scrape(tmp_path, tmp_path / "trace"), server)


def waiting_server(tmp_path):
    """The mark with which its wait began is in a segment that has gone."""
    server = Server(tmp_path / "trace", wall_ns=time.time_ns())
    server.warm_up()
    for _ in range(3):
        server.burst(random.Random(1), 32)
    server.rest(SECOND)
    server.process.rotate()
    server.process.flush()
    scrape(tmp_path, tmp_path / "trace")
    server.process.segments[0].unlink()
    return server


def wait_and_scrape(tmp_path, server, state="recording"):
    server.process.wait(60 * SECOND, state)
    server.process.add("stalls", {"since_ns": server.steps[-1].start_ns, "time_ns": server.process.now_ns})
    server.process.flush()
    metrics = scrape(tmp_path, tmp_path / "trace")
    return round(metrics["no_work_seconds_total"]), metrics["stalled_processes"]


def test_a_long_wait_counts_as_it_passes_and_is_no_stall_until_a_batch_hangs(tmp_path):
    server = waiting_server(tmp_path)
    assert wait_and_scrape(tmp_path, server) == (61, 0)
    assert wait_and_scrape(tmp_path, server, "between_windows") == (121, 0)
    server.process.wait(5 * SECOND)
    server.process.step_mark("batch", server.process.now_ns, key="vllm", name="decode", requests=1, tokens=1)
    assert [wait_and_scrape(tmp_path, server) for _ in range(2)] == [(126, 1)] * 2


def test_nothing_is_known_of_a_paused_server(tmp_path):
    server = waiting_server(tmp_path)
    assert [wait_and_scrape(tmp_path, server, "paused")[0] for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("kinds", [("train", "evaluate"), ("update", "check")])
def test_an_evaluation_that_fills_a_call_is_not_the_main_loop(tmp_path, kinds):
    trainer = Server(tmp_path / "trace")
    trainer.block(kinds[0], 100 * MS, samples=16)
    for kind in (kinds[0], kinds[1], kinds[1], kinds[0]):
        for _ in range(20):
            trainer.block(kind, 10 * MS if kind == kinds[0] else 2 * MS, samples=16)
        trainer.process.rotate()
        trainer.process.flush()
        scrape(tmp_path, tmp_path / "trace")
        trainer.process.segments[-2].unlink()
    metrics = scrape(tmp_path, tmp_path / "trace")
    counts = metrics["kind_steps_total"]
    assert metrics["steps_total"] == metrics["ledger_steps_total"] == counts[kinds[0]] >= 36
    assert counts[kinds[1]] >= 36


def test_steps_without_a_load_have_a_kind_and_no_more(tmp_path):
    metrics = scrape(tmp_path, stepping_job(tmp_path / "trace"))
    assert metrics["kind_steps_total"] == {"train": metrics["steps_total"]}
    assert not {"kind_requests_total", "kind_tokens_total", "no_work_seconds_total"} & metrics.keys()


def test_kinds_are_bounded_and_stay_text(tmp_path):
    for pid, name in enumerate([*HOSTILE_NAMES[1:], *(f"kind {number}" for number in range(40))], 1):
        trainer = Server(tmp_path / "trace", job="7", pid=pid)
        for _ in range(4):
            trainer.block(name * 20, 2 * MS if name in HOSTILE_NAMES else MS // 10, samples=1)
        trainer.process.close()
    kinds = scrape(tmp_path, tmp_path / "trace")["kind_steps_total"]
    assert len(kinds) == 8 and max(map(len, kinds)) < 150
    assert any(kind.startswith(r"=HYPERLINK(\"a\",") for kind in kinds)
    assert any(kind.startswith(r"two\nlines\\x0d") for kind in kinds)
    assert len(json.loads((tmp_path / "m.prom.state").read_text())["jobs"]["7"]["kinds"]) == 33
