"""tests/data/history was recorded on a GPU. Night 6 gave swish a larger input, and night 10 halved the
warps of reciprocal."""

import json
import shutil

import pytest

from support import HISTORY, LLAMA, ROOT
from support.analysis import causes, diff, summarize
from support.command import tpagent


def night(number):
    return HISTORY / f"night{number:02}.tps"


@pytest.mark.parametrize(
    ("number", "kernel", "what", "values"),
    [
        (6, "swish", "shape of x", ("bfloat16[4096,4096]", "bfloat16[12288,4096]")),
        (10, "reciprocal", "num_warps", ("4", "2")),
    ],
)
def test_names_a_planted_change_with_kernel_cause_and_line(number, kernel, what, values):
    source = (ROOT / "tests" / "workloads" / "nightly.py").read_text().splitlines()
    for base in (HISTORY, night(number - 1))[number > 6 :]:
        change = json.loads(tpagent("diff", base, night(number), "--json").stdout)["changes"][0]
        assert (change["name"], change["kind"]) == (kernel, "slower")
        assert next(iter(causes(change).items())) == (what, values)
        assert change["line"]["source"].startswith(f"{kernel}[")
        assert change["line"]["source"] in map(str.strip, source)
        for form in ([], ["--markdown"]):
            text = tpagent("diff", base, night(number), *form).stdout
            assert all(part in text for part in (kernel, what, f"train.py:{change['line']['line']}"))


def test_each_planted_change_fails_until_it_is_accepted(tmp_path):
    history = shutil.copytree(HISTORY, tmp_path / "history")

    def failing():
        results = {number: tpagent("diff", history, night(number), "--json") for number in range(2, 13)}
        return [
            number for number, result in results.items() if json.loads(result.stdout)["verdict"] != "pass"
        ]

    assert failing() == list(range(6, 13))
    assert "Slower since commit night06" in diff(history, night(9), 3)["history"][0]
    tpagent("accept", history, "night06", "--reason", "a larger input")
    assert failing() == [10, 11, 12]


def test_several_runs_are_never_added_up_unnoticed(tmp_path):
    assert "a history goes first" in tpagent("diff", night(1), HISTORY, status=1).stderr
    both = summarize(tmp_path / "both.tps", night(1), night(2))
    assert "holds 2 runs, which are added up" in tpagent("diff", both, night(3)).stderr
    assert "The runs are added up" in tpagent("report", both).stdout


def test_a_real_models_mistakes_each_have_their_line():
    def answer(name):
        return tpagent("diff", LLAMA / "before", LLAMA / name, "--fail-above", "5%", status=3).stdout

    assert "at train.py:75 in tokenize" in answer("slow-input")
    assert "lm_head (Linear), forward and backward: 4.45 ms -> 25.8 ms" in answer("vocabulary")
    assert tpagent("report", LLAMA / "before").stdout.count("a wait in cuStreamSynchronize") == 1
