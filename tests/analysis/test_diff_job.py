"""diff's verdict on the whole job, lists of judges, and its notes on start-up and stalls."""

import itertools
import random

import pytest

from support.analysis import diff, summarize
from support.command import tpagent
from support.lives import Life
from support.machine import MS
from support.serving import Server
from support.timed_jobs import COLD, OLD_SUMMARY, Job, add_jobs, add_old_summary

JOB = ("--judge", "job")


def ms(value, within=12):
    """Samples are 5 ms apart."""
    return pytest.approx(value * MS, abs=within * MS)


def words(*arguments):
    return " ".join(tpagent("diff", *arguments).stdout.split())


def parts_of(result):
    return {part["name"]: part for part in result["job"]["parts"]}


def changed(result):
    return {name: part["kind"] for name, part in parts_of(result).items() if part["kind"] != "none"}


def loading(weights_ms, **more):
    return Job(start_up={"weights": weights_ms}, **more)


@pytest.fixture
def runs(tmp_path):
    numbers = itertools.count()

    def stored(job, **header):
        folder = tmp_path / f"run{next(numbers)}"
        return summarize(folder.with_suffix(".tps"), job.write(folder, **header))

    return lambda *jobs, **header: [stored(job, **header) for job in jobs]


@pytest.fixture
def history(tmp_path):
    return tmp_path / "history"


def test_a_cold_start_fails_and_names_compiling(runs):
    pair = runs(Job(), Job(start_up=COLD))
    result = diff(*pair, 3, *JOB)
    job, cause = result["job"], parts_of(result)["start_up"]["causes"][0]
    assert (result["verdict"], result["judged"], changed(result)) == (
        "regression", "job", {"start_up": "slower"}
    )  # fmt: skip
    assert (job["before_ns"], job["after_ns"]) == (ms(3520), ms(11020))
    assert job["low"] < job["relative"] == pytest.approx(7500 / 3520, abs=0.01)
    assert (cause["activity"], cause["before_ns"], cause["after_ns"]) == ("compiling", 0, ms(8000))
    shares = {compiler["name"]: compiler["share"] for compiler in cause["compilers"]}
    assert shares == pytest.approx({"Inductor": 0.75, "Dynamo": 0.25}, abs=0.005)
    assert (cause["cache_ns"], cause["line"]["line"]) == (ms(500), 12)
    for form in [], ["--markdown"]:
        text = words(*pair, *JOB, *form).replace("`", "").removeprefix("### ")
        assert text.startswith("Regression in the whole job: +213% for the same work (95%: +")
        assert (
            "compiling +8.00 s (0 -> 8.00 s): Inductor 75%, Dynamo 25%, most in prepare (train.py:12)" in text
        )
        assert "The baseline loaded from a cache instead, in 500 ms." in text


def test_a_warm_start_after_a_cold_one_passes_and_says_why(runs):
    pair = runs(Job(start_up=COLD), Job())
    assert changed(diff(*pair, 0, *JOB)) == {"start_up": "faster"}
    assert "The new run loaded from a cache instead" in words(*pair, *JOB)


def test_a_baseline_that_compiled_too_did_not_load_instead(runs):
    pair = runs(Job(start_up={"cache": 100, "inductor": 1000}), Job(start_up=COLD))
    assert parts_of(diff(*pair, 3, *JOB))["start_up"]["causes"][0]["cache_ns"] is None


@pytest.mark.parametrize(("after_ms", "status"), [(8200, 0), (10_500, 4), (12_000, 3)])
def test_one_start_up_may_differ_by_the_allowance(runs, after_ms, status):
    pair = runs(loading(8000), loading(after_ms))
    result = diff(*pair, status, *JOB)
    start_up = parts_of(result)["start_up"]
    assert start_up["low_ns"] == ms((after_ms + 20) / 1.35 - 8020)
    assert start_up["high_ns"] == ms((after_ms + 20) * 1.35 - 8020)
    assert result["job"]["interval_from"] == "allowance"
    text = words(*pair, *JOB)
    assert ("To settle it, compare with a history of 4 runs" in text) == (status == 4)
    assert ("loading weights, in prepare (train.py:10)" in text) == (status != 0)


