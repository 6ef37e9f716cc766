import itertools
import json
import re

import pytest

from support.analysis import causes, diff, stack_at, summarize, training_run
from support.command import tpagent
from support.traces import Trace
from support.views import HOSTILE_NAMES

KERNELS = ("--judge", "kernels")


@pytest.fixture
def base(tmp_path):
    return training_run(tmp_path / "base")


def test_a_run_does_not_differ_from_its_summary(base, tmp_path):
    result = diff(base, summarize(tmp_path / "base.tps", base), 0)
    assert (result["verdict"], result["changes"], result["total"]["effect_ns"]) == ("pass", [], 0)


def test_noise_raises_no_alarm_and_ten_percent_on_the_top_kernel_always_does(tmp_path):
    def summary(night, **options):
        return summarize(
            tmp_path / f"{night}.tps", training_run(tmp_path / str(night), night=night, noise=1, **options)
        )

    usual = [summary(night) for night in range(7)]
    for before, after in itertools.permutations(usual, 2):
        diff(before, after, 0)
        diff(before, after, 0, *KERNELS)
    for slow in [summary(night, matmul_ns=66_000) for night in range(10, 13)]:
        for before in usual:
            result = diff(before, slow, 3, *KERNELS)
            assert [change["name"] for change in result["changes"] if change["regression"]] == ["matmul"]
            assert result["total"]["relative"] < 0.05


def lone_kernels(folder, durations, **options):
    with Trace(folder).process() as process:
        for name, duration in durations.items():
            kernel = process.kernel(name)
            for _ in range(100):
                process.launch(kernel, duration, **options)
    return folder


@pytest.mark.parametrize(
    ("after", "status"),
    [
        ({"top": 3300}, 3),
        ({"top": 3180}, 0),
        ({"other": 2200}, 0),
        ({"other": 2600}, 3),
        ({"ncclKernel": 9000}, 0),
    ],
)
def test_short_kernels_get_a_wider_band_but_the_top_one_is_still_caught(tmp_path, after, status):
    before = {"top": 3000, "other": 2000, "third": 2000, "fourth": 2000, "ncclKernel": 2000}
    diff(lone_kernels(tmp_path / "a", before), lone_kernels(tmp_path / "b", before | after), status, *KERNELS)


IR = {"matmul.ttgir": "%0 = arith.addf %a, %b loc(#loc1)"}


@pytest.mark.parametrize(
    ("change", "what", "values"),
    [
        ({"matmul": {"num_warps": 8}}, "num_warps", ("4", "8")),
        ({"matmul": {"num_stages": 1}}, "num_stages", ("3", "1")),
        ({"block": 128}, "constexpr BLOCK", ("64", "128")),
        ({"launch": {"registers": 255}}, "registers", ("32", "255")),
        ({"matmul": {"local_bytes": 96}}, "spilled_bytes", ("0", "96")),
        ({"launch": {"dynamic_shared_bytes": 4096}}, "dynamic_shared_bytes", ("0", "4096")),
        ({"launch": {"grid": [4, 2]}}, "grid", ("1", "4x2")),
        ({"rows": 1024}, "shape of a", ("float32[512,64]", "float32[1024,64]")),
        ({"iterations": 4}, "argument iterations", ("3", "4")),
        ({"matmul": {"source": "def matmul(a, iterations, BLOCK):\n    wait()\n"}}, "source", None),
        ({"matmul": {"files": IR}}, "IR", None),
        ({"matmul": {"triton_version": "3.7.0"}}, "triton_version", ("3.6.0", "3.7.0")),
        ({"driver_version": "590.1"}, "driver", ("580.0", "590.1")),
    ],
)
def test_names_what_changed_with_the_time(base, tmp_path, change, what, values):
    (found,) = diff(base, training_run(tmp_path / "new", matmul_ns=80_000, **change), 3)["changes"]
    assert list(causes(found)) == [what]
    assert values is None or causes(found)[what] == values
    assert (found["name"], found["line"]["line"], found["effect_ns"]) == ("matmul", 12, 40 * 20_000)


