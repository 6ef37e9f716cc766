"""What a finding says that a step would gain is what the same program gains when it is written without it."""

import re

import pytest

from support.analysis import diff, report, summarize
from support.command import tpagent
from support.machine import LAUNCH_NS, MS, US, Machine, at
from support.traces import Trace


def program(folder, step, steps=30, **header):
    with Trace(folder).process(**{"host_collector": True} | header) as process:
        machine = Machine(process)
        for number in range(steps):
            step(machine, number)
            process.step_mark("optimizer", process.now_ns - US, US)
        machine.finish()
    return folder


def launches(machine, count, kernel_ns, pause_ns=0, line=20, **options):
    for _ in range(count):
        machine.launch(f"kernel{line}", kernel_ns, at("layers", line), **options)
        machine.host(pause_ns)


def finding(folder, words):
    """The first whose own cause has those words, and not what came before or after it."""
    findings = report(folder)["findings"]
    return next(found for found in findings if words in re.split(", (?:after|then) ", found["title"])[0])


def step_ns(folder):
    return report(folder)["steps"]["mean_ns"]


def loader(machine, slow):
    machine.host(slow * 40 * MS, at("tokenize", 10))
    launches(machine, 30, 500 * US, 100 * US)


def logging(machine, slow):
    launches(machine, 20, MS)
    if slow:
        machine.fetch(at("log", 25))
    launches(machine, 100, 10 * US, 100 * US, line=21)


