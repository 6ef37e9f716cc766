"""The interval of a step's change, the three verdicts, and the parts of a run's time that count."""

import math
import random
import re

import pytest

from support.analysis import NIGHT_NS, diff, summarize
from support.command import tpagent
from support.nights import add_steps
from support.paced import Loop
from support.simulation import simulate
from support.traces import WALL_NS


def at_steps(steps, ms):
    return lambda step: ms * (step in steps)


@pytest.mark.parametrize(
    ("gpu_ms", "status", "verdict", "start"),
    [
        (8, 0, "pass", "No regression: -20% like for like (95%: -22% to -18%). A step takes 8.01 ms,"),
        (10.4, 0, "pass", "No regression: +4.0% like for like (95%: +1.8% to +6.2%)."),
        (10.6, 3, "regression", "Regression: +6.0% like for like (95%: +3.8% to +8.3%)."),
    ],
)
def test_the_first_line_has_the_change_and_its_interval(judge, gpu_ms, status, verdict, start):
    change = judge(Loop(), Loop(gpu_ms=gpu_ms), status)
    assert judge.text.startswith(start)
    assert (judge.result["verdict"], change["to_settle"]) == (verdict, None)
    assert change["relative"] == pytest.approx(gpu_ms / 10 - 1, abs=0.001)


def test_slower_than_the_threshold_never_passes(judge):
    change = judge(Loop(12, spread=0.15), Loop(12, gpu_ms=11, spread=0.15), 4)
    assert change["low"] < 0.025 < 0.05 < change["relative"]
    assert judge.text.startswith("Inconclusive: +")
    assert (judge.result["verdict"], judge.result["step"]["regression"]) == ("inconclusive", False)


def alternating(steps, ms, spread):
    """Its mean is exact, and its steps come in a random order."""
    signs = [(-1) ** step for step in range(steps)]
    random.Random(ms).shuffle(signs)
    return Loop(steps, gpu_ms=lambda step: ms * (1 + spread * signs[step - 1]))


def test_the_steps_that_it_asks_for_settle_it(judge):
    needed = judge(alternating(40, 10, 0.2), alternating(40, 11, 0.2), 4)["to_settle"]
    assert needed["doubt"] == "noise" and needed["steps"] > 40 and needed["runs"] > 1
    assert (
        f"about {needed['steps']:.0f} steps in each run, or {needed['runs']:.0f} runs of each" in judge.text
    )
    steps = 2 * math.ceil(needed["steps"] / 2)
    judge(alternating(steps, 10, 0.2), alternating(steps, 11, 0.2), 3)


def test_a_regression_clears_half_of_the_threshold(judge):
    assert 0 < judge(alternating(200, 10, 0.2), alternating(200, 10.6, 0.2), 4)["low"] < 0.025
    assert 0.025 < judge(alternating(200, 10, 0.2), alternating(200, 10.9, 0.2), 3)["low"] < 0.05


def test_no_number_of_steps_settles_what_differs_between_processes(tmp_path):
    runs = Loop(400).write(tmp_path / "a"), Loop(400, gpu_ms=10.15).write(tmp_path / "b")
    assert "More steps would not." in tpagent("diff", *runs, "--fail-above", "1%", status=4).stdout


def test_a_baseline_of_several_runs_narrows_the_interval_as_their_median_does(tmp_path):
    first, *_, new = add_steps(tmp_path / "history", *[10] * 10)
    one, nine = (diff(base, new, 0)["step"]["like_for_like"]["high"] for base in (first, new.parent))
    # The variance of a median is pi / 2 times that of a mean.
    assert nine / one == pytest.approx(math.sqrt((1 + math.pi / 2 / 9) / 2), abs=0.01)


def test_steps_that_are_slow_together_widen_the_interval(judge):
    together = judge(Loop(), Loop(gpu_ms=lambda step: 10 + 2 * (step > 30)), 4)
    in_turn = judge(Loop(), Loop(gpu_ms=lambda step: 10 + 2 * (step % 2)), 3)
    assert together["relative"] == pytest.approx(in_turn["relative"], abs=0.005)


def test_one_stall_counts_but_proves_little(judge):
    change = judge(Loop(), Loop(host_ms=at_steps({17}, 600)), 4)
    assert change["relative"] == pytest.approx(1, abs=0.02)