def test_another_checkout_is_no_cause(tmp_path):
    def run(name, duration):
        ir = f'#loc = loc("/{name}/k.py":{duration}:0)\n'
        ir += f'tt.func @matmul(%a: f32 loc("a"("/{name}(/k.py":1:0))) {{}}'
        return training_run(tmp_path / name, matmul_ns=duration, matmul={"files": {"matmul.ttgir": ir}})

    text = tpagent("diff", run("a", 60_000), run("b", 80_000)).stdout
    assert "nothing recorded differs" in text
    assert "launched at train.py:12 in step: matmul[grid](a)" in text


def test_separates_slower_from_more_often(base, tmp_path):
    (often,) = diff(base, training_run(tmp_path / "a", matmuls=2), 3)["changes"]
    assert (often["per_run_effect_ns"], often["count_effect_ns"]) == (0, 40 * 60_000)
    (both,) = diff(base, training_run(tmp_path / "b", matmuls=2, matmul_ns=70_000), 3)["changes"]
    assert (both["per_run_effect_ns"], both["count_effect_ns"]) == (80 * 10_000, 40 * 60_000)


def test_a_large_launch_that_moves_away_makes_no_kernel_faster_per_run(tmp_path):
    def run(name, large):
        with Trace(tmp_path / name).process() as process:
            gemm = process.kernel("gemm")
            large = gemm if large == "gemm" else process.kernel(large)
            for _ in range(10):
                for kernel, duration in [(gemm, 20_000), (gemm, 30_000), (large, 900_000)]:
                    process.launch(kernel, duration)
        return tmp_path / name

    before, after = run("a", "gemm"), run("b", "other")
    for result in (
        diff(before, after, 0, *KERNELS),
        json.loads(tpagent("diff", after, before, "--json", *KERNELS).stdout),
    ):
        (gemm,) = (change for change in result["changes"] if change["name"] == "gemm")
        assert (gemm["per_run_changed"], abs(gemm["count_effect_ns"])) == (
            False,
            pytest.approx(9e6, rel=0.01),
        )


def test_of_two_lines_with_the_same_text_names_the_one_with_more_time(tmp_path):
    def run(name, duration_ns):
        with Trace(tmp_path / name).process() as process:
            kernel = process.kernel("add")
            for _ in range(20):
                process.launch(kernel, 10_000, stack=stack_at(5, "x = x + y"))
                process.launch(kernel, duration_ns, stack=stack_at(9, "x = x + y"))
        return tmp_path / name

    [change] = diff(run("before", 50_000), run("after", 90_000), 3, *KERNELS)["changes"]
    assert change["line"]["line"] == 9


def test_scales_by_work(tmp_path):
    short = training_run(tmp_path / "short", steps=10, labels={"work": "10"})
    assert diff(short, training_run(tmp_path / "long", steps=40, labels={"work": "40"}), 0)["changes"] == []
    diff(short, training_run(tmp_path / "wasteful", steps=40, labels={"work": "30"}), 3)


def test_leaves_out_warm_up_and_autotuning_wherever_they_end(tmp_path):
    def run(name, trials, warm_up_steps, duration=50_000):
        with Trace(tmp_path / name).process() as process:
            kernel = process.triton_kernel("k")
            for _ in range(trials):
                process.launch(kernel, 900_000, autotuning=True, stack=stack_at(3, "tune()"))
            for step in range(20):
                if step == warm_up_steps:
                    process.triton_kernel("late")
                process.launch(kernel, 400_000 if step < warm_up_steps else duration)
        return tmp_path / name

    cold, warm = run("cold", 50, 8), run("warm", 0, 1)
    assert diff(warm, cold, 0)["changes"] == diff(cold, warm, 0)["changes"] == []
    diff(warm, run("slow", 50, 8, 55_000), 3)


def test_a_compilation_at_the_very_end_hides_nothing(tmp_path):
    def run(name, duration):
        with Trace(tmp_path / name).process() as process:
            for _ in range(20):
                process.launch(process.kernel("k"), duration)
            process.launch(process.triton_kernel("checksum"), 2000)
        return tmp_path / name

    diff(run("a", 50_000), run("b", 55_000), 3)


