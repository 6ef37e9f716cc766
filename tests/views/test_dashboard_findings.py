"""What the dashboard's first screen says about a history."""

import json
import random
import re

import pytest
from playwright.sync_api import expect

from support.browser import VIEWPORT
from support.nights import Kernel, add_night, commit_of
from support.views import tpagent

BY_KERNELS = ("--judge", "kernels")
SOFTMAX = Kernel("softmax", 40_000, line=20)


def add_nights(history, durations, **options):
    for night, duration in enumerate(durations):
        add_night(history, night, [Kernel("matmul", duration), SOFTMAX], **options)


def changes(page, kernel):
    """The rows of the kernel's own table of changes, oldest first."""
    page.get_by_role("link", name="train", exact=True).last.click()
    page.locator("#kernels").get_by_role("link", name=kernel).click()
    expect(page.locator("h1")).to_have_text(kernel)
    return page.locator("#changes tbody tr").all_inner_texts()[::-1]


def test_the_first_screen_names_kernel_commit_cause_and_line_as_diff_does(history, show):
    paths = []
    for night in range(8):
        matmul = Kernel("matmul", 150_000, num_warps=8) if night >= 3 else Kernel("matmul", 100_000)
        softmax = Kernel("softmax", 80_000, line=20, rows=2048) if night >= 6 else SOFTMAX
        paths.append(add_night(history, night, [matmul, softmax, Kernel("relu", 5000, line=30)]))
    page = show(history, *BY_KERNELS)
    expect(page.locator("h1")).to_have_text("2 regressions")
    warps, shape = page.locator(".finding").all()
    for text in (
        "matmul in train",
        "num_warps 4 → 8",
        "model.py:10 in forward",
        "y = matmul(x)",
        "for 5 runs",
    ):
        expect(warps).to_contain_text(text)
    expect(warps).to_contain_text(
        f"{commit_of(3)[:10]} on 2025-03-04; the last good run was {commit_of(2)[:10]}"
    )
    expect(warps).to_contain_text("100 µs → 150 µs per launch")
    for text in ("softmax", "[1024,512] → float32[2048,512]", "model.py:20", commit_of(6)[:10]):
        expect(shape).to_contain_text(text)
    box = shape.bounding_box()
    assert box["y"] + box["height"] <= VIEWPORT["height"]

    (change,) = json.loads(tpagent("diff", paths[2], paths[3], "--json").stdout)["changes"]
    causes = [f"{cause['what']} {cause['before']} → {cause['after']}" for cause in change["causes"]]
    assert warps.locator(".cause").all_text_contents() == causes


def test_noise_and_a_single_bad_night_are_no_regression(history, show):
    chance = random.Random(1)
    durations = [100_000 * chance.gauss(1, 0.01) for _ in range(20)]
    durations[12] *= 1.5
    add_nights(history, durations)
    page = show(history)
    expect(page.locator("h1")).to_have_text("No regression")
    assert changes(page, "matmul") == []
    expect(page.locator("#trend .band")).to_have_count(1)


def test_a_slow_newest_run_without_a_cause_says_both(history, show):
    add_nights(history, [100_000, 100_000, 100_000, 120_000])
    finding = show(history, *BY_KERNELS).locator(".finding")
    expect(finding).to_contain_text("Nothing recorded differs")
    expect(finding).to_contain_text("newest run only")
    expect(show(history, *BY_KERNELS, "--threshold", "30%").locator("h1")).to_have_text("No regression")


def test_a_regression_that_was_undone_leaves_the_first_screen_and_stays_marked(history, show):
    add_nights(history, 3 * [100_000] + 3 * [130_000] + 3 * [100_000])
    page = show(history)
    expect(page.locator("h1")).to_have_text("No regression")
    slower, faster = changes(page, "matmul")
    assert re.search(r"2025-03-04.*\+(29|30)\.\d%\s*undone", slower, re.DOTALL)
    assert re.search(r"2025-03-07.*−23\.\d%", faster, re.DOTALL)
    expect(page.locator("#trend .band")).to_have_count(3)
    expect(page.locator("#trend .mark")).to_have_count(2)


