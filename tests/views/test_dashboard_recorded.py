"""The dashboard of tests/data/history, which was recorded on a GPU with two changes planted."""

import pytest
from playwright.sync_api import expect

from support import HISTORY, ROOT
from support.browser import VIEWPORT


@pytest.mark.parametrize(
    ("kernel", "commit", "cause"),
    [
        ("swish", "night06", "shape of x bfloat16[4096,4096] → bfloat16[12288,4096]"),
        ("reciprocal", "night10", "num_warps 4 → 2"),
    ],
)
def test_the_first_screen_names_a_planted_change(show, kernel, commit, cause):
    source = (ROOT / "tests" / "workloads" / "nightly.py").read_text().splitlines()
    page = show(HISTORY)
    expect(page.locator("h1")).to_have_text("2 regressions")
    finding = page.locator(".finding", has=page.get_by_role("link", name=kernel))
    expect(finding.locator(".commit").first).to_have_text(commit)
    expect(finding.locator(".cause").first).to_have_text(cause)
    (line,) = (number for number, text in enumerate(source, 1) if text.strip().startswith(f"{kernel}["))
    expect(finding).to_contain_text(f"train.py:{line} in step {source[line - 1].strip()}")
    box = finding.bounding_box()
    assert box["y"] + box["height"] <= VIEWPORT["height"]
