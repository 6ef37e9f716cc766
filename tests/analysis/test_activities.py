"""What a well-known library was doing below the user's line, in plain words and with a remedy."""

import pytest

from support.analysis import diff, report, summarize
from support.command import tpagent
from support.machine import MS, TORCH, US, at, machine_run

LOADER = f"{TORCH}/utils/data/dataloader.py"
SEARCH = [("_ZN14cudnn_frontend16time_sorted_planEv", "/lib/libtorch_cuda.so", 64)]
BACKWARD = at("step", 31, (f"{TORCH}/autograd/graph.py", 800, "_engine_run_backward", ""))


def runs(tmp_path, extra, **header):
    def step(slow):
        def run(machine, number):
            machine.synchronize(at("step", 50))
            if slow:
                extra(machine, number)

        return run

    return [machine_run(tmp_path / str(slow), step(slow), True, **header) for slow in (False, True)]


@pytest.mark.parametrize(
    ("frames", "words", "remedy"),
    [
        (
            [(LOADER, 400, "_get_iterator", ""), (LOADER, 1100, "__init__", "")],
            "starting the data",
            "persistent",
        ),
        (
            [(LOADER, 1400, "_get_data", ""), (LOADER, 1300, "_try_get_data", "")],
            "waiting for the data",
            "more of",
        ),
        (
            [(f"{TORCH}/utils/data/_utils/fetch.py", 50, "fetch", ""), at("collate", 5)[1]],
            "without workers, in collate",
            "num_workers",
        ),
        ([(f"{TORCH}/serialization.py", 900, "save", "")], "saving, in ", "less often"),
        ([("/venv/lib/python3.12/site-packages/rare/work.py", 9, "grind", "")], "host code in ", None),
    ],
)
def test_a_known_activity_has_its_words_and_remedy_and_another_its_function(tmp_path, frames, words, remedy):
    base, new = runs(tmp_path, lambda machine, _: machine.host(20 * MS, at("step", 10, *frames)))
    for finding in (
        report(new)["findings"][0],
        diff(base, summarize(tmp_path / "new.tps", new), 3)["findings"][0],
    ):
        assert words in finding["title"]
        assert remedy in finding["remedy"] if remedy else finding["remedy"] is None
    text = tpagent("report", new).stdout
    assert (remedy or "> grind (work.py:9)") in text


def test_a_search_on_the_backward_thread_gets_the_time_that_python_waits_for_it(tmp_path):
    def search(machine, _):
        machine.host(40 * MS, BACKWARD, "outside_gil")
        machine.process.timed_call("cuCtxSynchronize", machine.now_ns, 5 * US, native=SEARCH, thread=2)
        machine.host(10 * US)
        machine.launch("trial", 10 * US, native=SEARCH, thread=2)

    lead = report(runs(tmp_path, search)[1])["findings"][0]
    assert (
        lead["title"].startswith("cuDNN searching for an algorithm") and "cudnn.benchmark" in lead["remedy"]
    )
    assert (lead["ns"], lead["saves_ns"]) == pytest.approx((40 * MS, 40 * MS), rel=0.03)


def test_a_recompilation_has_its_guard_as_text(tmp_path):
    def compile_again(machine, number):
        if not number:
            guard = {"name": "torch.compile.failed_guard", "value": "tensor '*x*' size mismatch at index 0"}
            machine.process.add("settings", {"time_ns": machine.now_ns} | guard)
        machine.host(30 * MS, at("step", 10, (f"{TORCH}/_dynamo/convert_frame.py", 500, "__call__", "")))

    base, new = runs(tmp_path, compile_again)
    assert (
        "as this guard fails: tensor '*x*' size mismatch at index 0." in report(new)["findings"][0]["remedy"]
    )
    assert "`tensor '*x*' size mismatch at index 0`" in tpagent("diff", base, new, "--markdown").stdout


def test_emptying_the_cache_is_named_below_a_callback(tmp_path):
    stack = at("step", 10, (f"{TORCH}/cuda/memory.py", 224, "empty_cache", ""))
    lead = report(runs(tmp_path, lambda machine, _: machine.call("cuMemFree", 9 * MS, stack))[1])["findings"][
        0
    ]
    assert "> empty_cache (memory.py:224)" in lead["title"] and "out of the loop" in lead["remedy"]
