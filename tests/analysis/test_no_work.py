"""Which waits of an unmarked program are time without work, and which are part of a step."""

import random

import pytest

from support.loops import QUEUE, medians, total, train
from support.machine import MS, TORCH, US, at


def wait(machine, duration_ns, *frames, **options):
    machine.host(duration_ns, at("serve", 10, *frames), "outside_gil", **options)


@pytest.mark.parametrize("frames", [QUEUE, [("/app/train.py", 5, "arrive", "time.sleep(due - now)")]])
@pytest.mark.parametrize("samples_first", [False, True])
def test_a_server_has_prefills_tokens_and_time_without_work(machine, steps_of, frames, samples_first):
    def choose():
        machine.launch("argmax", 10 * US, at("answer", 21))
        machine.fetch(at("answer", 21))

    dice, waited_ns, tokens = random.Random(2), 0, 0
    for request in range(30):
        pause_ns = int(dice.expovariate(1 / 200) * MS) + 10 * MS if request % 3 else 0
        wait(machine, pause_ns, *frames)
        waited_ns += pause_ns
        machine.forward(at("answer", 20), duration_ns=MS)
        if samples_first:
            choose()
        for _ in range(dice.randint(2, 20)):
            machine.forward(at("answer", 22), duration_ns=100 * US)
            choose()
            tokens += 1
    steps = steps_of()
    assert medians(steps) == {"decode": 1.42, "prefill": 14}
    assert total(steps) == tokens + 30
    assert steps["no_work_ns"] == pytest.approx(waited_ns, rel=0.01)
    assert steps["p99_ns"] < 15 * MS


@pytest.mark.parametrize(
    ("frames", "trains", "varies"),
    [
        (QUEUE, False, False),
        (QUEUE, True, True),
        ([(f"{TORCH}/utils/data/dataloader.py", 700, "_next_data", ""), *QUEUE], False, True),
        ([("/app/train.py", 5, "read", "image = decode(path)")], False, True),
    ],
    ids=["a slow stage", "a trainer", "a loader", "native code"],
)
def test_waiting_for_its_own_input_is_part_of_a_step(machine, steps_of, frames, trains, varies):
    dice = random.Random(3)
    pauses = [int(dice.expovariate(1 / 30) * MS) if varies else 30 * MS for _ in range(200)]
    for pause_ns in pauses:
        wait(machine, pause_ns, *frames)
        if trains:
            train(machine, "fit")
        else:
            machine.forward(at("predict", 30))
        machine.fetch(at("fit", 40))
    steps = steps_of()
    assert steps["no_work_ns"] == 0
    assert steps["mean_ns"] == pytest.approx(sum(pauses) / 200 + (11 if trains else 7) * MS, rel=0.05)


def test_a_single_wait_of_a_server_is_not_taken_for_a_slow_stage(machine, steps_of):
    for request in range(20):
        wait(machine, 1000 * MS * (request == 10), *QUEUE)
        machine.forward(at("answer", 30))
        machine.fetch(at("answer", 31))
    assert steps_of()["no_work_ns"] == pytest.approx(1000 * MS, rel=0.02)
