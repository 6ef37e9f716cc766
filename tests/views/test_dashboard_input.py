"""The dashboard of odd, hostile and damaged histories."""

import re

from playwright.sync_api import expect

from support.browser import painted
from support.nights import Kernel, add_night
from support.views import HOSTILE_NAMES, as_valid_text, tpagent


def visit_every_view(page):
    """Follows every link, and returns the text of each view."""
    texts, waiting = {}, ["#/"]
    while waiting:
        address = waiting.pop()
        page.evaluate("(address) => location.assign(address)", address)
        painted(page)
        texts[address] = page.locator("main").text_content()
        assert not re.search(
            r"NaN|undefined|Infinity|null|\[object|Not in this history", page.locator("main").inner_html()
        )
        assert page.locator("main img, main script").count() == 0
        links = page.locator("main a").evaluate_all("(links) => links.map((a) => a.getAttribute('href'))")
        waiting += set(links) - set(texts) - set(waiting)
    return texts


def test_names_stay_text(history, show):
    title = HOSTILE_NAMES[0]
    # A source line is shown only if it reads as Python.
    names = [*HOSTILE_NAMES, "a<img>b"]
    for night in range(2):
        kernels = [Kernel(name, 10_000 * (night + 1), file=f"/app/model{name}.py") for name in names]
        labels = {"commit": HOSTILE_NAMES[1], "branch": HOSTILE_NAMES[3]}
        add_night(history, night, kernels, workload=title, labels=labels, gpu=HOSTILE_NAMES[1])
    (history / f"{HOSTILE_NAMES[1]}.tps").write_text("foreign")
    page = show(history)
    texts = visit_every_view(page)
    assert f"{title} ({HOSTILE_NAMES[3]})" in texts["#/"]
    assert f"{HOSTILE_NAMES[1]}.tps" in texts["#/"]
    pages = [text for address, text in texts.items() if address.startswith("#/kernel")]
    assert len(pages) == len(names)
    for name in map(as_valid_text, HOSTILE_NAMES):
        assert any(name in text.partition("In 2 runs")[0] for text in pages), name
    assert any("y = a<img>b(x)" in text for text in pages)
    assert page.evaluate("window.injected") is None


def test_a_single_night(history, show):
    add_night(history, 0, [Kernel("matmul", 100_000, launches=1)])
    texts = visit_every_view(show(history))
    assert texts["#/"].startswith("Nothing to compare yet1 workload, 1 run")
    assert "100\u00a0µs" in texts["#/kernel?w=train&k=matmul"]


def test_a_run_without_kernels(history, show):
    add_night(history, 0, [])
    texts = visit_every_view(show(history))
    assert "has a timed kernel" in texts["#/workload?w=train"]
    assert "No kernel run was timed" in texts["#/flame?w=train"]

    for night in (1, 2):
        add_night(history, night, [Kernel("matmul", 100_000)])
    add_night(history, 3, [])
    texts = visit_every_view(show(history))
    assert re.match("No regression.*train not comparable: .*no .*kernel", texts["#/"])


def test_a_history_of_failures_only(history, show):
    tpagent("summarize", "-o", history / "a.tps", "--failed", "out of memory", "--labels", "workload=train")
    assert all("out of memory" in text for text in visit_every_view(show(history)).values())


def test_damaged_and_foreign_files_are_skipped_by_name(history, show, tmp_path):
    paths = [add_night(history, night, [Kernel("matmul", 100_000)]) for night in range(4)]
    paths[0].write_bytes(paths[0].read_bytes()[:-20])
    flipped = bytearray(paths[1].read_bytes())
    flipped[-30] ^= 1
    paths[1].write_bytes(flipped)
    (history / "empty.tps").touch()
    (history / "notes.tps").write_text("These are not the figures of a run.")
    skipped = sorted([paths[0].name, paths[1].name, "empty.tps", "notes.tps"])

    lines = tpagent("dashboard", history, "-o", tmp_path / "page.html").stderr.splitlines()
    assert sorted(re.search(r"[^/]+\.tps", line)[0] for line in lines) == skipped
    page = show(f"{history}/")
    expect(page.locator(".lead")).to_contain_text(re.compile("2 runs.*4 files skipped"))
    assert sorted(page.locator("#skipped code").all_text_contents()) == skipped
    assert str(tmp_path) not in page.content()


def test_a_folder_without_summaries_is_an_error_and_keeps_the_earlier_page(history, tmp_path):
    output = tmp_path / "page.html"
    output.write_text("earlier")
    assert "No such file" in tpagent("dashboard", history, "-o", output, status=1).stderr
    history.mkdir()
    (line,) = tpagent("dashboard", history, "-o", output, status=1).stderr.splitlines()
    assert "holds no readable summary" in line
    assert output.read_text() == "earlier"
    assert "output" in tpagent("dashboard", history, status=2).stderr
