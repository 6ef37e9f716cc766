"""report --by step: which steps are slow for their kind and size, why, and who was first."""

import random

import pytest
from pytest import approx

from support.analysis import report
from support.command import tpagent
from support.lives import FORWARD, MS, SAVING, SECOND, STEP_NS, SYNC, Life, at, between_windows, parts_ms


def groups(folder):
    return [
        (group["part"], group["count"], group["text"].split(", from ")[0])
        for group in report(folder)["slow_steps"]
    ]


def test_stalls_are_grouped_by_cause_and_line_with_their_period(tmp_path):
    life = between_windows(tmp_path)
    for _ in range(4):
        life.slow_step(200 * MS, at(60, "log"))
        life.steps(9)
        life.slow_step(100 * MS, at(61, "log"), "outside_gil")
        life.steps(14)
    for line, steps in (1, 7), (2, 30), (1, 11):
        life.slow_step(60 * MS, at(line, "load"), "collecting_garbage")
        life.steps(steps)
    life.slow_step(50 * MS, FORWARD, "waiting_for_gil", holder=at(80, "upload"), holder_name="uploader")
    life.steps(10)
    assert groups(life.close()) == [
        ("stall", 4, "host code in log (job.py:60)"),
        ("stall", 4, "host code in log (job.py:61)"),
        ("stall", 3, "garbage collection, in load (job.py:1)"),
        ("stall", 1, "waiting for the GIL, held in upload (job.py:80)"),
    ]
    found = report(tmp_path)["slow_steps"]
    assert [(group["ns"] / MS, group["every_steps"], group["every_ns"]) for group in found] == [
        (800, 25, None),
        (400, 25, None),
        (180, None, None),
        (50, None, None),
    ]
    assert [step["step"] for step in found[0]["steps"]] == [32, 57, 82, 107]
    assert "job.py:2" in found[2]["steps"][1]["text"]
    assert "host code 4 800 ms 200 ms 200 ms 32 every 25 steps" in " ".join(
        tpagent("report", tmp_path, "--by", "step").stdout.split()
    )


def test_a_timer_is_periodic_in_time(tmp_path):
    life = between_windows(tmp_path)
    for steps in 99, 101, 97, 103, 100:
        life.slow_step(100 * MS, at(60, "log"))
        life.steps(steps)
    (group,) = report(life.close())["slow_steps"]
    assert (group["every_steps"], group["every_ns"]) == (None, approx(4140 * MS, rel=0.02))


def test_a_loop_is_one_place_on_whichever_lines_it_is_sampled(tmp_path):
    life = between_windows(tmp_path)
    for lines in (60, 61, 61), (60, 60, 62), (61, 62, 61):
        for line in lines:
            life.run(30 * MS, at(line, "tokenize"))
        life.slow_step(0, FORWARD)
        life.steps(10)
    assert groups(life.close()) == [("stall", 3, "host code in tokenize (job.py:61)")]


def test_a_step_time_that_moves_to_another_level_is_no_stall(tmp_path):
    life = between_windows(tmp_path)
    life.steps(100)
    for _ in range(50):
        life.idle(3 * STEP_NS)
        life.mark()
    assert groups(life.close()) == []


def test_steps_that_always_vary_are_not_slow(tmp_path):
    life, dice = Life(tmp_path), random.Random(1)
    for _ in range(300):
        life.work(gpu_ns=dice.randrange(20 * MS, 120 * MS))
        life.mark()
    assert groups(life.close()) == []


def test_a_large_batch_of_unknown_size_is_listed_and_stays_in_the_steps(tmp_path):
    life = between_windows(tmp_path)
    life.work(gpu_ns=130 * MS)
    life.mark()
    life.steps(10)
    life.work(launching_ns=70 * MS)
    life.mark()
    life.steps(10)
    life.slow_step(80 * MS, at(30, "probe", "torch.cuda.synchronize()"), "outside_gil")
    life.steps(10)
    found = groups(life.close())
    assert found[:2] == [
        ("steps", 1, "the host was only waiting for the GPU, in step (job.py:24)"),
        ("stall", 1, "the host was only waiting for the GPU, in probe (job.py:30)"),
    ]