def test_follows_inductors_kernels_through_renumbering(tmp_path):
    def run(name, kernels):
        with Trace(tmp_path / name).process() as process:
            loaded = []
            for number, (operation, body, duration) in enumerate(kernels):
                kernel = f"triton_poi_fused_{operation}_{number}"
                source = f"@heuristics(name='{kernel}')\n@triton.jit\ndef {kernel}(x):\n    {body}\n"
                loaded.append((process.triton_kernel(kernel, source=source), duration))
            for kernel, duration in loaded * 10:
                process.launch(kernel, duration)
        return tmp_path / name

    before = run(
        "a", [("add", "one", 10_000), ("add", "two", 90_000), ("mul", "old", 40_000), ("exp", "e", 2000)]
    )
    after = run(
        "b", [("sin", "s", 5000), ("add", "one", 10_000), ("add", "two", 90_000), ("mul", "new", 60_000)]
    )
    changes = diff(before, after, 3)["changes"]
    assert [(change["name"].removeprefix("triton_poi_fused_"), change["kind"]) for change in changes] == [
        ("mul_3", "slower"),
        ("sin_0", "new"),
        ("exp_3", "vanished"),
    ]
    assert "source" in causes(changes[0])


def test_a_kernel_replaced_at_the_same_line_is_judged_against_it(tmp_path):
    def run(name, duration):
        with Trace(tmp_path / name).process() as process:
            for _ in range(10):
                process.launch(process.kernel(name), duration, stack=stack_at(5, "a @ b"))
                for line in (6, 7):
                    process.launch(process.kernel(f"rest{line}"), 90_000, stack=stack_at(line, "rest()"))
        return tmp_path / name

    new = diff(run("gemm_128", 100_000), run("gemm_64", 110_000), 3, *KERNELS)["changes"][0]
    assert (new["kind"], new["counterpart"], new["regression"]) == ("new", "gemm_128", True)


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        ({"gpu": "NVIDIA A100"}, "GPU model differs"),
        ({"exit_status": None}, "did not end cleanly"),
        ({"exit_status": 2}, "exited with status 2"),
        ({"totals": {"cupti_dropped": 100}}, "lost 100 of"),
        ({"totals": {"skipped_runs": 500}}, "recording was off"),
        ({"labels": {"work": "5"}}, "has a work label"),
        ({"labels": {"work": "lots"}}, "not a positive number"),
        ({"labels": {"work": "2k"}}, "not a positive number"),
        ({"kernel_globs": ["mat*"]}, "TPAGENT_KERNELS=mat*"),
        ({"rank": 0, "world_size": 2}, "rank 1 is missing"),
        ({"steps": 0}, "no kernel runs"),
    ],
)
def test_refuses_runs_that_cannot_be_compared(base, tmp_path, trouble, reason):
    new = training_run(tmp_path / "new", matmul_ns=90_000, **trouble)
    for result in (diff(base, new, 1), diff(new, base, 1)):
        assert result["verdict"] == "not_comparable"
        assert reason in result["refusal"]
        assert not any(change["regression"] for change in result["changes"])
    assert tpagent("diff", base, new).stdout.startswith("Cannot compare")


def test_names_stay_text(tmp_path):
    names = [*HOSTILE_NAMES, "`` **bold** ` [link](x) @someone"]
    before = lone_kernels(tmp_path / "a", dict.fromkeys(names, 9000))
    after = lone_kernels(tmp_path / "b", dict.fromkeys(names, 19_000), stack=[("`a`", 1, "<b>", names[-1])])
    markdown = tpagent("diff", before, after, "--markdown").stdout
    outside_code = re.sub(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|</?(details|summary)>", "", markdown)
    assert outside_code.count("**regression**") == len(names)
    assert not re.search(r"[<`@\[]|bold", outside_code)
    for text in (markdown, tpagent("diff", before, after).stdout):
        assert text.replace("\n", "").isprintable()
    tpagent("diff", before, after, "--markdown", "--json", status=2)
