"""`tpagent view`, in a browser."""

import functools
import json
import re

import pytest
from playwright.sync_api import expect

from support import LLAMA, ROOT, SAMPLE
from support.analysis import summarize
from support.browser import painted
from support.command import tpagent
from support.jobs import write_job
from support.large_traces import write_large
from support.line_samples import KERNEL, LOAD, with_samples
from support.traces import Trace
from support.views import HOSTILE_NAMES

TABS = ["Overview", "Timeline", "Modules", "Flame graph", "Kernels"]


@pytest.fixture
def view(show):
    return functools.partial(show, command="view")


def open_tab(page, title):
    page.locator(".tabs").get_by_text(title).click()
    expect(page.locator(".tabs [aria-current]")).to_have_text(title)
    painted(page)


def visit_everything(page):
    """Returns the text of each tab and of each kernel's page."""
    texts = []
    for title in TABS:
        open_tab(page, title)
        texts.append(page.locator("main").text_content())
    for address in page.locator("#kernels a.row").evaluate_all("(links) => links.map((a) => a.hash)")[:10]:
        page.evaluate("(address) => location.assign(address)", address)
        painted(page)
        expect(page.locator("#ncu")).to_be_visible()
        texts.append(page.locator("main").text_content())
    return texts


def tooltips_along(page, row):
    box, texts = page.locator("canvas").bounding_box(), set()
    for part in range(12, 100, 4):
        page.mouse.move(
            box["x"] + box["width"] * part / 100, box["y"] + 32 + 20 * (row % (box["height"] // 20 - 1))
        )
        texts |= set(page.locator("#tooltip:visible").all_text_contents())
    return " ".join(texts)


def test_it_opens_on_the_reports_ledger_and_findings(view):
    page = view(LLAMA / "slow-input")
    report = tpagent("report", LLAMA / "slow-input").stdout
    expect(page.locator("#ledger h2")).to_have_text(report.splitlines()[0])
    expect(page.locator("#findings tbody tr").first).to_contain_text(
        re.compile(r"tokenize \(train.py:75\).*Idle")
    )
    steps = json.loads(tpagent("report", LLAMA / "slow-input", "--json").stdout)["steps"]
    expect(page.locator("#steps .bin:not(.earlier)")).to_have_count(steps["count"])


def test_the_timeline_has_the_host_modules_and_kernels_and_zooms(view):
    page = view(LLAMA / "slow-input")
    open_tab(page, "Timeline")
    assert "tokenize" in tooltips_along(page, 1)
    assert re.search(r"backward · layers\.\d\.mlp.* · aten::mm", tooltips_along(page, -1))
    status = page.locator("#timeline [role=status]")
    whole = float(status.text_content().split()[0])
    page.get_by_role("button", name="Zoom in").click()
    assert float(status.text_content().split()[0]) == pytest.approx(whole / 2, rel=0.02)
    zoomed = status.text_content()
    page.locator("canvas").press("ArrowRight")
    expect(status).not_to_have_text(zoomed)
    page.get_by_role("link", name="The slowest step").click()
    expect(page.locator("#timeline h2")).to_have_text("The slowest step")


def test_the_module_tree_folds_and_the_flame_graph_has_modules(view):
    page = view(LLAMA / "before")
    open_tab(page, "Modules")
    expect(page.locator("#modules tr", has_text="layers.*")).to_contain_text("4 × Layer")
    expect(page.locator("#modules tr", has_text="lm_head")).to_contain_text(
        re.compile(r"TFLOP/s, 8\d% of peak")
    )
    expect(page.locator("#modules").get_by_text("down_proj")).to_be_visible()
    page.get_by_role("button", name="layers.*.mlp", exact=True).click()
    expect(page.locator("#modules").get_by_text("down_proj")).to_have_count(0)
    open_tab(page, "Flame graph")
    expect(page.locator(".frame.context", has_text="lm_head")).to_have_count(2)
    expect(page.locator(".frame.native")).to_have_count(0)


def test_a_slow_line_leads_to_its_ttgir_and_ptx(view, tmp_path):
    page = view(with_samples(tmp_path / "trace", [(LOAD, "long_scoreboard", 500)]))
    page.get_by_role("link", name=KERNEL).click()
    expect(page.locator("#slow-lines tbody tr")).to_contain_text("100% waiting for a load from global memory")
    page.locator("#slow-lines .place").click()
    for pane, text in [("source", "tl.load"), ("ttgir", "tt.load"), ("ptx", "ld.global")]:
        expect(page.locator(f".{pane}-pane .linked", has_text=text)).to_contain_text("100%")
    page.locator(".ptx-pane").get_by_text("st.global").click()
    expect(page.locator(".source-pane .linked")).to_contain_text("tl.store")
    expect(page.locator("#trials tbody tr").first).to_contain_text(re.compile("256.*winner"))


def test_two_runs_show_a_kernels_changed_source(view, tmp_path):
    for name in ("mul", "div"):
        with Trace(tmp_path / name).process() as process:
            process.launch(process.triton_kernel("scale", source=f"def scale(x):\n    {name}(x)\n"))
    page = view(tmp_path / "mul", tmp_path / "div")
    page.get_by_role("link", name="scale").click()
    expect(page.locator("#base .removed")).to_contain_text("mul(x)")
    expect(page.locator("#base .added")).to_contain_text("div(x)")


def test_a_late_rank_leads_and_is_among_the_ranks_that_are_drawn(view, tmp_path):
    page = view(write_job(tmp_path / "job", 12, late={11: 40}))
    expect(page.locator("#alerts")).to_contain_text("rank 11 on node11 holds the others")
    assert "rank 11 on node11" in page.evaluate("RUN.processes.map((process) => process.label)")
    open_tab(page, "Timeline")
    expect(page.locator("#timeline")).to_contain_text("Left out: 4 ranks")
    open_tab(page, "Ranks")
    expect(page.locator("#ranks tr", has_text="straggler")).to_contain_text("node11")


@pytest.mark.parametrize("kind", ["summary", "old trace", "old summary", "failure", "no kernels"])
def test_a_lesser_input_gives_what_it_has_and_says_what_is_missing(view, tmp_path, kind):
    old, path = ROOT / "tests" / "compatibility" / "1666306", tmp_path / "run.tps"
    if kind == "summary":
        summarize(path, LLAMA / "before")
    elif kind == "failure":
        tpagent("summarize", "-o", path, "--failed", "no such program")
    elif kind == "no kernels":
        Trace(path := tmp_path / "trace").process().close()
    else:
        path = old / ("sample" if kind == "old trace" else "history/night01.tps")
    overview, *_ = visit_everything(view(path))
    expected = {
        "summary": "A step takes 48",
        "failure": "no such program",
        "old summary": "This is a summary",
    }
    assert expected.get(kind, "The host collector would add") in overview


def test_names_source_and_ir_stay_text(view, trace):
    with trace.process(command=HOSTILE_NAMES[0], host=HOSTILE_NAMES[1], host_collector=True) as process:
        for name in HOSTILE_NAMES:
            kernel = process.triton_kernel(name, source=name, parameters=[name], files={"k.ttgir": name})
            start = process.launch(kernel, stack=[(name, 1, name, name)], nvtx=[name], args=[name])
            process.span(name, start, 1000)
    page = view(trace.folder)
    texts = visit_everything(page)
    assert page.evaluate("window.injected") is None
    assert all(any(f"TTGIR1{name}" in text for text in texts) for name in HOSTILE_NAMES[:5])


@pytest.mark.parametrize("path", [LLAMA / "before", SAMPLE], ids=["llama", "sample"])
def test_nothing_is_wider_than_a_phone(view, path):
    page = view(path)
    page.set_viewport_size({"width": 390, "height": 800})
    boxes = "[...document.querySelectorAll('html, .scroll')]"
    overflow = f"Math.max(...{boxes}.map((box) => box.scrollWidth - box.clientWidth))"
    for title in TABS:
        open_tab(page, title)
        assert page.evaluate(overflow) == 0, title
    page.locator("#kernels a.row").nth(1).click()
    expect(page.locator("#ncu")).to_be_visible()
    assert page.evaluate(overflow) == 0


@pytest.mark.plain_build
def test_a_million_runs_make_a_small_page(view, tmp_path):
    write_large(tmp_path / "trace", 1_000_000)
    visit_everything(view(tmp_path / "trace"))
    assert (tmp_path / "dashboard.html").stat().st_size < 10e6
