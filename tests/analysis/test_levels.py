"""The level that a run of a history is judged against, since when it has been slower, and accepting that."""

import json
import shlex

import pytest

from support.analysis import diff, summarize
from support.command import tpagent
from support.nights import Night, add_steps
from support.terminal import ESCAPES, assert_inert

each_judge = pytest.mark.parametrize("judge", ["step", "kernels"])
STATUS = {".": 0, "F": 3, "?": 4}


@pytest.fixture
def history(tmp_path):
    return tmp_path / "history"


def verdicts(history, paths, judge="step"):
    """A sign of STATUS for each run."""
    signs = {status: sign for sign, status in STATUS.items()}
    gate = ["--fail-above", "5%", "--judge", judge]
    return "".join(signs[tpagent("diff", history, path, *gate, status=None).returncode] for path in paths)


def baseline(history, path, status, *options):
    return [int(run["commit"][1:]) for run in diff(history, path, status, *options)["baseline"]]


def of(commit, ms, **options):
    return Night(ms, labels={"commit": commit}, **options)


def on(branch, *levels):
    return [Night(ms, labels={"branch": branch}) for ms in levels]


def accept(history, *arguments, status=0):
    return tpagent("accept", history, *arguments, "--reason", "a larger model", status=status)


@each_judge
@pytest.mark.parametrize(
    ("nights", "expected"),
    [
        pytest.param([60, 60, 80, 80, 80, 80, 80, 60], "..FFFFF.", id="slower stays slower"),
        pytest.param([60, 60, 135, 77, 77], "..FFF", id="less slow"),
        pytest.param([60, 60, 80, 80, 50, 80], "..FF.F", id="a fast night among the slow"),
        pytest.param([60, 60, 40, 40, 60], ".....", id="faster, but not for long"),
        pytest.param([60, 60, 40, 40, 40, 60, 40], ".....F.", id="faster for three runs"),
        pytest.param([60, 60, 20, 40, 40, 40, 45], "......F", id="a faster level that begins oddly"),
        pytest.param([60, 60, 135, 60, 66], "..F.F", id="a slow night"),
        pytest.param([60, 135, 60, 66], ".F.F", id="a slow second night"),
        pytest.param([135, 60, 60, 66], "...F", id="a slow first night"),
        pytest.param([135, 60, 77], "..F", id="a slow first night, and then a regression"),
        pytest.param([60, 30, 60, 60, 66], "....F", id="a fast second night"),
        pytest.param([60, 30, 58, 58], "....", id="a fast second night, and a small gain"),
        pytest.param([60, 30, 50, 50, 50, 55], "..FF.F", id="a fast second night, and a gain"),
        pytest.param([30, 60, 60, 60, 60, 66], ".FF..F", id="a fast first night"),
        pytest.param([60, 70, 80, 70, 90], ".FFFF", id="one night, and no other level"),
        pytest.param([60, 70, 70, 80], ".FFF", id="one night, and two that agree"),
        pytest.param([60, *[Night(80, kernels=2)] * 4], ".FFFF", id="one night, and another program"),
        pytest.param([60, *[of("slow", 80)] * 4], ".FFFF", id="one night, and reruns"),
        pytest.param([of("same", ms) for ms in (30, 60, 60, 60)], ".FF.", id="a fast first try"),
        pytest.param([60, 60, *[62.5] * 8, 65], "..........F", id="two steps below the threshold"),
    ],
)
def test_only_a_faster_level_that_lasts_becomes_the_baseline(history, judge, nights, expected):
    assert verdicts(history, add_steps(history, *nights), judge) == expected


@each_judge
def test_an_odd_night_stays_out_of_the_baseline_and_the_noise_between_runs_does_not(history, judge):
    *_, new = add_steps(history, 60, 66, 54, 63, 57, 135, 60, 60)
    assert baseline(history, new, 0, "--judge", judge) == [0, 1, 2, 3, 4, 6]


def test_what_has_a_recorded_reason_is_never_taken_for_noise(history):
    slow = Night(80, kernels=2)
    assert verdicts(history, add_steps(history, 60, slow, 40, slow, 40, slow)) == ".F.F.F"


