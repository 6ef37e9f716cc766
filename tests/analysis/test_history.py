"""Which files of a history are one run, and which runs belong together. test_levels.py has the baseline."""

import shutil

import pytest

from support.analysis import NIGHT_NS, diff, summarize, training_run
from support.command import tpagent
from support.traces import WALL_NS, Trace


@pytest.fixture
def night(tmp_path):
    def record(number, *, into="history", workload="train", branch="main", **options):
        labels = {"workload": workload, "branch": branch, "commit": f"c{number}"}
        trace = training_run(
            tmp_path / f"{workload}{number}", night=number, steps=10, labels=labels, **options
        )
        return summarize(tmp_path / into / f"{workload}-{99 - number}.tps", trace)

    return record


def commits(result):
    return [run["commit"] for run in result["baseline"]]


def test_the_baseline_is_of_the_workloads_sound_runs(night, tmp_path):
    history = tmp_path / "history"
    assert diff(history, night(0), 0)["verdict"] == "no_baseline"
    shutil.copy(night(1), history / "copy.tps")
    night(2, exit_status=None)
    night(3, workload="other")
    summarize(history / "failed.tps", "--failed", "timeout", "--labels", "workload=train,branch=main")
    slower = {"matmul_ns": 90_000, "matmul": {"num_warps": 8}}
    changed = night(4, **slower)
    night(5, **slower)
    assert commits(diff(history, changed, 3)) == ["c0", "c1"]
    assert commits(diff(history, night(6, into="new", branch="fix", **slower), 3)) == ["c0", "c1"]
    assert "timeout" in diff(history, history / "failed.tps", 1)["refusal"]
    assert "GPU model" in diff(history, night(7, gpu="NVIDIA B200"), 1)["refusal"]


def test_a_noisy_history_widens_the_band(night, tmp_path):
    for number, duration in enumerate([60_000, 66_000, 54_000, 63_000, 57_000]):
        night(number, matmul_ns=duration)
    diff(tmp_path / "history", night(8, into="new", matmul_ns=67_000), 0)
    diff(tmp_path / "history", night(9, into="new", matmul_ns=80_000), 4)
    diff(tmp_path / "history" / "train-99.tps", tmp_path / "new" / "train-90.tps", 3)
    diff(tmp_path / "history", night(10, into="new", matmul_ns=100_000), 3)


def test_damaged_and_foreign_files_in_a_history_are_skipped_by_name(night, tmp_path):
    night(0)
    cut = night(1)
    cut.write_bytes(cut.read_bytes()[:-1])
    (tmp_path / "history" / "notes.txt").write_text("notes")
    result = tpagent("diff", tmp_path / "history", night(2), "--fail-above", "5%")
    assert cut.name in result.stderr
    assert "notes.txt" in result.stderr


def test_a_leading_kernel_that_hardly_moves_the_total_keeps_failing(night, tmp_path):
    history = tmp_path / "history"
    for number, duration in enumerate([60_000, 60_000, 67_000, 60_000, 67_000, 67_000, 67_000]):
        last = night(number, matmul_ns=duration)
    result = diff(history, last, 3, "--judge", "kernels")
    assert result["total"]["relative"] < 0.05
    assert commits(result) == ["c0", "c1", "c3"]
    assert "Slower since commit c4" in result["history"][0]


@pytest.mark.parametrize("into", ["history", "new"])
@pytest.mark.parametrize("labels", [{"workload": "Train"}, {"workload": "trian", "branch": "fix"}])
def test_a_run_that_matches_nothing_is_an_error_unless_it_is_said_to_be_new(night, tmp_path, into, labels):
    history = tmp_path / "history"
    night(0), night(1, workload="decode")
    new = night(2, into=into, **labels)
    assert "the nearest workload is 'train (main)'" in diff(history, new, 1)["refusal"]
    assert "--allow-new" in tpagent("diff", history, new, status=1).stderr
    assert diff(history, new, 0, "--allow-new")["verdict"] == "no_baseline"


def test_failed_runs_are_no_baseline_and_no_sign_of_a_wrong_label(night, tmp_path):
    history = tmp_path / "history"
    night(0, workload="decode", exit_status=1)
    assert diff(history, night(1), 0)["verdict"] == "no_baseline"
    assert diff(history, night(2, workload="decode"), 0)["verdict"] == "no_baseline"


def test_the_trunk_does_not_go_by_a_branch(night, tmp_path):
    night(0, branch="fix")
    assert "'train (fix)'" in diff(tmp_path / "history", night(1), 1)["refusal"]


def test_an_empty_history_passes(night, tmp_path):
    history, new = tmp_path / "history", night(0, into="new")
    (history / "nodes").mkdir(parents=True)
    assert diff(history, new, 0)["verdict"] == "no_baseline"
    (history / "README").write_text("Summaries go here.")
    assert diff(history, new, 0)["verdict"] == "no_baseline"
    assert "cannot read" in tpagent("diff", tmp_path / "mistyped", new, status=1).stderr


@pytest.mark.parametrize("damage", ["cut", "compressed", "linked"])
@pytest.mark.parametrize("into", ["history", "new"])
def test_a_history_that_cannot_be_read_never_passes(night, tmp_path, damage, into):
    old = night(0)
    if damage == "cut":
        old.write_bytes(old.read_bytes()[:-20])
    elif damage == "compressed":
        old.rename(f"{old}.gz")
    else:
        old.unlink()
        old.symlink_to(tmp_path / "unmounted")
    new = night(1, into=into)
    assert old.name in diff(tmp_path / "history", new, 1)["refusal"]
    tpagent("diff", tmp_path / "history", new, status=1)


def slurm_job(shared, job, start_ns, steps=1):
    """Two nodes' files for each step, and their merge, as tpagent-slurm leaves them."""
    for step in range(steps):
        for rank in range(2):
            name = f"{job}.0.{step}"
            trace = Trace(shared.parent / f"{name}.{rank}")
            start = WALL_NS + start_ns + step * 10**12 + rank * 1000
            place = {"rank": rank, "world_size": 2, "host": f"n{job}-{rank}", "job": str(job), "run": name}
            with trace.process(wall_ns=start, labels={"workload": "train"}, **place) as process:
                process.launch(process.kernel("k"), 100_000)
            summarize(shared / "nodes" / str(job) / f"{name}.n{rank}.tps", trace.folder)
    return summarize(shared / "jobs" / f"{job}.tps", shared / "nodes" / str(job), "--run", "all")


@pytest.mark.parametrize("steps", [1, 2])
def test_slurms_summaries_are_a_history_of_jobs_even_if_they_overlap(tmp_path, steps):
    shared = tmp_path / "tpagent-summaries"
    *earlier, new = (slurm_job(shared, 101 + i, start, steps) for i, start in enumerate([0, 500, NIGHT_NS]))
    result = diff(shared, new, 0)
    assert [run["path"] for run in result["baseline"]] == [str(path) for path in earlier]
    assert result["total"]["before"]["count"] == 2 * steps


def test_the_interleaved_files_of_two_runs_are_two_runs(tmp_path):
    shared = tmp_path / "shared"
    *_, new = (slurm_job(shared, 101 + i, start) for i, start in enumerate([0, 500, NIGHT_NS]))
    assert len(diff(shared / "nodes", new, 0)["baseline"]) == 2


def test_an_archive_of_all_nights_adds_no_run_and_merges_none(night, tmp_path):
    history = tmp_path / "history"
    summarize(history / "archive.tps", *(night(number) for number in range(3)))
    result = diff(history, night(3), 0)
    assert (commits(result), result["changes"]) == (["c0", "c1", "c2"], [])