def test_many_stalls_are_a_regression(judge):
    judge(Loop(), Loop(host_ms=at_steps({5, 9, 17, 18, 26, 33, 41, 44, 52, 57}, 60)), 3)


def test_long_steps_at_a_fixed_period_are_no_chance(judge):
    judge(Loop(), Loop(host_ms=at_steps({7, 19, 46}, 30)), 4)
    judge(Loop(), Loop(host_ms=at_steps({10, 30, 50}, 30)), 3)


def test_a_stall_of_the_baseline_hides_no_slowdown_of_every_step(judge):
    change = judge(Loop(host_ms=at_steps({17}, 150)), Loop(gpu_ms=12), 3)
    assert (change["figure"], change["relative"]) == ("without_long_steps", pytest.approx(0.2, abs=0.015))
    assert judge.text.startswith("Regression without the long steps: ")


def test_slower_steps_pass_as_the_price_of_losing_long_ones(judge):
    change = judge(Loop(host_ms=at_steps(range(0, 61, 5), 60)), Loop(gpu_ms=12), 0)
    assert change["high"] < 0


def test_time_between_marked_steps_counts(judge):
    change = judge(Loop(between_ms=1), Loop(between_ms=6.5), 3)
    assert (change["figure"], change["relative"]) == ("with_the_rest", pytest.approx(0.5, abs=0.02))
    assert "host code in load (train.py:10)" in judge.text


def test_a_loop_that_was_added_counts(judge):
    change = judge(Loop(), Loop(evaluation_ms=(5,) * 10), 3)
    assert (change["figure"], change["relative"]) == ("with_the_rest", pytest.approx(0.25, abs=0.02))


def test_an_evaluation_that_always_has_a_long_step_is_as_certain_as_its_totals(judge):
    judge(Loop(evaluation_ms=(100, 5, 5, 5, 5)), Loop(evaluation_ms=(150, 5, 5, 5, 5)), 3)


@pytest.mark.parametrize(
    ("before_ms", "after_ms", "is_noted"), [(3000, 9000, True), (3000, 5000, False), (100, 500, False)]
)
def test_a_much_longer_start_up_is_in_the_first_lines(judge, before_ms, after_ms, is_noted):
    judge(Loop(start_up_ms=before_ms), Loop(start_up_ms=after_ms), 0)
    noted = re.search(r"Start-up and warm-up take 9\.0\d s, and took 3\.0\d s", judge.text)
    assert (bool(noted), "Start-up" in "".join(judge.text.splitlines()[:4])) == (is_noted, is_noted)
    sides = judge.result["step"]
    grown_ns = sides["after"]["start_up_ns"] - sides["before"]["start_up_ns"]
    assert grown_ns == pytest.approx((after_ms - before_ms) * 1e6, rel=0.01)


def test_one_loop_can_be_compared_alone(judge):
    runs = Loop(evaluation_ms=(5,) * 10), Loop(evaluation_ms=(8,) * 10)
    assert judge(*runs, 0, "--step-kind", "train")["relative"] == pytest.approx(0, abs=0.001)
    assert judge(*runs, 3, "--step-kind", "evaluate")["relative"] == pytest.approx(0.6, abs=0.01)


def test_a_history_of_one_loop_leaves_out_the_runs_without_it(tmp_path):
    evaluations = [(), (5,) * 10, (), (8,) * 10]
    for night, evaluation_ms in enumerate(evaluations):
        run = Loop(evaluation_ms=evaluation_ms).write(
            tmp_path / str(night), wall_ns=WALL_NS + night * NIGHT_NS
        )
        new = summarize(tmp_path / "history" / f"{night}.tps", run)
    result = diff(new.parent, new, 3, "--step-kind", "evaluate")
    assert [run["path"] for run in result["baseline"]] == [str(new.with_name("1.tps"))]
    refused = tpagent("diff", new.parent, new, "--step-kind", "evalute", status=1)
    assert "the kinds are " in refused.stderr


def test_simulated_runs_on_a_noisy_host_get_the_right_verdicts(tmp_path):
    """A small sample of tests/bench/verdicts.py, with limits to match."""
    result = simulate(tmp_path, "server", runs=10, partners=4)
    assert result["unchanged"]["regression"] == 0
    assert result["slower"]["regression"] >= 0.8
    assert min(shares["covered"] for shares in result.values()) >= 0.9