@pytest.mark.parametrize(("rate", "nights"), [(1.004, 36), (1.03, 8)])
def test_a_drift_is_found_and_blames_no_single_commit(history, show, rate, nights):
    add_nights(history, [100_000 * rate**night for night in range(nights)])
    expect(show(history).locator(".finding").first).to_contain_text("Crept in between")


def test_a_kernel_that_drifts_within_the_threshold_of_its_workload_still_has_the_drift(history, show):
    for night in range(36):
        add_night(history, night, [Kernel("matmul", 900_000), Kernel("relu", 50_000 * 1.002**night)])
    page = show(history)
    expect(page.locator("h1")).to_have_text("No regression")
    assert re.match(r"\s*by 2025.*\+5\.\d%", changes(page, "relu")[0], re.DOTALL)


@pytest.mark.parametrize("ending", ["accepted", "nearly undone"])
def test_a_kernels_regression_stands_only_while_diff_fails(history, show, ending):
    add_nights(history, 3 * [100_000] + 3 * [130_000] + 3 * [130_000 if ending == "accepted" else 104_000])
    if ending == "accepted":
        tpagent("accept", history, "--newest", "--reason", "meant")
    page = show(history)
    expect(page.locator("h1")).to_have_text("No regression")
    assert ending.split()[-1] in changes(page, "matmul")[0]


def test_an_old_regression_is_folded_away(history, show):
    for night, duration in [(0, 100_000), (1, 100_000), (2, 130_000), (3, 130_000), (50, 130_000)]:
        add_night(history, night, [Kernel("matmul", duration)])
    page = show(history)
    expect(page.locator("h1")).to_have_text("No regression in the last 30 days")
    page.get_by_text("1 from more than 30 days ago").click()
    expect(page.locator(".finding")).to_contain_text("matmul")


def test_more_launches_are_told_from_slower_ones_and_from_more_work(history, show):
    for night, (launches, work) in enumerate([(20, 1), (40, 2), (20, 1), (30, 1)]):
        add_night(history, night, [Kernel("matmul", 100_000, launches)], labels={"work": str(work)})
    finding = show(history, *BY_KERNELS).locator(".finding")
    expect(finding).to_contain_text("20 → 30 launches")
    expect(finding).to_contain_text(commit_of(3)[:10])
    expect(finding).not_to_contain_text("per launch")


def test_a_new_kernel_names_the_one_that_its_line_lost(history, show):
    for night, name in enumerate(["flash", "flash", "naive", "naive"]):
        add_night(
            history,
            night,
            [Kernel(name, 100_000 if name == "flash" else 300_000, source="attend(x)"), SOFTMAX],
        )
    page = show(history, *BY_KERNELS)
    expect(page.locator(".finding")).to_contain_text(re.compile("new.*naive.*no longer launches flash"))
    assert "Its line now launches naive" in changes(page, "flash")[0]
    expect(page.locator(".lead")).to_contain_text("last on 2025-03-02")


def test_a_new_kernel_that_slows_the_workload_is_named(history, show):
    add_night(history, 0, [SOFTMAX])
    add_night(history, 1, [SOFTMAX, Kernel("transpose", 20_000)])
    expect(show(history, *BY_KERNELS).locator(".finding")).to_contain_text(
        re.compile("transpose.*It did not run before.*model.py:10")
    )


def test_gains_and_small_kernels_are_listed_below_the_regressions(history, show):
    add_night(history, 0, [Kernel("matmul", 900_000), Kernel("relu", 5000), SOFTMAX])
    add_night(history, 1, [Kernel("matmul", 800_000), Kernel("relu", 8000, num_warps=1), SOFTMAX])
    page = show(history, *BY_KERNELS)
    expect(page.locator("h1")).to_have_text("No regression")
    expect(page.locator("#changes tbody tr")).to_have_text(
        [re.compile("matmul.*−11"), re.compile("relu.*num_warps 4 → 1")]
    )


