"""report --by job: every second of a job is in one part."""

import pytest
from pytest import approx

from support.analysis import report, summarize
from support.command import tpagent
from support.lives import (
    EVALUATING,
    MODEL,
    MS,
    SAVING,
    SECOND,
    SITE,
    Life,
    at,
    between_windows,
    causes_ms,
    parts_ms,
)
from support.traces import START_NS, WALL_NS

IMPORT = ("<frozen importlib._bootstrap>", 1360, "_find_and_load", "")
DYNAMO = (f"{SITE}/torch/_dynamo/convert_frame.py", 10, "__call__", "")
INDUCTOR = (f"{SITE}/torch/_inductor/compile_fx.py", 10, "compile_fx", "")
TRITON = (f"{SITE}/triton/compiler/compiler.py", 10, "compile", "")


def trainer(folder, in_windows=False, **header):
    life = Life(folder, in_windows, age_ns=3 * SECOND, **header)
    life.run(999 * MS, [*at(3, "build"), IMPORT])
    life.steps(12)
    if in_windows:
        life.rest()
    life.steps(19)
    life.slow_step(500 * MS, SAVING)
    life.steps(9)
    life.slow_step(300 * MS, at(60, "log"))
    life.steps(9)
    life.run(200 * MS, at(70, "clean_up"))
    return life.close()


@pytest.mark.parametrize("in_windows", [False, True])
def test_a_trainer_has_the_same_parts_in_either_mode(tmp_path, in_windows):
    trainer(tmp_path, in_windows)
    # The first step has no mark at its start.
    expected = {"start_up": 4040, "steps": 2000, "checkpoint": 500, "stall": 300, "shut_down": 200}
    assert parts_ms(tmp_path) == approx(expected, abs=1)
    assert report(tmp_path)["whole_job"]["goodput"] == approx(2000 / 7040, abs=1e-3)
    starting = causes_ms(tmp_path, "start_up")
    assert starting["before CUDA started"] == 3000
    assert starting["imports, in build (job.py:3), from main (job.py:90)"] == approx(1000, abs=6)


def test_the_text_leads_with_the_goodput_and_lists_causes_under_parts(tmp_path):
    lines = tpagent("report", trainer(tmp_path), "--by", "job").stdout.splitlines()
    assert lines[0].startswith("The job took 7.04 s, with a goodput of 28.4%: start-up 4.04 s, steps 2.00 s")
    rows = [" ".join(line.split()) for line in lines]
    assert rows.index("start-up 4.04 s 57.4%") + 1 == rows.index("before CUDA started 3.00 s 42.6%")


def test_a_summary_has_the_same_job(tmp_path):
    trace = trainer(tmp_path / "trace")
    stored, direct = report(summarize(tmp_path / "job.tps", trace)), report(trace)
    assert (stored["whole_job"], stored["slow_steps"]) == (direct["whole_job"], direct["slow_steps"])


@pytest.mark.parametrize("option", [["--steady"], ["--kernel", "layer"]])
def test_a_selection_has_no_whole_job(tmp_path, option):
    trace = trainer(tmp_path / "trace")
    for source in trace, summarize(tmp_path / "job.tps", trace):
        assert report(source, *option)["whole_job"] is None
        assert f"not known under {option[0]}" in tpagent("report", source, "--by", "job", *option).stdout