def two_waits(machine, slow):
    """The second wait bares the same code as the first, which therefore costs next to nothing."""
    launches(machine, 20, MS)
    if slow:
        machine.fetch(at("log", 25))
    machine.host(MS // 2)
    machine.fetch(at("check", 26))
    machine.host(10 * MS, at("tokenize", 10))


def garbage(machine, slow):
    launches(machine, 20, MS)
    machine.host(slow * 50 * MS, at("clean", 30), "collecting_garbage")


def copying(machine, slow):
    launches(machine, 20, MS, 200 * US)
    if slow:
        machine.copy("device_to_host", 1 << 26, 30 * MS, at("keep", 35), "pageable")
        machine.synchronize(at("keep", 35))


def allocating(machine, slow):
    launches(machine, 20, 500 * US)
    machine.synchronize(at("step", 36))
    if slow:
        machine.call("cuMemFree", 8 * MS, at("release", 37))


def side_stream(machine, slow):
    """A copy on another stream waits for the kernels before it, and those after it wait for the copy."""
    machine.host(slow * 12 * MS, at("tokenize", 10))
    launches(machine, 5, MS)
    machine.gpu_ns[0, 1] = machine.gpu_ns[0, 0]
    machine.copy("device_to_device", 1 << 20, 4 * MS, at("stage", 38), stream=1)
    machine.gpu_ns[0, 0] = machine.gpu_ns[0, 1]
    launches(machine, 1, MS, line=22)


def jax_copy(machine, slow):
    """JAX waits without a call into the driver."""
    launches(machine, 2, MS)
    if slow:
        machine.copy("device_to_device", 1 << 30, 20 * MS, at("store", 41))
    waiting = [*at("step", 42)[:1], ("/app/train.py", 42, "step", "state.block_until_ready()")]
    machine.host(machine.gpu_ns[0, 0] - machine.now_ns + 10 * US, waiting, "outside_gil")


CASES = {
    loader: "tokenize",
    logging: "a wait in cuStreamSynchronize, in log",
    garbage: "garbage collection",
    copying: "pageable copies",
    allocating: "cuMemFree",
    side_stream: "tokenize",
    jax_copy: "copies within",
}


@pytest.mark.parametrize("step", CASES, ids=lambda step: step.__name__)
def test_a_finding_predicts_the_step_without_it(tmp_path, step):
    slow = program(tmp_path / "slow", lambda machine, _: step(machine, True))
    fast = program(tmp_path / "fast", lambda machine, _: step(machine, False))
    found = finding(slow, CASES[step])
    assert step_ns(slow) > 1.15 * step_ns(fast)
    assert step_ns(slow) - found["saves_ns"] == pytest.approx(step_ns(fast), rel=0.04)
    assert finding(summarize(tmp_path / "slow.tps", slow), CASES[step]) == found


def test_removing_one_wait_only_bares_the_next(tmp_path):
    slow = program(tmp_path / "slow", lambda machine, _: two_waits(machine, True))
    fast = program(tmp_path / "fast", lambda machine, _: two_waits(machine, False))
    findings = report(slow)["findings"]
    first_wait = finding(slow, "in log")
    assert first_wait["ns"] > 10 * MS > 1.5 * MS > first_wait["saves_ns"]
    assert step_ns(slow) - first_wait["saves_ns"] == pytest.approx(step_ns(fast), rel=0.02)
    assert "tokenize" in findings[0]["title"] and findings[0]["saves_ns"] == pytest.approx(10 * MS, rel=0.05)
    gains = [found["saves_ns"] for found in findings]
    assert gains == sorted(gains, reverse=True)


def test_host_code_that_the_gpu_hides_wins_nothing_unless_it_delays_a_gap(tmp_path):
    def step(tail_ns):
        def run(machine, _):
            launches(machine, 1, 20 * MS)
            machine.host(12 * MS, at("shuffle", 11))
            launches(machine, 1, US, line=21)
            machine.host(tail_ns, at("tokenize", 10))

        return run

    hidden = program(tmp_path / "hidden", step(6 * MS))
    assert report(hidden)["findings"] == []
    delaying = finding(program(tmp_path / "delaying", step(18 * MS)), "shuffle")
    assert delaying["ns"] == 0 and delaying["saves_ns"] == pytest.approx(10 * MS, rel=0.05)
    assert "which delays the launches after it" in delaying["title"]


def test_the_drivers_queue_bounds_how_far_the_host_runs_ahead(tmp_path):
    def step(machine, number):
        machine.host(9 * MS, at("tokenize", 10))
        launches(machine, 300, 20 * US)
        machine.host((number % 20 == 19) * 300 * MS, at("shuffle", 11))

    # Without a bound, 19 steps would gain a lead of 85 ms and hide as much of each stall.
    # The queue holds 20 ms.
    folder = program(tmp_path, step, steps=61)
    assert 4.5 * MS < finding(folder, "tokenize")["saves_ns"] < 5.9 * MS


def test_a_long_run_is_replayed_in_part_and_a_rare_cost_keeps_its_share(tmp_path):
    def step(machine, number):
        launches(machine, 400, 10 * US)
        machine.synchronize(at("step", 36))
        machine.host((number % 10 == 9) * 40 * MS, at("shuffle", 11))

    assert finding(program(tmp_path, step, steps=600), "shuffle")["saves_ns"] == pytest.approx(
        4 * MS, rel=0.03
    )


def test_without_the_host_collector_no_gain_is_known(tmp_path):
    def step(machine, _):
        machine.host(40 * MS)
        launches(machine, 30, 500 * US)

    folder = program(tmp_path, step, host_collector=False)
    assert [found["saves_ns"] for found in report(folder)["findings"]] == [None]
    assert " ?  " in tpagent("report", folder).stdout


def test_a_diff_gives_the_gain_of_going_back_to_the_baseline(tmp_path):
    def step(ns):
        def run(machine, _):
            machine.host(ns, at("tokenize", 10))
            launches(machine, 10, MS)
            machine.synchronize(at("step", 36))

        return run

    runs = program(tmp_path / "base", step(10 * MS)), program(tmp_path / "new", step(30 * MS))
    assert diff(*runs, 3)["findings"][0]["saves_ns"] == pytest.approx(20 * MS, rel=0.02)
    assert "Without it, a step would take 20.0 ms." in tpagent("diff", *runs).stdout
    assert diff(*reversed(runs), 0)["findings"][0]["saves_ns"] is None


@pytest.mark.parametrize(("pause_us", "gain_ms"), [(0, 10), (795, 2)])
def test_faster_kernels_gain_only_until_the_host_sets_the_pace(tmp_path, pause_us, gain_ms):
    def step(kernel_ns):
        def run(machine, _):
            launches(machine, 20, kernel_ns, pause_us * US // 2, call_ns=LAUNCH_NS)
            machine.host(pause_us * US * 10)

        return run

    runs = program(tmp_path / "base", step(400 * US)), program(tmp_path / "new", step(900 * US))
    lead = diff(*runs, 3)["findings"][0]
    assert lead["entry"] == "compute" and lead["saves_ns"] == pytest.approx(gain_ms * MS, rel=0.1)


def test_ranks_gain_what_the_slowest_does_until_another_is_the_slowest(tmp_path):
    shuffling_ms, tokenizing_ms, logging_ms = (0, 40, 0), (6, 6, 6), (0, 0, 10)
    trace = Trace(tmp_path)
    for rank in range(3):
        with trace.process(host_collector=True, rank=rank, world_size=3) as process:
            machine = Machine(process)
            for _ in range(30):
                machine.host(shuffling_ms[rank] * MS, at("shuffle", 11))
                machine.host(logging_ms[rank] * MS, at("log", 12))
                machine.host(tokenizing_ms[rank] * MS, at("tokenize", 10))
                machine.launch("dense", 4 * MS, at("layers", 20))
                waiting_ms = 41 - shuffling_ms[rank] - logging_ms[rank]
                machine.launch("ncclDevKernel_AllReduce", waiting_ms * MS, at("reduce", 21))
                machine.synchronize(at("step", 36))
                process.step_mark("optimizer", process.now_ns - US, US)
    gains = {words: finding(tmp_path, words)["saves_ns"] / MS for words in ("shuffle", "tokenize", "nccl")}
    assert gains == pytest.approx({"shuffle": 30, "tokenize": 6, "nccl": 1}, rel=0.1, abs=0.7)
    titles = [found["title"] for found in report(tmp_path)["findings"] if found["saves_ns"]]
    assert not any(title.startswith("host code in log") for title in titles)