def test_a_long_kernel_that_is_awaited_at_a_line_of_its_own_is_a_stall(tmp_path):
    life = Life(tmp_path)
    life.steps(20)
    life.work(gpu_ns=130 * MS)
    life.mark()
    life.steps(10)
    launch, wait = at(29, "probe", "scan(table)"), at(30, "probe", "torch.cuda.synchronize()")
    start_ns = life.process.now_ns
    life.process.launch(life.process.kernel("scan"), 80 * MS - 1000, stack=launch)
    life.process.timed_call("cuCtxSynchronize", start_ns, 80 * MS, stack=wait)
    life.process.now_ns = start_ns
    life.slow_step(80 * MS, wait, "outside_gil")
    life.steps(10)
    batch, stall = groups(life.close())
    assert (batch[0], stall[0]) == ("steps", "stall")
    assert "probe (job.py:29)" in stall[2]


def test_checkpoints_are_one_group_wherever_each_was_sampled(tmp_path):
    life = between_windows(tmp_path)
    for function in ("render", "write", "rotate"):
        life.slow_step(60 * MS, [*SAVING, ("/app/card.py", 7, function, "work()")])
        life.steps(9)
    (group,) = report(life.close())["slow_steps"]
    assert (group["part"], group["count"], group["every_steps"]) == ("checkpoint", 3, 10)


def test_more_of_a_models_usual_launching_is_no_stall(tmp_path):
    life = between_windows(tmp_path)
    for line in range(6, 12):
        life.run(10 * MS, [*FORWARD[:-1], ("/app/model.py", line, "forward", "x = x + 1")])
    life.slow_step(0, FORWARD)
    life.steps(10)
    ((part, _, text),) = groups(life.close())
    assert (part, text.startswith("more of its usual work")) == ("steps", True)


def serve(life, sizes):
    """A batch takes 2 ms, and 50 us for each token. The host waits for that within the next one."""
    last = 1
    for tokens, stall_ns in sizes:
        life.process.step_mark(
            "batch", life.process.now_ns, key="vllm", name="decode", requests=1, tokens=tokens
        )
        if life.rests:
            life.idle(2 * MS + 50_000 * last)
        else:
            life.work(MS, MS + 50_000 * last)
        life.run(stall_ns, SYNC, "outside_gil")
        last = tokens


def test_a_server_is_judged_by_size_and_its_wait_for_the_gpu_is_a_stall(tmp_path):
    life = Life(tmp_path, in_windows=True)
    usual = [(8, 0)] * 20
    serve(life, usual)
    life.rest()
    serve(
        life, [*([*usual, (1000, 0)] * 8), *usual, (300, 0), *usual, (8000, 0), *usual, (8, 60 * MS), *usual]
    )
    assert groups(life.close()) == [
        ("stall", 1, "the host was only waiting for the GPU, in step (job.py:24)")
    ]


@pytest.mark.parametrize("in_windows", [False, True])
def test_a_host_that_runs_ahead_loses_only_what_the_gpu_does(tmp_path, in_windows):
    """It waits once in 20 steps. One pause of 200 ms is hidden by the queue, and one follows a wait."""
    life = Life(tmp_path, in_windows)
    process, free_ns = life.process, 0
    for step in range(1, 201):
        if step == 61 and in_windows:
            life.rest()
        life.run(200 * MS if step in (115, 141) else 0, at(step, "log"))
        life.run(2 * MS, FORWARD)
        now_ns, start_ns = process.now_ns, max(free_ns, process.now_ns + 1000)
        free_ns = start_ns + 30 * MS
        if not life.rests:
            process.launch(life.kernel, 30 * MS, start_ns=start_ns, stack=FORWARD)
        process.now_ns = now_ns + 2000
        life.run(0 if step % 20 else free_ns - now_ns, at(24, "step", "loss.item()"), "outside_gil")
        life.mark()
    found = groups(life.close())
    assert found[0] == ("stall", 1, "host code in log (job.py:141)")
    # Between windows it is not known where in its step the pause lay, which leaves one step's work open.
    assert [(part, count) for part, count, _ in found[1:]] == [("steps", 1)] * in_windows