@pytest.mark.parametrize("odd", [Night(20, steps=3), Night(90, steps=3, spread=0.5), Night(20, steps=0)])
@pytest.mark.parametrize("place", [0, 1, 3])
def test_a_short_night_changes_nothing(history, odd, place):
    nights = [60] * 4
    nights.insert(place, odd)
    *_, usual, slow = add_steps(history, *nights, 60, 66)
    assert diff(history, usual, 0)["judged"] == "step"
    assert diff(history, slow, 3)["step"]["relative"] == pytest.approx(0.1, abs=0.01)


def test_nights_without_steps_are_no_faster_level(history):
    *_, new = add_steps(history, 60, 60, *[Night(20, steps=0)] * 4, 60)
    assert baseline(history, new, 0) == [0, 1]


def test_a_history_goes_by_steps_once_a_run_with_them_has_passed(history):
    old = Night(60, steps=0, labels={"work": "1"})
    new = [Night(ms, labels={"work": "31"}) for ms in (80, 60, 60)]
    paths = add_steps(history, old, old, *new)
    assert verdicts(history, paths) == "..F.."
    assert baseline(history, paths[-1], 0) == [3]


@each_judge
def test_a_drift_fails_once_it_has_added_up_however_long_that_takes(history, judge):
    paths = add_steps(history, *(60 * 1.001**night for night in range(60)))
    result = diff(history, paths[-1], 3, "--judge", judge)
    assert [run["commit"] for run in result["baseline"]][0] == "c0"
    assert result["history"][0].startswith("It crept in between commit c")
    assert verdicts(history, paths[45:46], judge) == "."


@each_judge
def test_a_failure_says_since_when_and_how_to_accept_it(history, judge):
    paths = add_steps(history, 60, 60, 135, 60, 80, 80, 80, 100, 100, 100)
    for form in ([], ["--markdown"]):
        text = tpagent("diff", history, paths[6], "--judge", judge, *form).stdout.replace("`", "")
        assert "Slower since commit c4 (04.tps). The last good run was commit c3 (03.tps)." in text
        assert "tpagent accept" in text
    onset, advice = diff(history, paths[8], 3, "--judge", judge)["history"]
    assert onset.endswith("(03.tps). Slower again since commit c7 (07.tps).")
    tpagent(*shlex.split(advice.partition(": tpagent ")[2]))
    assert verdicts(history, paths[7:], judge) == "F.."


def test_an_accepted_run_begins_a_level_and_no_summary_changes(history):
    paths = add_steps(history, 60, 60, 80, 80, 90, 90, 90, 90)
    stored = [path.read_bytes() for path in paths]
    record = accept(history, "c2").stdout.split()[-1]
    assert [path.read_bytes() for path in paths] == stored
    assert verdicts(history, paths) == "....FFFF"
    assert diff(history, paths[2], 0)["history"] == ["This run was accepted as the level: a larger model"]
    assert "Slower since commit c4" in diff(history, paths[5], 3)["history"][0]
    summarize(history / "renamed.tps", paths[2], "--labels", "note=renamed")
    paths[2].unlink()
    assert baseline(history, paths[3], 0) == [2]
    assert json.loads((history / record).read_text())["reason"] == "a larger model"
    (history / record).write_text("{")
    assert (
        "no record of an accepted run"
        in tpagent("diff", history, paths[3], "--fail-above=5%", status=3).stderr
    )


def test_an_accepted_first_run_is_not_taken_for_an_odd_night(history):
    paths = add_steps(history, 60, 80, 80, 80)
    accept(history, paths[0])
    assert verdicts(history, paths) == ".FFF"


def test_a_commit_stands_for_its_newest_sound_run_in_each_workload(history):
    commit = "1a2b3c4d5e6f"
    runs = [Night(60, labels={"workload": name, "commit": commit}) for name in ("train", "train", "decode")]
    *_, failed = add_steps(history, *runs, runs[0])
    summarize(failed, failed, "--failed", "wrong loss")
    for typed in (commit[:7], commit + "7890"):
        decode, train = accept(history, typed).stdout.splitlines()
        assert "decode now begins at" in decode and "01.tps" in train
    assert "train" not in accept(history, commit, "--workload=decode").stdout.split()
    assert "no run with the commit '1a2b3c'" in accept(history, commit[:6], status=1).stderr
    assert "no run of the workload 'serve'" in accept(history, commit, "--workload=serve", status=1).stderr
    assert "cannot be accepted: it failed: wrong loss" in accept(history, failed, status=1).stderr