@pytest.mark.parametrize("steps", [50, 400])
def test_another_number_of_steps_is_scaled_to_the_baselines(runs, steps):
    pair = runs(Job(evaluate_every=25, shut_down=300), Job(steps=steps, evaluate_every=25, shut_down=300))
    result = diff(*pair, 0, *JOB)
    after = {name: part["after_ns"] for name, part in parts_of(result).items()}
    assert (after["start_up"], after["steps"]) == (ms(1520), ms(2000))
    assert (after["evaluation"], after["shut_down"]) == (ms(200), ms(300))
    assert (result["job"]["scale"], changed(result)) == (pytest.approx(100 / steps), {})
    assert result["job"]["measured_ns"] == ms(1820 + 22 * steps)
    assert f"for {steps} steps against 100. All but its start-up" in words(*pair, *JOB)


def test_fewer_steps_do_not_hide_slower_ones(runs):
    pair = runs(Job(), Job(steps=40, step=40))
    result = diff(*pair, 3, *JOB)
    assert (changed(result), parts_of(result)["steps"]["after_ns"]) == ({"steps": "slower"}, ms(4000))
    assert "20.0 ms -> 40.0 ms" in words(*pair, *JOB)


def test_work_goes_by_the_samples(runs):
    pair = runs(Job(samples=16), Job(samples=32, step=40))
    result = diff(*pair, 0, *JOB)
    assert "times the baseline's work" in words(*pair, *JOB)
    assert parts_of(result)["steps"]["after_ns"] == ms(2000, within=40)


def test_what_came_once_in_a_shorter_run_is_no_regression(runs):
    pair = runs(loading(10, steps=200, evaluate_every=190), loading(10, steps=20, evaluate_every=15))
    result = diff(*pair, 4, *JOB)
    assert (parts_of(result)["evaluation"]["after_ns"], changed(result)) == (ms(500), {})


def test_an_end_between_windows_does_not_grow_with_the_work(tmp_path):
    def run(steps):
        life = Life(tmp_path / f"run{steps}", every_ns=600_000 * MS)
        life.steps(12)
        life.rest()
        life.steps(steps)
        life.idle(2000 * MS)
        return life.close()

    result = diff(run(400), run(50), 0, *JOB)
    assert result["job"]["scale"] > 4 and parts_of(result)["other"]["after_ns"] == ms(2000, within=50)


def test_more_evaluations_are_named(runs):
    pair = runs(Job(evaluate_every=50), Job(evaluate_every=2))
    assert changed(diff(*pair, 3, *JOB)) == {"evaluation": "slower"}
    assert "evaluation +2.40 s (100 ms -> 2.50 s)" in words(*pair, *JOB)


def test_a_lucky_start_up_does_not_pay_for_slower_steps(runs):
    pair = runs(loading(4000), loading(3400, step=26))
    assert diff(*pair, 4, *JOB)["job"]["relative"] == pytest.approx(0, abs=0.005)
    assert "The parts that surely changed make +10" in words(*pair, *JOB)


@pytest.mark.parametrize(("shut_down", "expected"), [(20, {}), (100, {"shut_down": "slower"})])
def test_a_part_that_hardly_moves_the_job_is_not_called_changed(runs, shut_down, expected):
    assert changed(diff(*runs(loading(8000), loading(8000, shut_down=shut_down)), 0, *JOB)) == expected


@pytest.mark.parametrize(
    ("stalls", "status"),
    [
        ({37: 1800}, 4),
        (dict.fromkeys((20, 50, 80), 600), 3),
        (dict.fromkeys((5, 9, 17, 21, 26, 33, 41, 44, 52, 67, 80, 93), 150), 3),
    ],
)
def test_one_stall_may_be_chance_and_many_or_periodic_ones_are_not(runs, stalls, status):
    parts = parts_of(diff(*runs(Job(), Job(stalls=stalls)), status, *JOB))
    assert (parts["stall"]["after_ns"], parts["steps"]["after_ns"]) == (ms(1800), ms(2000))
    assert parts["stall"]["causes"][0]["line"]["line"] == 41