@pytest.mark.parametrize(
    ("frames", "activity"),
    [
        ([DYNAMO], "compiling with Dynamo"),
        ([DYNAMO, INDUCTOR], "compiling with Inductor"),
        ([DYNAMO, INDUCTOR, IMPORT], "imports"),
        (
            [DYNAMO, INDUCTOR, (f"{SITE}/torch/_inductor/codecache.py", 1, "load_with_key", "")],
            "loading from Inductor's cache",
        ),
        ([TRITON], "loading from Triton's cache"),
        (
            [TRITON, (f"{SITE}/triton/backends/nvidia/compiler.py", 1, "make_cubin", "")],
            "compiling with Triton",
        ),
        ([(f"{SITE}/jax/_src/compiler.py", 1, "backend_compile", "")], "compiling with XLA"),
        ([(f"{SITE}/triton/runtime/autotuner.py", 1, "_bench", "")], "autotuning"),
        ([(f"{SITE}/safetensors/torch.py", 1, "load_file", "")], "loading weights"),
        ([(f"{SITE}/torch/distributed/distributed_c10d.py", 1, "barrier", "")], "setting up NCCL"),
        ([MODEL], "warm-up"),
        ([], "host code"),
    ],
)
def test_the_innermost_known_frame_names_a_start_ups_cause(tmp_path, frames, activity):
    life = Life(tmp_path)
    life.run(SECOND, [*at(3, "build"), *frames])
    life.steps(10)
    cause = report(life.close())["whole_job"]["parts"][0]["causes"][0]
    assert (cause["activity"], cause["line"]["line"]) == (activity, 3)
    assert cause["ns"] == approx(SECOND, rel=0.05)


@pytest.mark.parametrize("has_python", [False, True])
def test_a_timed_call_takes_its_time_from_the_samples_at_its_line(tmp_path, has_python):
    life = Life(tmp_path)
    context = {"stack": at(3, "build")} if has_python else {"native": [("main", "/app/job", 1)]}
    life.process.timed_call("cuDevicePrimaryCtxRetain", life.process.now_ns, 300 * MS, **context)
    if has_python:
        life.run(400 * MS, at(3, "build"), "outside_gil")
    else:
        life.idle(400 * MS)
    life.process.flush()
    life.steps(10)
    causes = {
        cause["activity"]: cause["ns"] / MS
        for cause in report(life.close())["whole_job"]["parts"][0]["causes"]
    }
    assert causes["creating the context"] == approx(300, abs=1)
    assert causes["host code" if has_python else "not sampled"] == approx(100, abs=20)


def test_an_evaluation_between_windows_is_told_by_its_samples(tmp_path):
    life = between_windows(tmp_path)
    life.run(100 * MS, at(51, "evaluate", "batch = next(loader)"))
    life.slow_step(900 * MS, EVALUATING)
    life.steps(20)
    life.run(700 * MS, EVALUATING)
    assert parts_ms(life.close())["evaluation"] == approx(1700, abs=10)


def test_a_name_alone_makes_no_evaluation(tmp_path):
    life = between_windows(tmp_path)
    life.slow_step(300 * MS, at(51, "validate_config"))
    life.steps(20)
    parts = parts_ms(life.close())
    assert (parts["stall"], parts.get("evaluation")) == (approx(300, abs=1), None)


def test_a_servers_wait_is_no_work_up_to_its_shut_down(tmp_path):
    life = Life(tmp_path)
    waiting = [*at(10, "serve"), ("/usr/lib/python3.12/threading.py", 355, "wait", "waiter.acquire()")]
    for _ in range(3):
        for _ in range(10):
            life.process.step_mark(
                "batch", life.process.now_ns, key="vllm", name="decode", requests=1, tokens=1
            )
            life.work()
        life.process.step_mark("no_work", life.process.now_ns, key="vllm")
        life.run(2 * SECOND, waiting, "outside_gil")
    life.run(500 * MS, at(70, "clean_up"))
    parts = parts_ms(life.close())
    assert parts == approx({"start_up": 41, "steps": 1160, "no_work": 6000, "shut_down": 500}, abs=6)


def test_time_that_was_not_recorded_counts_neither_way(tmp_path):
    life = Life(tmp_path)
    life.steps(20)
    life.process.wait(60 * SECOND, "paused")
    life.steps(20)
    job = report(life.close())["whole_job"]
    assert job["unrecorded_ns"] == 60 * SECOND
    assert job["goodput"] > 0.9
    assert report(tmp_path)["slow_steps"] == []


def test_time_between_windows_without_marks_is_estimated_and_labelled(tmp_path):
    life = Life(tmp_path, in_windows=True)
    for _ in range(2):
        for _ in range(20):
            life.work()
        life.process.wait(60 * SECOND, "between_windows")
    job = report(life.close())["whole_job"]
    assert job["estimated_ns"] == approx(120 * SECOND)
    assert job["goodput"] > 0.99
    assert "a goodput of about" in tpagent("report", tmp_path, "--by", "job").stdout


