"""What the reader and join make of valid traces."""

import random
import shutil
import struct

import pytest
from converting import STACK, Dump, only_line

from support.command import tpagent
from support.traces import START_NS, WALL_NS, Trace, tensor

SECOND = 10**9


def test_a_run_has_the_context_of_its_launch(trace):
    with trace.process() as process:
        add = process.triton_kernel("add", parameters=["x", "n"], hash="abc")
        native = [("main", "/app/a.out", 0x10), ("_Z6launchi", "/lib/libk.so", 0x20)]
        context = {"stack": STACK, "native": native, "nvtx": ["step", "layer"], "args": [tensor([4]), 7]}
        start_ns = process.launch(add, 1234, grid=[3, 2], registers=40, **context)
    dump = Dump(trace.folder)
    (run,) = dump.runs
    assert (run["start_ns"], run["duration_ns"], run["grid"], run["registers"]) == (
        start_ns,
        1234,
        [3, 2, 1],
        40,
    )
    launch = run["launch"]
    assert [(f["filename"], f["line"], f["name"], f["loc"]) for f in launch["python_stack"]] == STACK
    assert [(f["name"], f["loc"]) for f in launch["native_stack"]] == [
        ("main", "0x10"),
        ("launch(int)", "0x20"),
    ]
    assert (launch["nvtx"], launch["triton_hash"]) == (["step", "layer"], "abc")
    assert launch["arguments"]["n"] == {"type": "int", "value": 7}
    assert dump.stderr == ""


def test_raw_parameters_follow_the_layout(trace):
    with trace.process() as process:
        kernel = process.kernel("k", parameters=[8, 100, 4])
        process.launch(kernel, args=struct.pack("<Q", 2**63 + 5) + bytes(range(64)) + struct.pack("<i", 9))
    assert Dump(trace.folder).runs[0]["launch"]["parameters"] == [
        {"offset": 0, "size": 8, "bytes": "0500000000000080", "value": 2**63 + 5},
        {"offset": 8, "size": 100, "bytes": bytes(range(64)).hex()},
        {"offset": 108, "size": 4, "bytes": "09000000", "value": 9},
    ]


def test_a_replayed_run_has_its_capture_and_its_replay(trace):
    with trace.process() as process:
        node = process.capture(process.kernel("k"), stack=STACK, nvtx="capture")
        replays = [
            process.replay([node, node], stack=[("/app/serve.py", 5, "decode")], nvtx="serve")
            for _ in range(2)
        ]
    dump = Dump(trace.folder)
    assert [run["correlation"] for run in dump.runs] == [replays[0]] * 2 + [replays[1]] * 2
    for run in dump.runs:
        assert (run["node"]["nvtx"], run["node"]["python_stack"][-1]["line"]) == (["capture"], 12)
        assert (run["launch"]["api"], run["launch"]["nvtx"]) == ("graph_launch", ["serve"])
    assert [launch["outcome"] for launch in dump.of_type("launch")] == ["captured"]


@pytest.mark.parametrize("seed", range(4))
def test_runs_find_their_launches_in_any_order_and_segment(trace, seed):
    chance = random.Random(seed)
    expected, waiting = [], []
    with trace.process() as process:
        kernels = [process.kernel(f"k{number}") for number in range(5)]
        for step in range(2500):
            process.correlation += chance.choice([0, 0, 0, 2**20 - 1, 2**33])
            kernel = chance.choice(kernels)
            waiting.append((process.call(kernel, nvtx=f"r{step}"), kernel["name"], f"r{step}"))
            while waiting and (chance.random() < 0.4 or step == 2499):
                correlation, name, text = waiting.pop(chance.randrange(len(waiting)))
                duration = chance.randrange(10**10)
                start = START_NS + chance.randrange(10**11)
                process.execute(name, duration, correlation=correlation, start_ns=start)
                expected.append((name, [text], start, duration))
            if chance.random() < 0.01:
                chance.choice([process.flush] * 5 + [process.rotate])()
    dump = Dump(trace.folder)
    assert [(r["name"], r["launch"]["nvtx"], r["start_ns"], r["duration_ns"]) for r in dump.runs] == expected
    assert dump.stderr == ""


def test_runs_made_equal_runs_reported_plus_losses(trace):
    with trace.process() as process:
        kernel = process.kernel("k")
        for _ in range(7):
            process.launch(kernel)
        process.rotate()
        process.launch(kernel, None)
        process.launch(kernel)
        process.execute("orphan", 5)
        process.totals |= {
            "cupti_dropped": 10,
            "overflow_runs": 100,
            "unreported_runs": 1000,
            "skipped_runs": 3,
        }
    process.segments[0].unlink()
    dump = Dump(trace.folder)
    (end,) = dump.ends
    assert (end["executions"], end["untimed"], end["dropped"], end["skipped"]) == (2, 1, 1117, 3)
    assert "duration_ns" not in dump.runs[0] and "launch" not in dump.runs[2]
    assert "damaged: 1117" in dump.stderr and "without GPU times: 1" in dump.stderr


