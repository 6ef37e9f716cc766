"""The dashboard of a history that has steps."""

import json
import random
import re

import pytest
from playwright.sync_api import expect

from support.browser import painted
from support.command import tpagent
from support.nights import Night, add_steps
from support.training import train_nights

PHONE = {"width": 390, "height": 800}


def open_tab(page, view):
    page.evaluate(f"location.hash = '#/{view}?w=train'")
    painted(page)


def test_one_commit_is_one_regression_with_the_cause_that_diff_gives(history, show):
    slow = {"math_attention": True}
    train_nights(history, {}, {}, slow, slow)
    page = show(history)
    expect(page.locator("h1")).to_have_text("1 regression")
    finding = page.locator(".finding")
    for text in (
        "The step in train",
        "Compute +32",
        "layers.*.attention (Attention)",
        "another back end",
        "c2 on",
    ):
        expect(finding).to_contain_text(text)
    finding.get_by_text("3 kernels changed in that run").click()
    expect(finding.locator("tbody tr")).to_have_count(3)
    finding.get_by_role("link", name="softmax").click()
    expect(page.locator("#trend .point")).to_have_count(4)


def test_idle_time_is_a_regression_in_the_ledger_and_in_the_list_of_runs(history, show):
    train_nights(history, {}, {}, {"garbage_ms": 246}, {}, {"input_ms": 21})
    page = show(history)
    expect(page.locator(".finding")).to_contain_text(re.compile("c4 on.*host code in tokenize"))
    open_tab(page, "workload")
    expect(page.locator("#trend .mark")).to_have_count(1)
    idle, compute = (
        [float(bar.get_attribute("height")) for bar in page.locator(f"#ledger .layer.{entry}").all()]
        for entry in ("idle", "compute")
    )
    assert [40 * a / b for a, b in zip(idle, compute, strict=True)] == pytest.approx(
        [1, 1, 247, 1, 21], rel=0.05
    )
    expect(page.locator("#costs tbody tr").first).to_contain_text("tokenize (train.py:16)")
    open_tab(page, "runs")
    states = ["regression step +48", "ok", "regression step +600", "ok", "no baseline"]
    expect(page.locator("#runs td[data-title=State]")).to_contain_text(states)


def test_a_night_that_is_only_less_bad_is_the_regression_that_stands(history, show):
    train_nights(history, {}, {}, {"garbage_ms": 200}, {"vocabulary": 32003})
    expect(show(history).locator(".finding")).to_contain_text(re.compile(r"\+29.*32000 -> 32003"))


def test_a_phone_cuts_off_no_column(history, show):
    train_nights(history, {}, {}, {"vocabulary": 32003, "input_ms": 21})
    page = show(history)
    page.set_viewport_size(PHONE)
    for view in ("", "workload", "runs", "ranks"):
        open_tab(page, view)
        edges = page.evaluate(
            "[...document.querySelectorAll('td, dd')].map((cell) => cell.getBoundingClientRect().right)"
        )
        assert 0 < max(edges) <= PHONE["width"], view


def change_points(history):
    """Each is its run, and F for a regression, + or - for another change, ~ if gradual and u if undone."""
    page = tpagent("dashboard", history, "-o", "-").stdout
    (workload,) = json.loads(re.search(r'type="application/json"[^>]*>(.*?)</script>', page)[1])["workloads"]
    return [
        f"{change['run']}{'F' if change['regression'] else '+-'[change['kind'] == 'faster']}"
        + "~" * change["gradual"]
        + "u" * change["undone"]
        for change in workload["changes"]
        if "findings" in change
    ]


@pytest.mark.parametrize(
    ("nights", "expected"),
    [
        pytest.param([60, 60, 135, 135, 60, 60, 30, 60, 60, 60], [], id="odd nights"),
        pytest.param([30, 60, 60, 60, 60], [], id="a fast first night"),
        pytest.param([135, 60, 60, 60], [], id="a slow first night"),
        pytest.param([Night(135, kernels=2), 60, 60, 60], ["1-"], id="a gain after one night"),
        pytest.param([60, 60, 80, 80, 80, 60, 60], ["2Fu", "5-"], id="undone"),
        pytest.param([60, 60, 80, 80, 80, 100, 100, 100, 80], ["2F", "5Fu", "8-"], id="half undone"),
        pytest.param([60, 60, 66, 66, 66, 62.4, 62.4], ["2Fu", "5-"], id="nearly undone"),
        pytest.param([60, 60, 60, 62.4, 62.4, 62.4], ["3+"], id="below the threshold"),
        pytest.param([60, 80, 100], ["1F", "2F"], id="every night another"),
        pytest.param([60 * 1.03**night for night in range(12)], ["2F~"], id="a steep drift"),
    ],
)
def test_a_change_point_is_a_change_that_lasts(history, nights, expected):
    add_steps(history, *nights)
    assert change_points(history) == expected


def test_a_change_is_found_in_noise_and_noise_is_no_change(history):
    chance = random.Random(3)
    add_steps(history, *((60 if night < 30 else 75) * chance.gauss(1, 0.03) for night in range(45)))
    assert change_points(history) == ["30F"]


def test_an_accepted_regression_leaves_the_first_screen_and_keeps_its_reason(history, show):
    add_steps(history, 60, 60, 80, 80, 80)
    finding = show(history).locator(".finding")
    expect(finding).to_contain_text(re.compile(r"95%: \+3.*c2 on 2025-03-03; the last good run was c1"))
    tpagent("accept", history, "c3", "--reason", "<b>a larger model")
    page = show(history)
    expect(page.locator("h1")).to_have_text("No regression")
    expect(page.locator("#changes")).to_contain_text(re.compile("c2after c1.*Accepted: <b>a larger model"))
    expect(page.locator("#trend .mark")).to_have_count(2)
    open_tab(page, "runs")
    states = ["ok", re.compile("accepted.*<b>a larger model"), "regression", "ok", "no baseline"]
    expect(page.locator("#runs td[data-title=State]")).to_contain_text(states)


def test_an_inconclusive_newest_run_is_no_pass(history, show):
    add_steps(history, 60, 60, *[Night(64, steps=12, spread=0.3, labels={"commit": "slow"})] * 2)
    page = show(history)
    expect(page.locator("h1")).to_have_text("No regression, 1 inconclusive")
    expect(page.locator("#alerts")).to_have_text(
        re.compile(r"inconclusive: step \+.*\(95%: −.* to \+.*, 2 tries\)")
    )
    open_tab(page, "runs")
    expect(page.locator("#runs td[data-title=State]").first).to_contain_text("inconclusive")
