"""Settings in summaries, as the cause in a diff, and as a warning in a report."""

import pytest

from support.analysis import diff, report, summarize
from support.command import tpagent
from support.machine import MS, US, Machine, at
from support.traces import Trace

ANOMALY, BENCHMARK = "torch.autograd.detect_anomaly", "torch.backends.cudnn.benchmark"
TF32 = "torch.backends.cuda.matmul.allow_tf32"
SEARCH = [("_ZN14cudnn_frontend16time_sorted_planEv", "/lib/libtorch_cuda.so", 64)]
BLOCKING = {"CUDA_LAUNCH_BLOCKING": "1"}


def job(folder, settings=None, *, changes=None, host_ms=2, gemm_ms=4, other_ms=4, events=0, **header):
    """changes has, by the number of a step, the settings that change before it."""
    changes = {0: settings or {}} | (changes or {})
    with Trace(folder).process(host_collector=True, **header) as process:
        machine = Machine(process)
        for step in range(40):
            for name, value in changes.get(step, {}).items():
                process.add("settings", {"time_ns": process.now_ns, "name": name, "value": value})
            machine.host(host_ms * MS, at("prepare", 10))
            for _ in range(events):
                process.timed_call(
                    "cuEventSynchronize", process.now_ns, US, stack=at("forward", 19), native=SEARCH
                )
                process.now_ns += 2 * US
            machine.launch("sm90_xmma_gemm_f32f32", gemm_ms * MS, at("forward", 20))
            machine.launch("vectorized_elementwise_kernel", other_ms * MS, at("forward", 21))
            process.now_ns = max(machine.gpu_ns.values())
            process.step_mark("optimizer", process.now_ns - US, US)
    return folder


def titles(base, new, status=3):
    return [finding["title"] for finding in diff(base, new, status)["findings"]]


def lead(tmp_path, before, after, **slower):
    return titles(job(tmp_path / "base", before), job(tmp_path / "new", after, **slower))[0]


def test_a_variable_in_the_header_alone_leads_the_diff_of_traces_and_summaries(tmp_path):
    base, new = job(tmp_path / "base"), job(tmp_path / "new", host_ms=8, environment=BLOCKING)
    expected = "CUDA_LAUNCH_BLOCKING is 1, and was unset: every launch waits for its kernel. Unset it."
    first, second, *_ = titles(base, new)
    assert first == expected and "idles" in second
    assert titles(summarize(tmp_path / "a.tps", base), summarize(tmp_path / "b.tps", new))[0] == expected
    assert expected in tpagent("diff", base, new).stdout
    faster = "CUDA_LAUNCH_BLOCKING is unset, and was 1, with which every launch waits for its kernel."
    assert titles(new, base, 0)[0] == faster


@pytest.mark.parametrize(
    ("name", "before", "after", "slower", "is_named"),
    [
        (ANOMALY, "False", "True", {"host_ms": 8}, True),
        (ANOMALY, "False", "True", {"gemm_ms": 8}, False),
        (ANOMALY, "True", "False", {"host_ms": 8}, False),
        (ANOMALY, "True", "True", {"host_ms": 8}, False),
        (TF32, "True", "False", {"gemm_ms": 8}, True),
        (TF32, "True", "False", {"other_ms": 8}, False),
        (TF32, "True", "False", {"gemm_ms": 5, "host_ms": 12}, False),
        (BENCHMARK, "False", "True", {"host_ms": 8, "events": 5}, True),
        (BENCHMARK, "False", "True", {"host_ms": 8}, False),
        ("torch.dispatch_mode", "", "FlopCounterMode", {"host_ms": 8}, True),
        ("JAX_DISABLE_JIT", "", "false", {"host_ms": 8}, False),
        ("NCCL_ALGO", "", "Tree", {"host_ms": 8}, False),
        ("cublas", "12.8.4", "13.1.0", {"gemm_ms": 8}, True),
        ("cudnn", "9.10.2", "9.19.0", {"gemm_ms": 8}, False),
        ("cpus", "16", "1", {"host_ms": 8}, True),
        ("cpus", "128", "64", {"host_ms": 8}, False),
    ],
)
def test_a_setting_is_named_only_if_it_can_explain_what_moved(
    tmp_path, name, before, after, slower, is_named
):
    base, new = job(tmp_path / "base", {name: before}), job(tmp_path / "new", {name: after}, **slower)
    assert (f"{name} is {after}, and was " in titles(base, new)[0]) == is_named
    assert (name in tpagent("diff", base, new).stdout) == is_named


