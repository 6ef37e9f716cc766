"""diff on the same work, run in another way: overlapped or not, in graphs or not, compiled or not."""

import pytest

from support.analysis import diff
from support.command import tpagent
from support.machine import MS, US, Machine, at
from support.traces import Trace


def pair(tmp_path, step):
    for name, slow in (("base", False), ("new", True)):
        with Trace(tmp_path / name).process(host_collector=True) as process:
            machine = Machine(process)
            machine.capture(1, [10 * US] * 80, at("capture", 10))
            for _ in range(30):
                step(machine, slow)
                machine.synchronize(at("step", 50))
                process.step_mark("optimizer", process.now_ns - US, US)
            machine.finish()
    return tmp_path / "base", tmp_path / "new"


def titles(base, new, status=3):
    return [finding["title"] for finding in diff(base, new, status)["findings"]]


def side_work(machine, kind, ns, stream):
    if kind == "Copies":
        machine.copy("host_to_device", 1 << 26, ns, at("side", 21), "pinned", stream=stream)
    else:
        name = "ncclDevKernel_AllReduce" if kind == "Communication" else "expert"
        machine.launch(name, ns, at("side", 21), stream=stream)


@pytest.mark.parametrize("kind", ["Kernels", "Copies", "Communication"])
def test_work_that_no_longer_overlaps_is_the_one_cause(tmp_path, kind):
    def step(machine, slow):
        machine.launch("dense", 10 * MS, at("main", 20))
        side_work(machine, kind, 8 * MS, stream=int(not slow))

    base, new = pair(tmp_path, step)
    (finding,) = diff(base, new, 3)["findings"]
    assert finding["title"].startswith(kind) and finding["title"].endswith("8.00 ms -> 0 hidden in a step")
    assert finding["line"]["function"] == "side"
    assert finding["after_ns"] - finding["before_ns"] == pytest.approx(8 * MS, rel=0.01)
    assert "now overlap" in titles(new, base, 0)[0]


@pytest.mark.parametrize("kind", ["Kernels", "Copies", "Communication"])
def test_work_that_outgrows_what_hid_it_has_lost_no_overlap(tmp_path, kind):
    def step(machine, slow):
        machine.launch("dense", 10 * MS, at("main", 20))
        side_work(machine, kind, (20 if slow else 8) * MS, stream=1)

    found = titles(*pair(tmp_path, step))
    assert found and not any("overlap" in title for title in found)


def eagerly(machine, count, name="node"):
    for index in range(count):
        machine.launch(f"{name}{index % 80}", 10 * US, at("layers", 22))
        machine.host(40 * US)


def test_work_outside_graphs_is_said_first(tmp_path):
    base, new = pair(tmp_path, lambda m, slow: eagerly(m, 80) if slow else m.replay(1, at("layers", 23)))
    expected = (
        "The work ran outside CUDA graphs. Kernels launched one by one in a step: 0 -> 80; replays: 1 -> 0"
    )
    assert titles(base, new)[0] == expected
    assert titles(new, base, 0)[0].startswith("More of the work ran inside CUDA graphs")


def test_new_launches_beside_the_same_graph_have_not_left_it(tmp_path):
    def step(machine, slow):
        machine.replay(1, at("layers", 23))
        eagerly(machine, 2 + 80 * slow, "extra")

    assert "graphs" not in " ".join(titles(*pair(tmp_path, step)))


def test_kernels_show_that_code_is_no_longer_compiled(tmp_path):
    def step(machine, slow):
        for index in range(10):
            name = "elementwise_kernel" if slow else f"triton_poi_fused_add_{index}"
            machine.launch(name, (3 if slow else 1) * MS, at("layers", 22))

    expected = "Kernels from torch.compile in a step: 10 -> 0, as the code is no longer compiled"
    assert titles(*pair(tmp_path, step))[0] == expected


@pytest.mark.parametrize(("extra_ms", "is_spread"), [((3, 3, 3), True), ((7, 1, 1), False)])
def test_the_first_cause_has_most_of_the_change_or_the_answer_says_so(tmp_path, extra_ms, is_spread):
    def step(machine, slow):
        compute_ms, copy_ms, allocator_ms = (slow * ms for ms in extra_ms)
        machine.call("cuMemAlloc", (1 + allocator_ms) * MS, at("allocate", 19))
        machine.copy("host_to_device", 1 << 20, (1 + copy_ms) * MS, at("side", 21))
        machine.launch("dense", (10 + compute_ms) * MS, at("main", 20))

    assert ("The change is spread out" in tpagent("diff", *pair(tmp_path, step)).stdout) == is_spread


@pytest.mark.parametrize(("ms", "names_data"), [(30, True), (12, False)])
def test_raw_arguments_explain_no_slower_kernel(tmp_path, ms, names_data):
    for name, slow in (("base", False), ("new", True)):
        with Trace(tmp_path / name).process() as process:
            kernel = process.kernel("scatter", parameters=[4])
            for _ in range(30):
                process.launch(
                    kernel, (ms if slow else 10) * MS, stack=at("main", 20), args=bytes([1 + slow, 0, 0, 0])
                )
    result = diff(tmp_path / "base", tmp_path / "new", 3)
    details = " ".join(result["findings"][0]["details"])
    assert result["changes"][0]["causes"][0]["what"] == "argument #0" and "argument" not in details
    assert ("look at its data" in details) == names_data


def test_the_note_on_a_slower_kernel_in_a_step_that_passes_has_no_raw_argument(tmp_path):
    for name, slow in (("base", False), ("new", True)):
        with Trace(tmp_path / name).process() as process:
            kernel = process.kernel("scatter", parameters=[4])
            for _ in range(30):
                process.launch(kernel, (10 + slow) * MS, stack=at("main", 20), args=bytes([slow, 0, 0, 0]))
                process.launch(process.kernel("dense"), 10 * MS, stack=at("main", 21))
                process.launch(process.kernel("norm"), 10 * MS, stack=at("main", 22))
    text = tpagent("diff", tmp_path / "base", tmp_path / "new").stdout
    assert "--judge kernels would fail: scatter +10%\n" in text
