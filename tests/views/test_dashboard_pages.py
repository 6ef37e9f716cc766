"""The dashboard's views, search, sorting, links, keyboard and themes."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import painted
from support.nights import Kernel, add_night, commit_of


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights") / "history"
    for night in range(6):
        kernels = [
            Kernel("matmul", 150_000, num_warps=8) if night >= 3 else Kernel("matmul", 100_000),
            Kernel("softmax", 15_000, launches=40, line=20, file="/app/attention.py"),
            Kernel("softmax", 30_000, launches=10, line=25, rows=4096, file="/app/attention.py"),
            Kernel("add", 5000, line=30),
        ]
        add_night(folder, night, kernels)
    kernels = [Kernel("decode", 40_000), Kernel("ncclDevKernel_AllReduce", 20_000, line=50)]
    add_night(folder, 5, kernels, workload="serve", slowdowns=[1, 1, 1.4, 1], world_size=4)
    add_night(folder, 5, [Kernel(f"layer{i}", 1000 + i, 1) for i in range(70)], workload="wide")
    return folder


@pytest.fixture
def page(nights, show):
    return show(nights, "--judge", "kernels")


def go(page, address):
    page.evaluate("(address) => location.assign(address)", address)
    painted(page)


def rows(page, section):
    return [row.locator("td, th").all_inner_texts() for row in page.locator(f"#{section} tbody tr").all()]


def test_a_line_with_two_texts_is_one_row(history, show):
    add_night(
        history, 0, [Kernel("add", 5000, source="y = add(x)"), Kernel("add", 5000, source="z = add(y)")]
    )
    page = show(history)
    go(page, "#/kernel?w=train&k=add")
    ((line, _, launches, _),) = rows(page, "lines")
    assert "model.py:10" in line and launches == "40"


def test_a_kernel_has_its_distribution_shapes_lines_and_compile_facts(page):
    go(page, "#/kernel?w=train&k=softmax")
    expect(page.locator(".tiles dd").nth(1)).to_have_text("50")
    for section, first, second in [
        ("lines", "attention.py:20", "attention.py:25"),
        ("shapes", "[1024,512]", "[4096,512]"),
    ]:
        table = rows(page, section)
        assert first in table[0][0] and second in table[1][0]
        assert [(row[1].strip()[:2], row[2]) for row in table] == [("66", "40"), ("33", "10")]
    counts = []
    for bar in page.locator("#distribution .bin").all():
        bar.hover()
        low, high, count = re.search(
            r"([\d.]+)\sµs to ([\d.]+)\sµs.*: (\d+) of 50", page.locator("#tooltip").text_content()
        ).groups()
        counts.append((round((float(low) + float(high)) / 2 / 15), int(count)))
    assert [sum(count for mode, count in counts if mode == wanted) for wanted in (1, 2)] == [40, 10]

    go(page, "#/kernel?w=train&k=matmul")
    assert rows(page, "facts")[0] == ["num_warps", "4", "8"]
    expect(page.locator("#facts thead")).to_contain_text(f"from 2025-03-04 {commit_of(3)[:10]}")
    expect(page.locator("#distribution .legend")).to_contain_text(
        f"{commit_of(2)[:10]}, before the last change"
    )
    expect(page.locator("#trend .mark")).to_contain_text("num_warps")


def test_shapes_beyond_the_largest_are_summed(history, show):
    add_night(history, 0, [Kernel("gather", 1000 * size, launches=2, rows=size) for size in range(1, 16)])
    page = show(history)
    go(page, "#/kernel?w=train&k=gather")
    table = rows(page, "shapes")
    assert [row[2] for row in table if row[0] == "3 others"] == ["6"]
    assert sum(int(row[2]) for row in table) == 30


def test_the_flame_graph_sizes_zooms_and_highlights(page):
    go(page, "#/flame?w=train")
    frame = page.locator(".flame .frame")

    def share(name):
        return frame.filter(has_text=name).first.bounding_box()["width"] / frame.first.bounding_box()["width"]

    assert share("matmul") == pytest.approx(0.75, abs=0.01)
    expect(frame.filter(has_text="_call_impl")).to_have_count(0)
    page.get_by_label("Highlight frames").fill("attention")
    expect(page.locator("#flame [role=status]")).to_have_text(re.compile(r"22\.\d% of GPU time matches"))
    page.get_by_label("All frames").check()
    expect(frame.filter(has_text="_call_impl (module.py:1700)")).to_have_count(1)
    frame.filter(has_text="attention.py:20").click()
    page.reload()
    assert share("softmax") == pytest.approx(1)
    frame.filter(has_text="softmax").click()
    expect(page.locator("h1")).to_have_text("softmax")


def test_the_smallest_frames_are_gathered_and_open_when_zoomed(page):
    go(page, "#/flame?w=wide")
    expect(page.locator(".flame .kernel")).to_have_count(40)
    page.get_by_role("button", name="30 smaller").click()
    expect(page.locator(".flame .kernel")).to_have_count(30)


def test_the_rank_view_names_the_straggler_and_keeps_communication_apart(page):
    go(page, "#/ranks?w=serve")
    expect(page.locator(".alert")).to_have_text(
        re.compile(r"^Straggler: rank 2 on node2 computes (40|39)\.\d% longer than the median$")
    )
    first = rows(page, "ranks")[0]
    assert first[1] == "node0\nNVIDIA H100"
    assert [int(first[column].removesuffix("\u00a0µs")) for column in (3, 5)] == pytest.approx(
        [800, 400], abs=3
    )


def test_search_finds_kernels_lines_and_commits(page):
    search, results = page.get_by_role("combobox"), page.get_by_role("option")
    search.fill("ATTENTION.py:25")
    expect(results).to_have_text(["softmaxtrain"])
    results.click()
    expect(page.locator("h1")).to_have_text("softmax")
    search.fill(commit_of(2)[:7])
    search.press("Enter")
    expect(page.locator("#runs tbody tr")).to_have_text([re.compile("2025-03-03")])
    search.fill("absent")
    expect(page.locator("#results")).to_have_text("Nothing matches “absent”.")


def test_sorting_and_filtering_survive_a_reload(page):
    go(page, "#/workload?w=train")
    names = page.locator("#kernels a.row")
    expect(names).to_have_text(["matmul", "softmax", "add"])
    page.locator("#kernels").get_by_role("button", name="Launches").click()
    expect(names.first).to_have_text("softmax")
    page.locator("#kernels").get_by_role("button", name="Kernel").click()
    expect(names).to_have_text(["add", "matmul", "softmax"])
    page.locator("#kernels").get_by_role("button", name="Kernel").click()
    page.get_by_label("Filter kernels").fill("model.py")
    page.reload()
    expect(names).to_have_text(["matmul", "add"])
    expect(page.locator("#kernels [aria-sort=descending]")).to_have_text("Kernel")
    page.get_by_label("Filter kernels").fill("absent")
    expect(page.locator("#kernels")).to_contain_text("Nothing matches “absent”.")


def test_a_long_table_shows_the_rest_on_request(page):
    go(page, "#/workload?w=wide")
    expect(page.locator("#kernels a.row")).to_have_count(50)
    page.get_by_role("button", name="Show all 70 rows").click()
    expect(page.locator("#kernels a.row")).to_have_count(70)


@pytest.mark.parametrize("address", ["#/kernel?w=train&k=absent", "#/flame?w=absent", "#/absent"])
def test_a_link_to_something_absent_says_so(page, address):
    go(page, address)
    expect(page.locator("main")).to_contain_text("named “absent”")
    page.go_back()
    expect(page.locator("h1")).to_have_text("1 regression")


def test_the_keyboard_reaches_every_view(page):
    keys, heading = page.keyboard, page.locator("h1")
    for key in ("j", "j", "k", "Enter"):
        keys.press(key)
    expect(heading).to_have_text("matmul")
    page.locator("#trend .chart").focus()
    keys.press("Home")
    keys.press("ArrowRight")
    expect(page.locator("#tooltip")).to_contain_text(f"2025-03-02 02:00 UTC · {commit_of(1)[:10]}")
    keys.press("u")
    expect(heading).to_have_text("train")
    for key, tab in zip("2341", ["Flame graph", "Ranks", "Runs", "Trend"], strict=True):
        keys.press(key)
        expect(page.locator(".tabs [aria-current]")).to_have_text(tab)
    keys.press("/")
    keys.type("layer1")
    keys.press("ArrowDown")
    second = page.get_by_role("option").nth(1).locator("span").first.text_content()
    keys.press("Enter")
    expect(heading).to_have_text(second)
    keys.press("o")
    expect(heading).to_have_text("1 regression")
    keys.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()


def test_the_theme_follows_the_system_until_it_is_chosen(page):
    body, dark, light = page.locator("body"), "rgb(15, 19, 25)", "rgb(245, 246, 248)"
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.keyboard.press("t")
    page.reload()
    expect(body).to_have_css("background-color", light)


def test_no_view_is_wider_than_a_phone(page):
    page.set_viewport_size({"width": 400, "height": 800})
    for address in (
        "#/",
        "#/workload?w=train",
        "#/kernel?w=train&k=matmul",
        "#/flame?w=train",
        "#/ranks?w=serve",
    ):
        go(page, address)
        assert page.evaluate("document.documentElement.scrollWidth") == 400, address