def test_a_setting_that_one_run_did_not_observe_has_not_changed(tmp_path):
    assert lead(tmp_path, {}, {ANOMALY: "True", "torch": "2.11.0"}, host_ms=8).startswith("The GPU idles")


def test_nothing_is_named_where_nothing_moved(tmp_path):
    assert titles(job(tmp_path / "base"), job(tmp_path / "new", environment=BLOCKING), 0) == []


def test_versions_are_suspects_only_where_no_switch_explains_it(tmp_path):
    old, new = {"torch": "2.10.0", "cublas": "12.8.4"}, {"torch": "2.11.0", "cublas": "13.1.0"}
    suspects = "This may be the cause: torch is 2.11.0, and was 2.10.0; cublas is 13.1.0, and was 12.8.4."
    assert lead(tmp_path, old, new, gemm_ms=8) == suspects
    found = titles(
        job(tmp_path / "a", old | {TF32: "True"}), job(tmp_path / "b", new | {TF32: "False"}, gemm_ms=8)
    )
    assert found[0].startswith(TF32) and "2.11.0" not in str(found)


def test_a_long_list_gives_only_the_items_that_differ(tmp_path):
    shared = "--xla_gpu_enable_latency_hiding_scheduler=true"
    before, after = ({"XLA_FLAGS": f"{shared} --xla_gpu_autotune_level={level}"} for level in (4, 0))
    assert lead(tmp_path, before, after, gemm_ms=8).endswith(
        "XLA_FLAGS now has --xla_gpu_autotune_level=0, and no longer has --xla_gpu_autotune_level=4."
    )


def test_settings_explain_a_verdict_on_kernels_too(tmp_path):
    base = job(tmp_path / "base", {TF32: "True"})
    new = job(tmp_path / "new", {TF32: "False"}, gemm_ms=8, host_ms=20, environment=BLOCKING)
    found = diff(base, new, 3, "--judge", "kernels")["findings"]
    assert found[0]["title"].startswith(TF32) and "BLOCKING" not in str(found)


@pytest.mark.parametrize(
    ("changes", "steady"),
    [
        ({4: "True"}, "True"),
        ({0: "True", 4: "False"}, "False"),
        ({36: "True"}, "False"),
        ({20: "True"}, None),
    ],
)
def test_the_value_of_the_steady_steps_counts(tmp_path, changes, steady):
    changes = {step: {ANOMALY: value} for step, value in changes.items()}
    found = report(
        summarize(tmp_path / "a.tps", job(tmp_path / "trace", {ANOMALY: "False"}, changes=changes))
    )
    assert found["settings"].get(ANOMALY) == steady
    assert len(found["costly_settings"]) == (steady == "True")


def test_a_report_begins_with_its_costly_settings_and_no_others(tmp_path):
    trace = job(tmp_path / "trace", {ANOMALY: "True", BENCHMARK: "True", TF32: "False", "NCCL_ALGO": ""})
    text = f"{ANOMALY} is True: anomaly detection checks every gradient. Turn it off."
    printed, found = tpagent("report", trace).stdout, report(trace)
    assert printed.startswith(f"{text}\n\nA step takes") and BENCHMARK not in printed and TF32 not in printed
    assert found["costly_settings"] == [{"name": ANOMALY, "value": "True", "processes": 1, "text": text}]
    assert (found["settings"][BENCHMARK], found["settings"]["NCCL_ALGO"]) == ("True", None)
    assert "NCCL_PROTO" not in found["settings"]


def test_a_setting_that_the_gpu_hides_is_not_costly(tmp_path):
    assert report(job(tmp_path / "trace", {ANOMALY: "True"}, gemm_ms=100))["costly_settings"] == []


def test_one_rank_with_a_costly_setting_is_enough(tmp_path):
    for rank in range(3):
        job(
            tmp_path / "trace",
            rank=rank,
            pid=100 + rank,
            run="job",
            environment=BLOCKING if rank == 1 else {},
        )
    found = report(tmp_path / "trace")
    assert found["costly_settings"][0]["text"].startswith("CUDA_LAUNCH_BLOCKING is 1 in 1 of 3 processes: ")
    assert "CUDA_LAUNCH_BLOCKING" not in found["settings"]


def test_a_value_cannot_steer_the_terminal(tmp_path):
    printed = tpagent("report", job(tmp_path / "trace", {"torch.dispatch_mode": "Mode\x1b[2J"})).stdout
    assert printed.startswith("torch.dispatch_mode is Mode") and "\x1b" not in printed
