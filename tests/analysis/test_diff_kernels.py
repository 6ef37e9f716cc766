"""What diff takes for noise in a kernel's time, its count and its facts."""

import json

import pytest

from support.analysis import causes, diff, measured, stack_at
from support.command import tpagent
from support.jobs import gpu_sample
from support.machine import MS, US, Machine, at
from support.traces import Trace, tensor

KERNELS = ("--judge", "kernels")


def launches(folder, runs, **totals):
    """Each run is a kernel's name, its duration and, if need be, keywords for launch()."""
    with Trace(folder).process() as process:
        kernels = {}
        for name, duration_ns, *options in runs:
            kernels[name] = kernels.get(name) or process.kernel(name, lazy=True)
            process.launch(kernels[name], int(duration_ns), **dict(*options))
        process.totals.update(totals)
    return folder


def compare(tmp_path, before, after, status):
    return diff(launches(tmp_path / "a", before), launches(tmp_path / "b", after), status, *KERNELS)


def kinds(result):
    return {change["name"]: change["kind"] for change in result["changes"]}


@pytest.mark.parametrize(("slower", "verdict"), [(1.04, "pass"), (1.06, "regression")])
def test_without_a_threshold_five_percent_is_the_limit(tmp_path, slower, verdict):
    runs = [launches(tmp_path / str(factor), [("gemm", factor * MS)] * 20) for factor in (1, slower)]
    assert json.loads(tpagent("diff", *runs, "--json", *KERNELS).stdout)["verdict"] == verdict


@pytest.mark.parametrize(("slower", "changes"), [(1.015, {}), (1.035, {"gemm": "slower"})])
def test_two_processes_differ_a_little_in_a_long_kernel(tmp_path, slower, changes):
    assert kinds(compare(tmp_path, [("gemm", MS)] * 20, [("gemm", slower * MS)] * 20, 0)) == changes


@pytest.mark.parametrize(("after_ns", "changes"), [(2200, {}), (2500, {"add": "slower"})])
def test_two_processes_differ_by_a_fixed_time_in_a_short_kernel(tmp_path, after_ns, changes):
    top = [("gemm", MS)] * 20
    assert kinds(compare(tmp_path, top + [("add", 2000)] * 20, top + [("add", after_ns)] * 20, 0)) == changes


@pytest.mark.parametrize(("after_ns", "kind"), [(4150, "none"), (4240, "slower")])
def test_that_fixed_time_partly_averages_out_over_all_kernels(tmp_path, after_ns, kind):
    before, after = ([(f"add{number}", ns) for number in range(10)] * 20 for ns in (4000, after_ns))
    assert compare(tmp_path, before, after, 3 * (kind == "slower"))["total"]["kind"] == kind


@pytest.mark.parametrize(
    ("duration_ns", "status"), [(90 * US, 3), (50 * US, 0)], ids=["near the top", "half"]
)
def test_a_kernel_that_hardly_moves_the_total_fails_only_if_it_leads(tmp_path, duration_ns, status):
    rest = [("top", 100 * US), *((f"other{number}", 60 * US) for number in range(12))]
    before, after = ([*rest, ("attend", duration_ns * factor)] * 20 for factor in (1, 1.15))
    assert kinds(compare(tmp_path, before, after, status)) == {"attend": "slower"}


def test_a_minor_kernel_fails_if_it_moves_the_total_by_most_of_the_threshold(tmp_path):
    before, after = ([("gemm", 900 * US), ("norm", ns)] * 20 for ns in (100 * US, 140 * US))
    assert compare(tmp_path, before, after, 3)["total"]["regression"] is False


@pytest.mark.parametrize(("slower", "status"), [(1.08, 0), (1.4, 3)])
def test_a_kernel_whose_time_depends_on_its_data_has_a_wider_band(tmp_path, slower, status):
    before, after = ([("sort", factor * ns) for ns in (MS / 2, MS, 1.5 * MS)] * 20 for factor in (1, slower))
    compare(tmp_path, before, after, status)


@pytest.mark.parametrize(
    ("count", "after_ns", "changes"),
    [(1, 6000, {}), (1, 9000, {"fill": "slower"}), (6, 5600, {"fill": "slower"})],
    ids=["once", "once and much slower", "several times"],
)
def test_a_kernel_that_ran_too_seldom_to_show_its_spread_is_given_one(tmp_path, count, after_ns, changes):
    before, after = ([("gemm", MS)] * 20 + [("fill", ns)] * count for ns in (5000, after_ns))
    assert kinds(compare(tmp_path, before, after, 0)) == changes


@pytest.mark.parametrize(("slower", "changes"), [(1.035, {}), (1.1, {"solve": "slower"})])
def test_a_long_kernel_that_ran_once_may_differ_by_a_few_percent(tmp_path, slower, changes):
    before, after = ([("solve", factor * 100 * MS)] for factor in (1, slower))
    assert kinds(compare(tmp_path, before, after, 3 * bool(changes))) == changes


@pytest.mark.parametrize(("count", "changed"), [(1003, False), (1020, True)])
def test_a_few_more_launches_are_no_change_of_count(tmp_path, count, changed):
    [change] = compare(tmp_path, [("add", 100 * US)] * 1000, [("add", 150 * US)] * count, 3)["changes"]
    assert change["count_changed"] is changed


