"""`tpagent kernel`."""

import json
import random
import shlex

import pytest

from support import LLAMA, SAMPLE
from support.analysis import summarize
from support.command import tpagent
from support.line_samples import INLINED, KERNEL, LOAD, sample_cubin, with_samples
from support.traces import Trace, tensor
from support.views import HOSTILE_NAMES

ROWS = [
    (LOAD, "long_scoreboard", 700),
    (LOAD, "selected", 100),
    (INLINED, "wait", 150),
    (1 << 20, "novel", 50),
]


def kernel(*arguments):
    (found,) = json.loads(tpagent("kernel", *arguments, "--json").stdout)["kernels"]
    return found


def sampled(lines):
    return {" ".join(line["text"].split()): line["samples"] for line in lines if "samples" in line}


def test_samples_reach_their_lines_of_source_and_ir(tmp_path):
    found = kernel(with_samples(tmp_path / "trace", ROWS), KERNEL)
    source, ttgir, ptx = (found["code"][language] for language in ("source", "ttgir", "ptx"))
    assert sampled(source) == {
        "tmp0 = tl.load(in_ptr0 + (x0), xmask)": 800,
        "tmp2 = triton_helpers.maximum(tmp1, tmp0)": 150,
    }
    assert [("tt.load" in text, "arith.select" in text, count) for text, count in sampled(ttgir).items()] == [
        (True, False, 800),
        (False, True, 150),
    ]
    load = next(line for line in ptx if line.get("samples") == 800)
    assert "ld.global" in load["text"] and "tl.load" in source[load["from"]]["text"]
    assert (found["samples"], found["samples_remark"]) == (1000, None)
    assert [stall["text"] for stall in found["stalls"]][::3] == [
        "waiting for a load from global memory",
        "novel",
    ]


def test_the_text_leads_with_the_slowest_line_and_its_reason(tmp_path):
    text = tpagent("kernel", with_samples(tmp_path / "trace", ROWS), "triton_poi*").stdout
    line, reasons = text.partition("Slowest lines")[2].splitlines()[1:3]
    assert "tl.load" in line and "80.0%" in line
    assert reasons.strip() == "88% waiting for a load from global memory; 12% executing"


@pytest.mark.parametrize(
    ("rows", "fields", "remark"),
    [
        ([(LOAD, "wait", 7)], {}, "Too few samples to trust: 7"),
        (ROWS, {"cubin_size": 0}, "no line information"),
        (ROWS, {"cubin": "0" * 32}, "record with TPAGENT_COLLECT=all,lines"),
    ],
    ids=["few", "no-lines", "another-build"],
)
def test_samples_that_tell_little_say_so(tmp_path, rows, fields, remark):
    assert remark in kernel(with_samples(tmp_path / "trace", rows, **fields), KERNEL)["samples_remark"]


def test_trials_have_their_winner_and_ncu_skips_them():
    found = kernel(SAMPLE, KERNEL)
    trials = [(trial["options"], trial["count"], trial["winner"]) for trial in found["trials"]]
    assert trials == [({"constexpr XBLOCK": "256"}, 106, True), ({"constexpr XBLOCK": "128"}, 106, False)]
    assert [place["line"]["source"] for place in found["places"]] == ["return torch.relu(a) * b + 1"]
    assert f"--kernel-name {KERNEL} --launch-skip 212 --launch-count 1" in found["ncu"]


def test_a_library_kernel_has_its_module_and_its_distance_from_the_peak():
    found = kernel(LLAMA / "vocabulary", "*tn_align1*")
    assert (found["operators"][0]["module"], found["operators"][0]["operator"]) == ("lm_head", "aten::mm")
    assert "TFLOP/s, derived from shapes: 10% of the GPU's published peak" in found["rate"]
    assert "--kernel-name-base mangled --kernel-name _ZN7cutlass7Kernel2I" in found["ncu"]


def test_a_triton_kernel_has_its_bandwidth_without_operators(tmp_path):
    with Trace(tmp_path).process(gpu="NVIDIA H100 80GB HBM3") as process:
        double = process.triton_kernel("double", parameters=["x", "out"])
        process.launch(double, 4000, args=[tensor([1000, 1000]), tensor([1000, 1000])])
    assert kernel(tmp_path, "double")["rate"].startswith("It moves 2.00 TB/s, derived from shapes: 60% of")


# For compute capability 9.0.
@pytest.mark.parametrize(
    ("threads", "registers", "shared", "blocks", "limit"),
    [
        (256, 32, 0, 8, None),
        (256, 40, 0, 6, "registers"),
        (96, 168, 0, 4, "registers"),
        (128, 32, 57 << 10, 3, "shared memory"),
        (32, 16, 0, 32, "blocks on an SM"),
        (768, 16, 0, 2, "block size"),
    ],
)
def test_occupancy_names_its_limit(tmp_path, threads, registers, shared, blocks, limit):
    with Trace(tmp_path).process() as process:
        process.launch(process.kernel("k"), block=[threads], registers=registers, dynamic_shared_bytes=shared)
    occupancy = kernel(tmp_path, "k")["occupancy"]
    assert (occupancy["blocks"], occupancy["limit"]) == (blocks, limit)