def test_a_killed_process_shows_its_last_launches(trace):
    process = trace.process()
    kernels = [process.kernel(f"k{number}") for number in range(20)]
    for kernel in kernels[:18]:
        process.launch(kernel, stack=STACK)
    process.call(kernels[18], stack=STACK)
    process.rotate()
    process.launch(kernels[19], None, stack=STACK)
    process.close(None)
    dump = Dump(trace.folder)
    (end,) = dump.ends
    assert (end["clean"], end["unfinished"]) == (False, 1)
    assert [(last["name"], last["finished"]) for last in end["last_launches"]] == [
        (f"k{number}", number < 18) for number in range(12, 20)
    ]
    assert all(last["python_stack"][-1]["line"] == 12 for last in end["last_launches"])
    assert "did not end cleanly" in dump.stderr


def test_last_launches_in_one_nanosecond_stay_apart(trace):
    process = trace.process()
    kernels = [process.kernel(f"k{number}") for number in range(10)]
    launches, time_ns = [], process.now_ns
    for number, kernel in enumerate(kernels):
        process.now_ns = time_ns
        launches.append(process.call(kernel, thread=number + 1))
    process.execute("k9", 1000, correlation=launches[9])
    process.rotate()
    process.execute("k4", 1000, correlation=launches[4])
    process.close(None)
    (end,) = Dump(trace.folder).ends
    assert len({last["time_ns"] for last in end["last_launches"]}) == 1
    assert [(last["name"], last["finished"]) for last in end["last_launches"]] == [
        (f"k{number}", number in (4, 9)) for number in range(2, 10)
    ]


def lived(trace, first_second, last_second, **header):
    with trace.process(wall_ns=WALL_NS + first_second * SECOND, **header) as process:
        process.launch(process.kernel("k"))
        process.wait((last_second - first_second) * SECOND)
    return process


def test_the_newest_run_is_read_unless_another_is_chosen(trace):
    lived(trace, 0, 100, pid=1, run="z-old")
    lived(trace, 10, 11, pid=2, run="new")
    lived(trace, 50, 51, pid=3, run="new")
    newest = Dump(trace.folder)
    assert newest.pids == [2, 3] and "skipped 1 older run (z-old)" in newest.stderr
    assert Dump(trace.folder, "--run", "z-old").pids == [1]
    assert Dump(trace.folder, "--run", "ALL").pids == [1, 2, 3]
    assert "nearest is 'new'" in only_line(tpagent("dump", trace.folder, "--run", "none", status=1))


def test_processes_without_a_run_id_group_by_overlap(trace):
    first = lived(trace, 0, 10, pid=1)
    lived(trace, 9, 20, pid=2)
    lived(trace, 19, 21, pid=3)
    lived(trace, 30, 31, pid=4)
    assert Dump(trace.folder).pids == [4]
    assert Dump(trace.folder, "--run", first.name).pids == [1, 2, 3]


def test_nested_folders_each_give_their_newest_run_and_copies_count_once(tmp_path):
    for pid, host in enumerate(["a", "b"]):
        node = Trace(tmp_path / "job" / host)
        lived(node, 0, 1, pid=10 + pid, host=host, run="first")
        process = lived(node, 5, 6, pid=20 + pid, host=host, run="second")
    shutil.copytree(tmp_path / "job" / "b", tmp_path / "job" / "copy")
    dump = Dump(tmp_path / "job", f"{tmp_path}/job/a/", process.segments[0])
    assert (dump.pids, len(dump.runs)) == ([20, 21], 2)
    assert "warning" not in dump.stderr


@pytest.fixture
def two_hosts(trace):
    """Kernels at 0, 1 and 2 s on host a, and half a second later on b, whose monotonic clock is far ahead."""
    for rank, (host, ahead_ns) in enumerate([("a", 0), ("b", 777 * SECOND)]):
        clocks = {"start_ns": START_NS + ahead_ns, "wall_ns": WALL_NS - ahead_ns + rank * SECOND // 2}
        with trace.process(host=host, rank=rank, run="r", **clocks) as process:
            origin = process.now_ns + 10**6
            process.launch(process.triton_kernel("tuned"), start_ns=origin, autotuning=True)
            process.launch(
                process.kernel("_ZN2at4fillIfEEvPT_"), start_ns=origin + SECOND, nvtx=["step", "inner"]
            )
            process.launch(process.kernel("plain"), start_ns=origin + 2 * SECOND, nvtx="eval")
    return trace.folder


FILL = "void at::fill<float>(float*)"


@pytest.mark.parametrize(
    ("selection", "names"),
    [
        (["--host", "b"], ["tuned", FILL, "plain"]),
        (["--rank=0", "--steady"], [FILL, "plain"]),
        (["--kernel", "fill"], [FILL] * 2),
        (["--kernel", "_ZN2at*", "--kernel", "pl?in", "--rank", "1"], [FILL, "plain"]),
        (["--kernel", FILL], [FILL] * 2),
        (["--nvtx", "st*"], [FILL] * 2),
        (["--from", "1", "--to", "2"], [FILL] * 2),
        (["--from", "1200ms", "--to", "2.2"], ["plain", FILL]),
        (["--to", "0.4"], ["tuned"]),
    ],
)
def test_selection(two_hosts, selection, names):
    assert Dump(two_hosts, *selection).names == names


def test_a_selection_that_matches_nothing_says_so(two_hosts):
    assert "matches none of the 6" in Dump(two_hosts, "--kernel", "absent").stderr
    assert "matches nothing" in only_line(tpagent("dump", two_hosts, "--rank", "5", status=1))
