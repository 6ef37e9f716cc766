"""tests/data/history was recorded on a GPU. Night 6 gave swish a larger input, and night 10 halved the
warps of reciprocal."""

import json

import pytest

from support import HISTORY, ROOT
from support.analysis import causes, diff
from support.views import tpagent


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
    for base in (HISTORY, night(number - 1)):
        change = json.loads(tpagent("diff", base, night(number), "--json").stdout)["changes"][0]
        assert (change["name"], change["kind"]) == (kernel, "slower")
        assert next(iter(causes(change).items())) == (what, values)
        assert change["line"]["source"].startswith(f"{kernel}[")
        assert change["line"]["source"] in map(str.strip, source)
        for form in ([], ["--markdown"]):
            text = tpagent("diff", base, night(number), *form).stdout
            assert all(part in text for part in (kernel, what, f"train.py:{change['line']['line']}"))


@pytest.mark.parametrize("number", [2, 3, 4, 5, 7, 8, 9, 11, 12])
def test_the_other_nights_pass(number):
    assert diff(HISTORY, night(number), 0)["verdict"] == "pass"