@pytest.mark.parametrize(
    ("shortage", "text"),
    [
        ({"runnable_ns": 90 * MS}, "waiting for a CPU"),
        ({"runnable_ns": 55 * MS}, "waiting for a CPU, in log (job.py:60)"),
        ({"runnable_ns": 90 * MS, "throttled_ns": 90 * MS}, "CPU throttling"),
        ({"throttled_ns": 90 * MS}, "host code in log (job.py:60)"),
    ],
)
def test_the_system_is_named_only_if_it_held_this_thread_up(tmp_path, shortage, text):
    life = between_windows(tmp_path)
    start_ns = life.process.now_ns
    life.slow_step(100 * MS, at(60, "log"))
    life.process.add("cpu_shortages", {"start_ns": start_ns, "end_ns": life.process.now_ns} | shortage)
    life.steps(10)
    assert groups(life.close()) == [("stall", 1, text)]


def test_a_new_trouble_of_the_gpu_is_mentioned_with_a_wait_for_it(tmp_path):
    life = between_windows(tmp_path)
    life.process.add("gpu_samples", {"time_ns": life.process.now_ns - MS, "clock_reasons": 4})
    life.work(gpu_ns=130 * MS)
    life.mark()
    life.process.add("gpu_samples", {"time_ns": life.process.now_ns + 500 * MS, "clock_reasons": 4 | 8})
    life.steps(20)
    assert report(life.close())["slow_steps"][0]["text"].endswith(
        "the GPU's state showed a hardware slowdown"
    )


def test_a_slow_step_without_samples_is_not_called_a_stall(tmp_path):
    life = between_windows(tmp_path)
    life.idle(SECOND)
    life.steps(10)
    life.process.totals["dropped_slow_steps"] = 1
    assert groups(life.close()) == [("other", 1, "slow steps without evidence")]
    assert "dropped the samples of 1 slow step," in tpagent("report", tmp_path, "--by", "step").stdout


def test_a_windows_own_hold_is_no_stall(tmp_path):
    life = between_windows(tmp_path)
    life.run(60 * MS, at(26, "step", "optimizer.step()"), "outside_gil")
    life.process.enter("recording")
    life.rests = False
    life.steps(4)
    life.rest()
    life.steps(20)
    assert groups(life.close()) == []


def test_without_python_the_launch_after_a_pause_is_its_place(tmp_path):
    life = Life(tmp_path)
    for step in range(40):
        life.idle(80 * MS if step == 20 else 0)
        life.process.launch(life.kernel, 5 * MS, native=[("simulate", "/app/job", 1)])
    (group,) = report(life.close())["slow_steps"]
    assert (group["part"], group["inferred"], group["line"]["function"]) == ("stall", True, "simulate")


@pytest.mark.parametrize(("stack", "part"), [(at(60, "log"), "stall"), (SAVING, "checkpoint")])
def test_ranks_that_wait_for_one_share_its_cause(tmp_path, stack, part):
    for rank in range(4):
        life = between_windows(tmp_path, rank=rank, world_size=4, run="a", host=f"node{rank}")
        for first in 2, 2, 1:
            if rank == first:
                life.slow_step(300 * MS, stack)
            else:
                life.work(gpu_ns=330 * MS)
                life.mark()
            life.steps(15)
        life.close()
    (group,) = report(tmp_path)["slow_steps"]
    assert (group["part"], group["count"], group["ns"], group["first_rank"]) == (part, 3, 900 * MS, 2)
    assert [(step["rank"], step["other_ranks"]) for step in group["steps"]] == [(2, 3), (2, 3), (1, 3)]
    assert parts_ms(tmp_path)[part] == approx(900)
    text = " ".join(tpagent("report", tmp_path, "--by", "step").stdout.split())
    assert f"Rank 2 on node2 {'stalled' if part == 'stall' else 'was slow'} first in 2 of 3" in text