@pytest.mark.parametrize(("early", "effect_ms"), [(11, 0.6), (90, 80)], ids=["warm-up ends sooner", "more"])
def test_a_steady_count_is_believed_as_far_as_the_whole_count_agrees(tmp_path, early, effect_ms):
    def run(name, early, late):
        with Trace(tmp_path / name).process() as process:
            kernel = process.kernel("gemm")
            for number in range(early + late):
                if number == early:
                    process.triton_kernel("last")
                process.launch(kernel, MS, stack=stack_at(number, "gemm()"))
        return tmp_path / name

    result = diff(run("a", 90, 120), run("b", early, 200), 3 * (early == 90), *KERNELS)
    assert result["total"]["effect_ns"] == pytest.approx(effect_ms * MS, rel=0.1)


def test_a_large_launch_that_moves_away_among_outliers_makes_no_kernel_faster(tmp_path):
    large = {"grid": [64]}
    before = [("gemm", 20 * US), ("gemm", 900 * US, large)] * 100
    after = [("gemm", 20 * US), ("other", 900 * US, large)] * 100
    after[20] = after[40] = after[60] = ("gemm", 30 * US)
    [gemm] = (change for change in compare(tmp_path, before, after, 0)["changes"] if change["name"] == "gemm")
    assert (gemm["per_run_changed"], gemm["count_changed"]) == (False, True)


@pytest.mark.parametrize(("large", "found"), [(53, []), (80, ["grid"])])
def test_only_a_clear_shift_between_the_same_shapes_is_a_cause(tmp_path, large, found):
    def runs(large, duration_ns):
        return [("gemm", duration_ns, {"grid": [8 if number < large else 4]}) for number in range(100)]

    [change] = compare(tmp_path, runs(50, MS), runs(large, 2 * MS), 3)["changes"]
    assert list(causes(change)) == found


@pytest.mark.parametrize(("clock_mhz", "found"), [(1965, []), (1700, ["GPU clock"])])
def test_a_clock_that_only_wavers_is_no_cause(tmp_path, clock_mhz, found):
    def run(name, clock_mhz, duration_ns):
        with Trace(tmp_path / name).process() as process:
            kernel = process.kernel("gemm")
            for _ in range(20):
                process.launch(kernel, duration_ns)
                process.add("gpu_samples", gpu_sample(process.now_ns, clock_mhz))
        return tmp_path / name

    result = tpagent("diff", run("a", 1980, MS), run("b", clock_mhz, 2 * MS), "--json", *KERNELS)
    assert list(causes(json.loads(result.stdout)["changes"][0])) == found


@pytest.mark.parametrize(("constant", "found"), [(5, []), (80, ["argument seed"])])
def test_an_argument_is_a_cause_only_if_it_was_constant_in_most_runs(tmp_path, constant, found):
    def run(name, seed, duration_ns):
        with Trace(tmp_path / name).process() as process:
            kernel = process.triton_kernel("dropout", parameters=["x", "seed"])
            for number in range(100):
                rows, value = (8, seed) if number < constant else (16, seed + number)
                process.launch(kernel, duration_ns, args=[tensor([rows]), value], grid=[rows])
        return tmp_path / name

    [change] = diff(run("a", 1000, MS), run("b", 2000, 2 * MS), 3, *KERNELS)["changes"]
    assert list(causes(change)) == found


def renumbered(folder, kernels, shift):
    """Inductor's kernels of one family, each at its own line, after an edit that changed them all."""
    with Trace(folder).process() as process:
        for number in range(kernels):
            kernel = process.kernel(f"triton_poi_fused_add_{number + shift}")
            process.launch(kernel, 10 * US * (1 + number), stack=stack_at(number, f"x{number} += 1"))
    return folder


def test_a_kernel_is_followed_by_its_line_past_its_neighbours(tmp_path):
    assert (
        diff(renumbered(tmp_path / "a", 8, 0), renumbered(tmp_path / "b", 8, 100), 0, *KERNELS)["changes"]
        == []
    )


@pytest.mark.alone
@pytest.mark.plain_build
def test_thousands_of_renumbered_kernels_take_little_longer_to_follow(tmp_path):
    def run(name, numbers):
        with Trace(tmp_path / name).process() as process:
            for number in numbers:
                process.execute(f"triton_poi_fused_add_{number}", 10 * US)
        return tmp_path / name

    before, after = run("a", range(20_000)), run("b", range(20_000, 40_000))
    same, moved = (measured("diff", before, new, *KERNELS)["cpu_s"] for new in (before, after))
    assert moved < 2.5 * same


@pytest.mark.parametrize("loss", [{"cupti_dropped": 3}, {"skipped_runs": 3}], ids=["lost", "unrecorded"])
def test_a_few_missing_runs_do_not_prevent_a_verdict(tmp_path, loss):
    before = launches(tmp_path / "a", [("gemm", MS)] * 1000)
    diff(before, launches(tmp_path / "b", [("gemm", 2 * MS)] * 1000, **loss), 3, *KERNELS)


@pytest.mark.parametrize(("loop_us", "included"), [(500, True), (20_000, False)])
def test_work_before_the_loop_is_compared_where_it_is_nearly_all(tmp_path, loop_us, included):
    def run(name, duration_ms):
        with Trace(tmp_path / name).process() as process:
            machine = Machine(process)
            machine.launch("factorize", duration_ms * MS, at("compute", 20))
            machine.synchronize()
            for _ in range(20):
                machine.launch("solve", loop_us * US, at("answer", 30))
                machine.fetch(at("answer", 31))
        return tmp_path / name

    assert diff(run("a", 1000), run("b", 1500), 3 * included, *KERNELS)["includes_warm_up"] is included
