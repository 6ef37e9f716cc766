"""diff's verdict on a step, and the one cause that it names."""

import re

import pytest

from support import ROOT
from support.analysis import diff, summarize, training_run
from support.command import tpagent
from support.training import MS, train, train_nights

ANSWER_LINES = 12


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return train(tmp_path_factory.mktemp("steps") / "base")


def answer(before, after, status, *options):
    text = tpagent("diff", before, after, "--fail-above", "5%", *options, status=status).stdout
    assert len(text.splitlines()) <= ANSWER_LINES, text
    return text


@pytest.mark.parametrize(
    ("mistake", "entry", "effect_ms", "words"),
    [
        ({"input_ms": 21}, "idle", 20, ["host code in tokenize (train.py:16)", "return encode(text)"]),
        ({"waits": 30}, "idle", 6, ["a wait in cuStreamSynchronize", "log_norms (train.py:25)", "0 -> 30"]),
        ({"garbage_ms": 50}, "idle", 50, ["garbage collection", "gc.collect()"]),
        ({"copy_mb": 100}, "copy", 10, ["pageable", "save_output (train.py:28)", "100 MB"]),
        ({"vocabulary": 32003}, "compute", 12,
         ["head (Linear), forward and backward: 6.00 ms -> 18.0 ms", "32000 -> 32003",
          "gemm_align1", "TFLOP/s"]),
        ({"float32_layer": 2}, "compute", 12, ["layers.2.mlp (Linear)", "type bfloat16 -> float32"]),
        ({"transposed_layer": 1}, "compute", 6, ["layers.1.mlp (Linear)", "layout", "stride[1,512]"]),
        ({"math_attention": True}, "compute", 32,
         ["layers.*.attention (Attention)", "back end: aten::_flash_attention_forward -> aten::bmm"]),
        ({"recompute": True}, "compute", 19, ["gradient checkpointing", "recomputation: 0 -> 19.0 ms"]),
        ({"unfused": True}, "compute", 8, ["Optimizer.step#AdamW.step", "aten::add_ 0 -> 100"]),
        ({"sequence": 1280}, "compute", 9.5, ["1024 -> 1280"]),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)  # fmt: skip
def test_a_mistake_has_one_cause_and_so_has_its_repair(base, tmp_path, mistake, entry, effect_ms, words):
    new = train(tmp_path / "new", **mistake)
    text = answer(base, new, 3)
    assert text.startswith("Regression: +")
    assert [word for word in words if word not in text] == [], text
    result = diff(summarize(tmp_path / "base.tps", base), summarize(tmp_path / "new.tps", new), 3)
    before, after = result["step"]["before"], result["step"]["after"]
    assert after[f"{entry}_ns"] - before[f"{entry}_ns"] == pytest.approx(effect_ms * MS, rel=0.05)
    assert [finding["entry"] for finding in result["findings"] if finding["entry"]] == [entry]
    repair = diff(new, base, 0)
    assert (repair["step"]["kind"], repair["findings"][-1]["entry"]) == ("faster", entry)


def test_an_operator_whose_small_helpers_changed_has_no_other_back_end(tmp_path):
    before = train(tmp_path / "before", attention_helper="aten::copy_")
    text = answer(before, train(tmp_path / "after", attention_helper="aten::add", attention_ms=3), 3)
    assert "layers.*.attention (Attention)" in text and "back end" not in text


def test_many_mistakes_still_fit_and_the_largest_leads(base, tmp_path):
    new = train(
        tmp_path / "new",
        input_ms=31,
        vocabulary=32003,
        float32_layer=0,
        copy_mb=200,
        math_attention=True,
        garbage_ms=40,
    )
    lines = answer(base, new, 3).splitlines()
    assert [entry.split()[0] for entry in lines[1].split("   ")] == ["idle", "compute", "copies"]
    assert "garbage collection" in lines[3]


def test_an_entry_that_moved_less_than_its_cause_says_where_the_rest_went():
    slow, quick = (ROOT / "tests" / "data" / "llama" / name for name in ("slow-input", "before"))
    lines = answer(quick, slow, 3).splitlines()
    assert lines[1].startswith("  idle +66.1 ms (+69.3 ms below, -3.2 ms elsewhere)   compute -0.1 ms   ")
    assert lines[3].startswith("The GPU idles 69.3 ms more a step")
    assert (
        "| +66.1 ms (+69.3 ms below, -3.2 ms elsewhere) |"
        in tpagent("diff", quick, slow, "--markdown").stdout
    )
    assert "idle -66.1 ms (-69.3 ms below, +3.2 ms elsewhere)" in answer(slow, quick, 0)


def test_a_graph_break_leads_the_answer(tmp_path):
    whole, broken = train(tmp_path / "a", regions=1), train(tmp_path / "b", regions=5, launch_ms=0.2)
    assert (
        "Compiled regions in a step: 1 -> 5, as after a new graph break"
        in answer(whole, broken, 3).splitlines()[3]
    )


def test_a_late_rank_is_named_with_what_held_it_up(tmp_path):
    def job(name, delay_ms):
        for rank in range(3):
            own = (
                {"input_ms": 1 + delay_ms, "collective_ms": 2}
                if rank == 1
                else {"collective_ms": 2 + delay_ms}
            )
            train(
                tmp_path / name,
                header={"rank": rank, "world_size": 3, "host": f"n{rank}", "run": name},
                **own,
            )
        return tmp_path / name

    assert re.search(r"rank 1 on n1.*\n.*tokenize", answer(job("a", 0), job("b", 40), 3))


def test_a_run_of_another_length_needs_no_work_label(base, tmp_path):
    longer = train(tmp_path / "longer", steps=60)
    assert "No kernel changed" in answer(base, longer, 0)
    diff(base, longer, 3, "--judge", "kernels")


def test_a_bad_night_of_the_host_hides_no_smaller_regression(tmp_path):
    *_, new = train_nights(tmp_path / "history", {}, {}, {"garbage_ms": 200}, {"input_ms": 11})
    assert "tokenize" in answer(tmp_path / "history", new, 3)


def test_a_slower_evaluation_between_the_steps_fails(tmp_path):
    text = answer(
        train(tmp_path / "a", steps=40, evaluation_ms=40),
        train(tmp_path / "b", steps=40, evaluation_ms=120),
        3,
    )
    assert "evaluate" in text


def test_a_slower_kernel_that_hardly_moves_the_step_passes_and_is_named(tmp_path):
    runs = (
        training_run(tmp_path / "a"),
        training_run(tmp_path / "b", matmul_ns=66_000, matmul={"num_warps": 8}),
    )
    assert "--judge kernels would fail: matmul +10%, with num_warps: 4 -> 8" in answer(*runs, 0)
    result = diff(*runs, 3, "--judge", "kernels")
    assert (result["judged"], result["step"]) == ("kernels", None)


def test_an_old_summary_is_compared_by_its_kernels():
    old = ROOT / "tests" / "compatibility" / "1666306" / "history"
    text = tpagent("diff", old / "night05.tps", old / "night06.tps", "--fail-above", "5%", status=3).stdout
    assert "Only kernels are compared: each run has no steady steps." in text


def test_markdown_gives_the_verdict_a_table_and_the_cause_and_folds_the_kernels(base, tmp_path):
    markdown = tpagent("diff", base, train(tmp_path / "new", math_attention=True), "--markdown").stdout
    shown, folded = markdown.split("<details>")
    assert re.match(r"### Regression: \+78% like for like \(.*\)\. A step takes 73", shown)
    assert "| compute | 40.0 ms | 72.0 ms | +32.0 ms |" in shown
    assert "- `layers.*.attention` (`Attention`)" in shown
    assert "| `softmax` |" in folded
    assert "| `softmax` |" not in shown
