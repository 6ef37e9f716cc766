"""Steps whose marks the agent left out still count, and leave no long step behind."""

from pytest import approx

from support.analysis import report
from support.lives import MS, SECOND, STEP_NS, Life, at, between_windows, parts_ms


def omit(life, steps, ns, **counts):
    life.process.step_mark("omitted", life.process.now_ns, ns, omitted_steps=steps, **counts)
    life.idle(ns)


def test_an_optimizers_omitted_steps_count_exactly(tmp_path):
    life = between_windows(tmp_path)
    for _ in range(3):
        life.idle(STEP_NS - 1000)
        omit(life, 1000, 1000 * STEP_NS)
        life.idle(1000)
        life.mark()
        life.steps(10)
        life.slow_step(100 * MS, at(60, "log"))
        life.steps(20)
    found = report(life.close())
    assert parts_ms(tmp_path) == approx({"start_up": 41, "steps": 40 * (31 + 3 * 1032), "stall": 300}, abs=1)
    assert found["steps"]["count"] == approx(31 + 3 * 1032, abs=13)
    assert found["steps"]["p50_ns"] == approx(STEP_NS, rel=0.01)
    (group,) = found["slow_steps"]
    assert (group["count"], group["every_steps"]) == (3, 1032)


def batches(life, durations_ms):
    for ms in durations_ms:
        life.process.step_mark("batch", life.process.now_ns, key="vllm", name="decode", requests=1, tokens=1)
        if life.rests:
            life.idle(ms * MS)
        else:
            life.work(MS, (ms - 1) * MS)


def test_the_steps_after_an_omission_share_its_weight(tmp_path):
    life = Life(tmp_path, in_windows=True)
    batches(life, [4, 6] * 8)
    life.rest()
    for _ in range(5):
        batches(life, [4, 6] * 16)
        omit(life, 2000, 12 * SECOND, omitted_no_work_ns=2 * SECOND)
    batches(life, [4, 6] * 16)
    life.process.step_mark("no_work", life.process.now_ns, key="vllm")
    assert report(life.close())["steps"]["mean_ns"] == approx(5 * MS, rel=0.001)
    parts = parts_ms(tmp_path)
    assert (parts["no_work"], parts["steps"]) == approx((10_000, 51_036), abs=1)