def version(folder, name, statement, line, **metadata):
    ir = f'#loc = loc("/app/kernels.py":{line}:4)\nmodule {{\n  %0 = {statement} loc(#loc)\n  tt.return\n}}\n'
    with Trace(folder).process() as process:
        source = f"def scale(x):\n    y = {statement}\n    return y\n"
        files = {f"{name}.ttgir": ir}
        process.launch(process.triton_kernel(name, source=source, source_line=line, files=files, **metadata))
    return folder


def test_two_runs_show_what_changed_and_not_what_only_moved(tmp_path):
    before = version(tmp_path / "a", "triton_poi_fused_mul_1", "mul", 10)
    moved = version(tmp_path / "b", "triton_poi_fused_mul_2", "mul", 50)
    after = version(tmp_path / "c", "triton_poi_fused_mul_1", "div", 10, num_warps=8)
    base = kernel(before, moved, "triton_*")["base"]
    assert (base["name"], base["source"], base["ttgir"]) == ("triton_poi_fused_mul_1", [], [])
    text = tpagent("kernel", before, after, "triton_*").stdout
    assert "num_warps: 4 -> 8" in text
    changed = [line.split(maxsplit=2) for line in text.splitlines() if line.startswith(("  -", "  +"))]
    assert changed == [
        ["-", "11", "y = mul"],
        ["+", "11", "y = div"],
        ["-", "3", "%0 = mul"],
        ["+", "3", "%0 = div"],
    ]


def test_source_comes_from_the_named_folder_alone(tmp_path):
    ptx = ".entry k(\n{\n.loc 1 2 0\nadd;\n.loc 2 1 0\nret;\n}\n"
    ptx += '.file 1 "/build/src/k.cu"\n.file 2 "../secret"\n'
    with Trace(tmp_path / "trace").process() as process:
        process.launch(process.kernel("k", files={"k.ptx": ptx}))
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "k.cu").write_text("first\nsecond\n")
    (tmp_path / "secret").write_text("hidden\n")

    def texts(*options):
        return [line["text"] for line in kernel(tmp_path / "trace", "k", *options)["code"]["source"]]

    assert texts() == [None, None]
    assert texts("--source", tmp_path / "src") == [None, "first", "second"]
    assert (
        "cannot use --source" in tpagent("kernel", SAMPLE, "k", "--source", tmp_path / "no", status=1).stderr
    )


def test_a_summary_gives_what_it_has(tmp_path):
    found = kernel(summarize(tmp_path / "run.tps", SAMPLE), KERNEL)
    assert (found["count"], len(found["trials"]), found["code"]["source"]) == (215, 2, [])
    assert "A trace would add" in found["samples_remark"]


def test_a_glob_that_matches_nothing_names_the_nearest():
    assert "the nearest is 'transpose'" in tpagent("kernel", SAMPLE, "transpsoe", status=1).stderr


def test_names_stay_text_and_one_word_of_the_command(tmp_path):
    name = HOSTILE_NAMES[3]
    with Trace(tmp_path).process(command="python it's $(x).py") as process:
        process.launch(process.triton_kernel(name, source=HOSTILE_NAMES[5], files={}))
    words = shlex.split(kernel(tmp_path, "*")["ncu"])
    assert words[-2:] == ["python", "it's $(x).py"] and len(words) == 15
    assert "\x1b" not in tpagent("kernel", tmp_path, tmp_path, "*").stdout


def test_damaged_cubins_and_ir_are_survived(tmp_path):
    chance, cubin = random.Random(1), sample_cubin()
    pieces = [
        '#loc1 = loc("',
        "#loc1",
        " loc(",
        ")",
        '"',
        ":",
        "\n",
        ".loc ",
        ".file 1 ",
        "@[ ",
        "{",
        "}",
        "9" * 12,
    ]
    with Trace(tmp_path).process() as process:
        for number in range(300):
            damaged = bytearray(cubin[: chance.choice([len(cubin)] * 9 + [500])])
            for _ in range(20):
                damaged[chance.randrange(len(damaged))] = chance.randrange(256)
            text = "".join(chance.choices(pieces, k=40))
            files = {"k.cubin": bytes(damaged), "k.ttgir": text, "k.ptx": f".entry k{number}({text}"}
            process.launch(process.kernel(f"k{number}", files=files))
    assert len(json.loads(tpagent("kernel", tmp_path, "*", "--json").stdout)["kernels"]) == 300