def test_a_history_of_the_last_release_goes_on_from_its_newest_runs(history):
    paths = add_steps(history, 60, 60, 80, 80)
    accept(history, "--newest")
    assert verdicts(history, paths[2:] + add_steps(history, 80, 90, first=4)) == "F..F"


def test_accept_refuses_what_it_cannot_place(history, tmp_path):
    add_steps(history, 60, 60)
    (outside,) = add_steps(tmp_path / "new", 80, first=2)
    assert "`tpagent summarize` adds one" in accept(history, outside, status=1).stderr
    assert "holds several runs" in accept(history, history, status=1).stderr
    assert "cannot read the history folder" in accept(tmp_path / "mistyped", "c1", status=1).stderr
    for arguments in ([], ["c1", "--newest"]):
        assert "give one of" in accept(history, *arguments, status=2).stderr
    assert "--reason" in tpagent("accept", history, "c1", "--reason=", status=2).stderr
    assert not list(history.glob("*.accepted"))


def test_a_reason_stays_text(history):
    _, new = add_steps(history, 60, 80)
    tpagent("accept", history, new, "--reason", f"@all <b>{ESCAPES}")
    assert_inert(tpagent("diff", history, new).stdout)
    assert "level: `@all <b>" in tpagent("diff", history, new, "--markdown").stdout


@each_judge
@pytest.mark.parametrize("trunk", ["main", "develop"])
def test_a_branch_goes_by_the_trunk_until_it_has_an_accepted_run(history, judge, trunk):
    paths = add_steps(history, *on(trunk, 60), *on("fix", 80, 80, 80, 80, 40, 40, 40, 60), *on(trunk, 80))
    assert verdicts(history, paths, judge) == ".FFFF....F"
    accept(history, paths[2])
    assert verdicts(history, [*paths[1:4], paths[-1]], judge) == "F..F"


def test_a_branch_goes_by_the_trunks_level_of_its_time(history):
    paths = add_steps(
        history, *on("fix", 80), *on("main", 60, 60), *on("fix", 80), *on("main", 80), *on("fix", 80)
    )
    accept(history, paths[4])
    assert verdicts(history, paths[3:]) == "F.."


def test_a_renamed_trunk_keeps_its_level(history):
    paths = add_steps(history, *on("master", 60, 60), *on("main", 80, 80, 40, 40, 40, 60), *on("fix", 60))
    assert verdicts(history, paths) == "..FF...FF"


def unsure(ms, **labels):
    return Night(ms, steps=12, spread=0.2, labels=labels)


@pytest.mark.parametrize(
    ("labels", "together"),
    [({"commit": "c2"}, True), ({"commit": "", "rerun": "1"}, True), ({}, False)],
    ids=["one commit", "the label", "another commit"],
)
def test_a_try_is_judged_with_those_before_it_that_did_not_pass(history, labels, together):
    *_, first, second = add_steps(history, 60, 60, unsure(66), unsure(61.8, **labels))
    diff(history, first, 4)
    result = diff(history, second, 4 if together else 0)
    assert result["history"] == ["2 tries are judged together."] * together


def test_runs_without_a_commit_are_no_tries_of_one(history):
    *_, new = add_steps(history, 60, 60, unsure(66, commit=""), unsure(61.8, commit=""))
    diff(history, new, 0)


def test_tries_add_up_to_a_verdict(history):
    paths = add_steps(history, 60, 60, *[unsure(66, commit="slow")] * 12)
    assert verdicts(history, [paths[2], paths[-1]]) == "?F"
    tries, onset, _ = diff(history, paths[-1], 3)["history"]
    assert tries == "10 tries are judged together."
    assert onset.startswith("Slower since commit slow (02.tps)")


def test_a_failure_that_is_clearly_gone_is_not_held_against_its_commit(history):
    paths = add_steps(history, 60, 60, *(of("same", ms) for ms in (135, 60, 60, 65.4, 62.4)))
    assert verdicts(history, paths[:-1]) == "..F..F"
    assert verdicts(history, paths[-1:]) != "."