def test_a_servers_traffic_and_its_time_without_work_are_not_judged(tmp_path):
    def serve(name, bursts, requests, rest_ms, slower_ns=0):
        server, dice = Server(tmp_path / name, slower_ns), random.Random(name)
        server.warm_up()
        for _ in range(bursts):
            server.burst(dice, requests)
            server.rest(rest_ms * MS)
        server.burst(dice, requests)
        server.machine.finish()
        server.process.close()
        return tmp_path / name

    base, other = serve("base", 30, 24, 10), serve("other", 60, 32, 200)
    assert diff(base, other, 0, *JOB)["job"]["relative"] == pytest.approx(0, abs=0.02)
    text = words(base, other, *JOB)
    assert "under its own load" in text and "Not judged: time without work (300 ms -> 12.0 s)" in text
    assert changed(diff(base, serve("slower", 15, 16, 10, MS), 3, *JOB)) == {"steps": "slower"}


@pytest.mark.parametrize(("before_cuda", "status"), [(0, 0), (2000, 3)])
def test_the_time_before_cuda_counts_only_if_both_runs_know_it(runs, before_cuda, status):
    pair = runs(Job(before_cuda=before_cuda), Job(before_cuda=9000))
    job = diff(*pair, status, *JOB)["job"]
    assert (job["from_process_start"], job["after_ns"]) == (bool(status), ms(3520 + 9000 * bool(status)))
    assert ("before CUDA started, which not all runs know" in words(*pair, *JOB)) == (not status)


def test_a_run_without_its_jobs_parts_is_refused_with_the_cause(runs):
    result = diff(OLD_SUMMARY, OLD_SUMMARY, 1, *JOB)
    assert (result["verdict"], result["job"]) == ("not_comparable", None)
    assert result["refusal"] == "the new run is a summary without the job's parts: summarize its trace again"
    pair = runs(Job(), Job())
    assert "is a selection (--step-kind train)" in diff(*pair, 1, *JOB, "--step-kind", "train")["refusal"]
    assert words(*pair, *JOB, "--kernel", "train").startswith(
        "Cannot compare the whole job of python train.py"
    )


def test_a_failed_run_is_refused(runs):
    assert "unsound" in diff(*runs(Job(), Job(steps=20, exit_status=1)), 1, *JOB)["refusal"]


def test_a_function_name_stays_text_in_markdown(runs):
    slow = Job(stalls=dict.fromkeys((20, 50, 80), 600), stalling_function="<b>@all")
    text = tpagent("diff", *runs(Job(), slow), *JOB, "--markdown").stdout
    assert "- `host code in <b>@all (train.py:41)" in text and text.count("<b>") == 1


@pytest.mark.parametrize(
    ("new", "status", "step", "job"),
    [
        (loading(8000), 0, "pass", "pass"),
        (loading(20_000), 3, "pass", "regression"),
        (loading(9500), 4, "pass", "inconclusive"),
        (loading(9000, step=24), 3, "regression", "inconclusive"),
    ],
)
def test_the_worst_of_several_judges_wins(runs, new, status, step, job):
    pair = runs(loading(8000), new)
    result = diff(*pair, status, "--judge", "job,step")
    assert {name: one["verdict"] for name, one in result["judges"].items()} == {"step": step, "job": job}
    leader = "job" if step == "pass" != job else "step"
    assert (result["judged"], result["verdict"]) == (leader, result["judges"][leader]["verdict"])
    assert (result["step"], result["job"]) == (
        diff(*pair, 3 * (step != "pass"))["step"],
        diff(*pair, {"pass": 0, "regression": 3, "inconclusive": 4}[job], *JOB)["job"],
    )
    first, *rest = tpagent("diff", *pair, "--judge", "step,job").stdout.splitlines()
    assert ("in the whole job" in first) == (leader == "job")
    assert ("like for like (95%" if leader == "job" else "in the whole job") in "".join(rest)


def test_a_judge_that_cannot_compare_outweighs_all_but_a_regression(runs):
    options = "--judge", "step,job", "--step-kind", "train"
    assert diff(*runs(Job(), Job()), 1, *options)["judges"]["step"]["verdict"] == "pass"
    assert diff(*runs(Job(), Job(step=30)), 3, *options)["judges"]["job"]["verdict"] == "not_comparable"


