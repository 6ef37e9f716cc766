"""The dashboard of a history that has steps."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import painted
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
    expect(page.locator("#changes")).to_contain_text(re.compile("undone.*garbage collection"))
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