def test_inductors_renumbering_is_followed(history, show):
    for night, (number, duration) in enumerate([(3, 100_000), (4, 100_000), (5, 150_000)]):
        add_night(history, night, [Kernel(f"triton_poi_fused_add_{number}", duration, source="compiled(x)")])
    page = show(history, *BY_KERNELS)
    expect(page.locator(".finding")).to_contain_text(re.compile("triton_poi_fused_add_5.*per launch"))
    changes(page, "triton_poi_fused_add_5")
    expect(page.locator(".lead")).to_have_text("In 3 runs of train.")


def test_many_small_slowdowns_show_as_one_of_the_workload(history, show):
    for night, factor in enumerate([1, 1, 1, 1.08]):
        add_night(history, night, [Kernel(f"layer{i}", 10_000 * factor, 5, line=i + 1) for i in range(200)])
    expect(show(history).locator(".finding").first).to_contain_text("All kernels in train")


def test_runs_on_another_gpu_model_are_not_compared(history, show):
    for night, gpu in enumerate(["H200", "H200", "H100"]):
        add_night(history, night, [Kernel("matmul", 100_000 if gpu == "H200" else 140_000)], gpu=gpu)
    page = show(history)
    expect(page.locator("h1")).to_have_text("No regression")
    expect(page.locator("#alerts")).to_contain_text("the GPU model differs: H200, then H100")
    add_night(history, 3, [Kernel("matmul", 120_000)], gpu="H200")
    expect(show(history).locator(".finding")).to_contain_text("100 µs → 120 µs")


def test_failed_workloads_show_as_failed_and_stay_out_of_the_baseline(history, show):
    for night, status in enumerate([0, 0, 1, 0]):
        add_night(history, night, [Kernel("matmul", 10_000 if status else 100_000)], exit_status=status)
    add_night(history, 3, [SOFTMAX], workload="serve", exit_status=2)
    tpagent(
        "summarize", "-o", history / "none.tps", "--failed", "no such program", "--labels", "workload=lost"
    )
    page = show(history)
    expect(page.locator("h1")).to_have_text("No regression, 2 failed workloads")
    expect(page.locator("#alerts")).to_contain_text(re.compile("serve failed: .*status 2"))
    expect(page.locator("#alerts")).to_contain_text("lost failed: no such program")
    assert changes(page, "matmul") == []
    expect(page.locator("#trend .failed")).to_have_count(1)


def test_missing_nights_leave_a_gap_and_a_stopped_workload_is_named(history, show):
    for night in (0, 1, 2, 6, 7):
        add_night(history, night, [SOFTMAX])
    add_night(history, 2, [SOFTMAX], workload="serve")
    page = show(history)
    expect(page.locator("#alerts")).to_have_text("serve no recent run: its last run was on 2025-03-03")
    changes(page, "softmax")
    expect(page.locator("#trend .point")).to_have_count(5)
    x = [float(point.get_attribute("cx")) for point in page.locator("#trend .point").all()]
    assert x[3] - x[2] == pytest.approx(4 * (x[1] - x[0]))
    assert page.locator("#trend .line").get_attribute("d").count("M") == 2


def test_a_branch_is_a_workload_of_its_own_that_begins_with_the_trunks_baseline(history, show):
    for night, branch in enumerate(["main", "main", "slow"]):
        add_night(
            history,
            night,
            [Kernel("matmul", 200_000 if branch == "slow" else 100_000)],
            labels={"branch": branch},
        )
    page = show(history)
    expect(page.locator(".finding h2")).to_contain_text("in train (slow)")
    expect(page.locator(".lead")).to_contain_text("2 workloads, 3 runs")
    expect(page.locator("#workloads a.row")).to_have_text(["train (main)", "train (slow)"])
    page.evaluate("location.hash = '#/runs?w=train (slow)'")
    expect(page.locator("#runs td[data-title=State]")).to_contain_text(
        ["regression", *["baseline from main"] * 2]
    )