def test_kernels_in_a_list_keep_their_own_figures(runs):
    pair = runs(Job(), Job(steps=200))
    both = diff(*pair, 3, "--judge", "step,kernels")
    assert (both["judged"], both["step"]["regression"], both["job"]) == ("kernels", False, None)
    assert both["total"] == diff(*pair, 3, "--judge", "kernels")["total"]


@pytest.mark.parametrize("value", ["step,", "step,memory", ""])
def test_an_unknown_judge_is_a_usage_error(value):
    assert "one of step, kernels, job" in tpagent("diff", "a", "b", "--judge", value, status=2).stderr


def test_a_history_measures_the_noise_and_says_since_when(history):
    paths = add_jobs(history, *map(loading, (8000, 8100, 7900, 8050, 7950, 10_000, 10_000, 10_000)))
    diff(paths[0], paths[-1], 4, *JOB)
    result = diff(history, paths[-1], 3, *JOB)
    assert (len(result["baseline"]), result["job"]["interval_from"]) == (5, "history")
    assert parts_of(result)["start_up"]["before_ns"] == ms(8020)
    assert result["history"][0].startswith("Slower since commit c5 (05.tps). The last good run was commit c4")
    assert diff(history, paths[-1], 3, "--judge", "step,job")["judges"]["step"]["verdict"] == "pass"
    tpagent("accept", history, paths[-2], "--reason", "a larger model")
    diff(history, paths[-1], 0, *JOB)


def test_a_noisy_history_widens_the_interval(history):
    paths = add_jobs(history, *map(loading, (8000, 7700, 8400, 7300, 8800, 7100, 10_000)))
    assert diff(history, paths[-1], 4, *JOB)["job"]["interval_from"] == "history"


def test_equal_nights_still_leave_some_noise(history):
    *_, new = add_jobs(history, *map(loading, (8000, 8000, 8000, 8000, 8100)))
    start_up = parts_of(diff(history, new, 0, *JOB))["start_up"]
    assert (start_up["kind"], start_up["low_ns"]) == ("none", ms(100 - 0.02 * 8120))


def test_old_summaries_are_no_baseline_for_the_job(history):
    add_old_summary(history)
    first, second = add_jobs(history, Job(), Job(), first=3000)
    assert "old.tps is a summary without the job's parts" in diff(history, first, 1, *JOB)["refusal"]
    assert [run["commit"] for run in diff(history, second, 0, *JOB)["baseline"]] == ["c3000"]


def test_the_note_on_a_longer_start_up_names_its_largest_cause(runs):
    pair = runs(Job(), Job(start_up=COLD))
    assert diff(*pair, 0)["job"] is None
    assert (
        "Start-up and warm-up take 9.02 s, and took 1.52 s. They are not judged. The largest cause is "
        "compiling +8.00 s (0 -> 8.00 s): Inductor 75%, Dynamo 25%"
    ) in words(*pair)
    assert "not judged. The largest" not in words(*pair, "--judge", "step,job")


def test_that_note_is_for_a_longer_time_before_cuda_too_and_is_not_hidden_by_it(runs):
    base, imports, cold = runs(
        Job(before_cuda=9000), Job(before_cuda=30_000), Job(before_cuda=9500, start_up=COLD)
    )
    assert "take 31.5 s, and took 10.5 s. They are not judged. The largest cause is before CUDA" in words(
        base, imports
    )
    assert "take 9.02 s after CUDA started, and took 1.52 s" in words(base, cold)


@pytest.mark.parametrize(
    ("before", "after", "note"),
    [
        (0, 300, "Stalls take 300 ms, and are new. The largest cause is host code in upload (train.py:41)"),
        (100, 300, "Stalls take 300 ms, and took 100 ms. The largest cause is host code in upload"),
        (200, 300, None),
        (0, 100, None),
    ],
)
def test_new_or_much_longer_stalls_get_a_note(runs, before, after, note):
    text = words(*runs(Job(steps=400, stalls={37: before}), Job(steps=400, stalls={37: after})))
    assert note in text if note else "Stalls" not in text