def test_without_steps_there_is_no_goodput(tmp_path):
    life = Life(tmp_path)
    life.work(gpu_ns=SECOND)
    assert report(life.close())["whole_job"]["goodput"] is None
    assert parts_ms(tmp_path)["other"] == approx(1000, abs=1)


@pytest.mark.parametrize("exit_status", [None, 1])
def test_a_hang_is_a_stall_and_no_shut_down(tmp_path, exit_status):
    life = Life(tmp_path)
    life.steps(10)
    since_ns = life.process.now_ns
    life.run(2 * SECOND, at(60, "log"), "outside_gil")
    life.process.add("stalls", {"time_ns": life.process.now_ns, "since_ns": since_ns})
    assert causes_ms(life.close(exit_status), "stall") == approx(
        {"a hang, in log (job.py:60), from main (job.py:90)": 2000}, abs=1
    )
    assert "shut_down" not in parts_ms(tmp_path)


def attempt(folder, start_seconds, exit_status, **header):
    """Two ranks. Each takes 3 s to start, and saves 400 ms before it ends."""
    for rank in range(2):
        life = Life(
            folder, rank=rank, age_ns=2 * SECOND, start_ns=START_NS + (start_seconds + 2) * SECOND, **header
        )
        life.run(959 * MS, [*at(3, "build"), IMPORT])
        life.steps(16)
        life.slow_step(100 * MS, SAVING)
        life.steps(9)
        life.close(exit_status if rank else 0)


def test_a_restart_loses_the_time_from_the_last_step_to_the_next_steady_one(tmp_path):
    attempt(tmp_path, 0, None, job="7", run="7.0.0")
    attempt(tmp_path, 10, 0, job="7", run="7.1.0", restarts=1)
    job = report(tmp_path, "--by", "job")["whole_job"]
    (restart,) = job["restarts"]
    times_ms = [restart[name] / MS for name in ("at_ns", "down_ns", "lost_ns", "unsaved_ns")]
    assert times_ms == approx([4100, 5900, 8900, 400], abs=6)
    assert restart["failed_process"]
    assert job["workers"] == 2
    assert parts_ms(tmp_path, "--by", "job") == approx(
        {"start_up": 6000, "steps": 2000, "checkpoint": 200, "other": 5900}, abs=2
    )
    assert "Restart 1, at 4.10 s, lost 8.90 s" in tpagent("report", tmp_path, "--by", "job").stdout
    # Other views read the newest run, as they always do.
    assert report(tmp_path)["whole_job"]["restarts"] == []


@pytest.mark.parametrize(("restarts", "count"), [(0, 0), (1, 1)])
def test_a_program_that_follows_a_clean_end_is_a_restart_only_if_the_launcher_says_so(
    tmp_path, restarts, count
):
    attempt(tmp_path, 0, 0, run="a")
    attempt(tmp_path, 10, 0, run="a", restarts=restarts)
    job = report(tmp_path)["whole_job"]
    assert (len(job["restarts"]), job["wall_ns"]) == (count, approx(14_100 * MS, abs=MS))


def test_the_time_between_different_jobs_is_no_ones(tmp_path):
    trainer(tmp_path, run="a")
    trainer(tmp_path, run="b", wall_ns=WALL_NS + 86_400 * SECOND)
    assert report(tmp_path, "--run", "all")["whole_job"]["wall_ns"] == approx(2 * 7040 * MS, abs=MS)


def test_a_process_without_steps_only_shows_when_the_job_began_and_ended(tmp_path):
    trainer(tmp_path, run="a")
    front = Life(tmp_path, run="a", age_ns=5 * SECOND)
    front.work(gpu_ns=5 * SECOND)
    front.close()
    parts = parts_ms(tmp_path)
    assert (parts["start_up"], parts["steps"], parts["shut_down"]) == approx((6040, 2000, 1171), abs=1)
