"""No string literal of a recorded line reaches a summary, or anything that is made from one."""

from pathlib import Path

import pytest

from support.analysis import diff, report
from support.canaries import canaries, shared_outputs
from support.machine import MS, machine_run
from support.scopes import fusion

# Release 07db630 made these of record(FOLDER, 1) and record(FOLDER, 2).
RELEASED = [Path(__file__).parents[1] / "compatibility" / "with-literals" / f"{n}.tps" for n in (1, 2)]
SAMPLED = [
    ("/app/train.py", 5, "main", 'canary_end_""", fetch())'),
    ("/app/train.py", 9, "fetch", "key=canary_middle_ {render()}"),
    ("/app/chat.jinja", 2, "root", "key=canary_template_"),
    ("/app/train.py", 14, "next_batch", 'login(token="canary_sampled_")  # canary_comment_'),
]


def record(folder, slowness):
    def line(number, source):
        return [("/app/train.py", number, "step", source)]

    def extra(machine, step):
        process = machine.process
        if not step:
            constants = {"KEY": f"canary_constexpr_{slowness}", "KEYS": [1, "canary_nested_"], "BLOCK": 64}
            machine.kernels["sign"] = process.triton_kernel(
                "sign", parameters=constants, constants=constants, notes=["KeyError: canary_exception_"]
            )
        process.sample_operators(step == 5)
        fused = [fusion(["aten::add"], [line(30, "x = x + table['canary_fused_']"), line(31, "x = x + 1")])]
        launching = line(20, "sign[grid](f'canary_launching_{x}')")
        machine.launch("sign", 9 * slowness * MS, launching, scopes=fused * (step == 5))
        machine.synchronize(line(21, "log(b'canary_waiting_', loss.item())"))
        machine.host(30 * slowness * MS, SAMPLED)

    return machine_run(folder, extra, True, 12, wall_ns=slowness * 10**18)


@pytest.fixture(params=["traces", "released summaries"])
def runs(request, tmp_path):
    return [record(tmp_path / str(n), n) for n in (1, 2)] if request.param == "traces" else RELEASED


def test_no_output_has_a_literal(tmp_path, runs):
    planted = "end middle template sampled comment constexpr nested fused launching waiting"
    assert canaries(runs[1]) >= set(planted.split())
    assert {output: found for output, found in shared_outputs(tmp_path, *runs).items() if found} == {}


def test_the_code_around_a_literal_stays_and_a_changed_constexpr_shows(runs):
    result = diff(*runs, 3)
    sources = {finding["line"]["source"] for finding in result["findings"] if finding["line"]}
    assert sources == {'login(token="...")', 'sign[grid](f"...{x}...")'}
    assert [cause["what"] for cause in result["changes"][0]["causes"]] == ["constexpr KEY"]


def test_a_released_summary_has_the_lines_of_a_new_one(tmp_path):
    old, new = (report(run, "--by", "stack")["rows"] for run in (RELEASED[1], record(tmp_path, 2)))
    assert old == new
