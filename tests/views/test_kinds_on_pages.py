"""Kinds of step, their load and time without work, in `view` and in the dashboard."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.analysis import diff, report, summarize
from support.browser import painted
from support.machine import US
from support.nights import DAY_NS, FIRST_NIGHT_NS
from support.serving import BASE_NS, HOST_NS, REQUEST_NS, TOKEN_NS, serve, train_and_evaluate
from support.stepping import stepping_job
from support.views import HOSTILE_NAMES


def tooltip_of(page, shape):
    shape.dispatch_event("mousemove")
    return page.locator("#tooltip").inner_text().replace("\xa0", " ")


def tone_of(page, section, kind):
    return page.locator(f"{section} .swatch", has_text=kind).first.get_attribute("class").split()[-1]


@pytest.mark.parametrize("stored", [False, True], ids=["trace", "summary"])
def test_time_against_size_lies_on_the_fitted_line(show, trace, tmp_path, stored):
    server = serve(trace.folder)
    page = show(summarize(tmp_path / "run.tps", trace.folder) if stored else trace.folder, command="view")
    expect(page.locator("#load-tokens .fit")).to_have_count(3)
    steps = 0
    for dot in page.locator(f"#load-tokens .dot.{tone_of(page, '#load-tokens', 'decode')}").all():
        text = tooltip_of(page, dot)
        found = re.search(
            r"^(\S+) ms\s+decode: (\d+) steps? of (\S+) requests?.*gives (\S+) ms", text, re.DOTALL
        )
        median, count, requests, fitted = map(float, found.groups())
        cost = (BASE_NS + HOST_NS + requests * (REQUEST_NS + TOKEN_NS)) / 1e6
        assert [median, fitted] == pytest.approx([cost, cost], rel=0.05)
        steps += count
    assert steps == len(server.of("decode"))
    # Larger is to the right, and slower is above.
    line = page.locator(f"#load-tokens .fit.{tone_of(page, '#load-tokens', 'decode')}").get_attribute("d")
    across, down = zip(*(map(float, point.split(",")) for point in line[1:].split("L")), strict=True)
    assert (list(across), list(down)) == (sorted(set(across)), sorted(set(down), reverse=True))


def test_the_bars_have_their_kinds_and_the_waits_between_them(show, trace):
    server = serve(trace.folder)
    page = show(trace.folder, command="view")
    for kind in ("prefill", "decode", "mixed"):
        expect(page.locator(f"#steps .bin.{tone_of(page, '#kinds', kind)}")).to_have_count(
            len(server.of(kind))
        )
    expect(page.locator("#slowest td[data-title=Kind]").first).to_have_text("mixed")
    waits = [tooltip_of(page, wait).split() for wait in page.locator("#steps rect.no-work").all()]
    assert [float(words[0]) * 1e6 for words in waits] == server.pauses[:-1]
    assert waits[0][2:] == "without work before step 15".split()
    page.get_by_role("link", name="See a typical step").click()
    expect(page.locator("#timeline header")).to_contain_text(re.compile(r"decode, \d+ requests, \d+ tokens"))


@pytest.mark.parametrize("name", ["evaluate", *HOSTILE_NAMES[:2], "__proto__"])
def test_each_kind_has_its_ledger(show, trace, name):
    train_and_evaluate(trace.folder, name)
    page = show(trace.folder, command="view")
    cells = [row.locator("td").all_inner_texts()[:6] for row in page.locator("#kinds tbody tr").all()]
    assert [[cell.replace("\xa0", " ") for cell in row] for row in cells] == [
        ["train", "30", "16", "10.3 ms", "10 ms", "300 µs"],
        [f"{name} beside the main loop", "12", "64", "4.3 ms", "4 ms", "300 µs"],
    ]
    # Each has one size.
    expect(page.locator("[id^=load-]")).to_have_count(0)
    page.get_by_role("link", name="See a typical step").click()
    expect(page.locator("#timeline header")).to_contain_text("train, 16 samples")
    assert page.evaluate("window.injected") is None


def test_a_plain_loop_has_none_of_it(show, trace, history):
    history.mkdir()
    summarize(history / "1.tps", stepping_job(trace.folder))
    expect(show(trace.folder, command="view").locator("#kinds, [id^=load-], .no-work")).to_have_count(0)
    page = show(history)
    page.locator("#workloads a.row").click()
    expect(page.locator("#trend")).to_be_visible()
    expect(page.locator("#kinds")).to_have_count(0)


def night(history, number, program, **options):
    folder = history.with_name(f"night{number}")
    labels = {"workload": "serve", "commit": f"c{number}"}
    program(folder, wall_ns=FIRST_NIGHT_NS + number * DAY_NS, labels=labels, **options)
    history.mkdir(exist_ok=True)
    return summarize(history / f"{number}.tps", folder)


def values_of(page, chart):
    texts = []
    for key in ("Home", "End"):
        chart.press(key)
        texts.append(page.locator("#tooltip strong").inner_text())
    return [float(re.match(r"[\d.]+", text)[0]) for text in texts]


def test_the_dashboard_shows_that_the_traffic_changed(show, history):
    nights = [night(history, number, serve, requests=size) for number, size in enumerate((16, 16, 16, 128))]
    first, last = (report(summary)["steps"] for summary in nights[::3])
    decode = [kind for steps in (first, last) for kind in steps["kinds"] if kind["name"] == "decode"]
    page = show(history)
    charts = page.locator("#kinds .kind", has_text="decode")
    expect(charts.locator(".small-charts h3")).to_have_text(["Step time", "Requests a step"])
    assert values_of(page, charts.get_by_label("Step time")) == pytest.approx(
        [kind["mean_ns"] / 1e6 for kind in decode], rel=1e-3
    )
    assert values_of(page, charts.get_by_label("Requests a step")) == pytest.approx(
        [kind["requests"] for kind in decode], rel=1e-3
    )
    assert 50 < values_of(page, page.get_by_label("Time without work"))[0] < 90
    expect(page.get_by_label("Share of the steps").locator(".layer")).to_have_count(12)
    expect(page.locator("h1")).to_have_text("No regression")
    expect(page.locator("main")).to_contain_text(re.compile(r"The load differs: 1\d.* → \d\d.* requests"))
    page.evaluate("location.hash = '#/runs?w=serve'")
    painted(page)
    newest, *_, oldest = map(float, page.locator("#runs td[data-title=Requests]").all_inner_texts())
    assert newest > 6 * oldest > 0


def test_the_dashboard_has_a_gap_where_a_night_lacks_a_kind(show, history):
    for number, name in enumerate(("evaluate", HOSTILE_NAMES[1], "evaluate")):
        night(history, number, train_and_evaluate, other_kind=name)
    page = show(history)
    expect(page.locator("#kinds .kind > h3")).to_have_text(["train", "evaluate", HOSTILE_NAMES[1]])
    points = [
        kind.get_by_label("Step time").locator(".point").count() for kind in page.locator(".kind").all()
    ]
    assert points == [3, 2, 1]
    expect(page.locator("main")).not_to_contain_text("The load differs")


def test_the_load_is_set_against_the_run_that_the_step_is(show, history):
    for number, (size, slower_ns) in enumerate([(32, 30 * US), (48, 0), (24, 60 * US), (56, 1000 * US)]):
        night(history, number, serve, requests=size, slower_ns=slower_ns)
    before, after = re.search(
        r"differs: (\S+) → (\S+) requests", show(history).inner_text(".finding")
    ).groups()
    typical_path = diff(history, history / "3.tps", 3)["step"]["before"]["path"]
    assert not typical_path.endswith("2.tps"), "the night before must not be the typical one"
    typical, newest = (report(path)["steps"] for path in (typical_path, history / "3.tps"))
    means = [
        sum(kind["count"] * kind["requests"] for kind in steps["kinds"]) / steps["count"]
        for steps in (typical, newest)
    ]
    assert [float(before), float(after)] == pytest.approx(means, rel=0.01)


def test_a_kernel_has_a_page_for_the_main_loop_and_one_for_beside_it(show, history):
    for number in range(2):
        night(history, number, train_and_evaluate)
    page = show(history)
    (workload,) = json.loads(page.locator("script[type='application/json']").text_content())["workloads"]
    counts = {kernel["short"]: kernel["count"] for kernel in workload["kernels"]}
    assert (counts["attend"], counts["attend (beside)"]) == ([1, 1], [12 / 30] * 2)
    page.evaluate("address => location.hash = address", f"#/kernel?w={workload['name']}&k=attend (beside)")
    expect(page.locator("p.lead")).to_contain_text("outside the main loop's steps")
