"""A host changes its speed within a run, and diff compares steps as they would be at one pace."""

import random

import pytest

from support.paced import PAUSES_US, Loop


def growing(first_tokens, steps=80, **changes):
    """Halfway through, the batches double and the host slows down by half."""

    def halves(early, late):
        return lambda step: early if step < steps / 2 else late

    def host(step):
        return halves(0.8, 1.2)(step) * (0.9, 1.1)[step % 2]

    settings = {"pauses_us": PAUSES_US, "host": host, "gpu_ms": 1} | changes
    return Loop(steps, "decode", tokens=halves(first_tokens, 2 * first_tokens), **settings)


def change_between(judge, **changes):
    """The runs share one size, which the baseline had on a fast host and the new run on a slow one."""
    change = judge(growing(8, **changes), growing(4, **changes), 0)
    assert change["low"] <= 0 <= change["high"] and "clock" not in judge.text
    return change["relative"]


@pytest.mark.parametrize("steps", [80, 5000], ids=["short", "fitted in batches"])
def test_a_size_that_came_while_the_host_was_slow_is_no_slower(judge, steps):
    assert change_between(judge, steps=steps) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("pause", [{"pauses_us": (*PAUSES_US, 4000)}, {"host_ms": 4}], ids=["code", "sleep"])
def test_a_long_pause_goes_by_the_pace_only_if_it_follows_it(judge, pause):
    assert change_between(judge, **pause) == pytest.approx(0, abs=0.01)


def test_each_stretch_of_a_step_has_its_own_pace(judge):
    def pauses_us(step):
        backward = [us * (0.7 if step < 40 else 1.2) for us in PAUSES_US]
        return (*PAUSES_US, *PAUSES_US, *backward)

    assert change_between(judge, pauses_us=pauses_us, host=1) == pytest.approx(0, abs=0.02)


def test_places_that_only_some_steps_have_are_put_on_the_same_pace(judge):
    def run(first_tokens, is_large):
        return growing(first_tokens, pauses_us=lambda step: (*PAUSES_US, *[100] * 32 * is_large(step)))

    change = judge(run(8, lambda step: step < 40), run(4, lambda step: step >= 40), 0)
    assert change["relative"] == pytest.approx(0, abs=0.015)


def test_code_that_follows_the_load_is_no_slower_host(judge):
    def run(first_tokens):
        dice = random.Random(first_tokens)

        def pauses_us(step):
            tokens = first_tokens * (1 if step < 200 else 2)
            return [
                200 * (tokens / 8 if place < 4 else 1) * dice.lognormvariate(0, 0.15) for place in range(16)
            ]

        return growing(first_tokens, 400, pauses_us=pauses_us, host=1)

    assert judge(run(8), run(4), 0)["relative"] == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(
    "mistake", [{"gpu_ms": 1.7}, {"pauses_us": (*PAUSES_US, 700)}], ids=["kernel", "code"]
)
def test_a_changing_pace_hides_no_slower_commit(judge, mistake):
    change = judge(growing(4), growing(8, **mistake), 3)
    assert change["relative"] == pytest.approx(0.7 / 5.7, abs=0.015)


def test_the_pace_moves_no_mean_where_all_steps_are_alike(judge):
    uneven = Loop(pauses_us=PAUSES_US, gpu_ms=1, host=lambda step: (0.6, 1.4)[step % 2])
    change = judge(Loop(pauses_us=PAUSES_US, gpu_ms=1), uneven, 0)
    assert change["relative"] == pytest.approx(0, abs=0.01) and change["high"] < 0.04
    assert "The load differs" not in judge.text
