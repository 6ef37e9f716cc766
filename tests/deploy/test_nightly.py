"""The nightly script and the examples that call it, on the fake CUDA libraries."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from deployment import counts, launches, processes, program, report, run, wait_for

from support import ROOT
from support.terminal import ESCAPES, assert_inert


class Nightly:
    def __init__(self, tree, folder):
        self.script, self.folder = tree / "bin" / "tpagent-nightly", folder
        self.config, self.results = folder / "workloads.conf", folder / "tpagent-nightly"

    def workload(self, ns=500_000):
        """Its kernels are so long that the fake GPU has work while a busy machine holds the program up."""
        return shlex.join(program(self.folder / f"step-{ns}", launches(matmul=(200, ns), softmax=(50, 1000))))

    def configure(self, *lines):
        self.config.write_text("\n".join(lines))

    def run(self, *options, status=0, **variables):
        command = [self.script, *options, self.config, self.results]
        return run(*command, status=status, cwd=self.folder, env=variables)

    @property
    def history(self):
        return sorted(self.results.glob("history/*.tps"))

    @property
    def diff(self):
        return (self.results / "diff.md").read_text()


@pytest.fixture
def nightly(tree, tmp_path):
    return Nightly(tree, tmp_path)


def test_quiet_nights_pass_and_a_slower_kernel_exits_3(nightly):
    nightly.configure(
        "# A comment", "", f"train,work=200: {nightly.workload()}", f"decode : {nightly.workload()}"
    )
    for night in range(3):
        nightly.run("--branch=main", "--commit", f"c{night}", TPAGENT_BUDGET="0.5%")
    assert counts(nightly.results / "history") == {"matmul": 1200, "softmax": 300}
    [row] = processes(nightly.history[0])
    assert row["labels"] == {"workload": "train", "work": "200", "branch": "main", "commit": "c0"}

    nightly.configure(f"train,work=200: {nightly.workload(650_000)}", f"decode: {nightly.workload()}")
    result = nightly.run("--branch=main", "--commit=slowcommit", status=3)
    assert "train: regressed" in result.stderr
    assert "decode: no regression" in result.stderr
    assert "matmul" in nightly.diff.split("\n## decode")[0]
    assert "slowcommit" in (nightly.results / "dashboard.html").read_text()
    nightly.run("--branch=main", "--fail-above=50%")


def test_a_regression_fails_each_night_until_it_is_accepted(nightly, tree):
    for night, (ns, status) in enumerate([(500_000, 0), (500_000, 0), *[(650_000, 3)] * 3]):
        nightly.configure(f"train: {nightly.workload(ns)}")
        nightly.run(f"--commit=c{night}", status=status)
    assert "Slower since commit `c2`" in nightly.diff
    run(tree / "bin" / "tpagent", "accept", nightly.results / "history", "c2", "--reason", "meant")
    nightly.run("--commit=c5")


def stepping(nightly, name, *nights):
    """A line of the list, whose runs write the traces of those Nights in turn."""
    queue = nightly.folder / f"{name}.queue"
    queue.write_text("\n".join(nights))
    code = f"""
import os, pathlib, time
from support.nights import Night, write_steps
queue = pathlib.Path({str(queue)!r})
night, _, rest = queue.read_text().partition("\\n")
queue.write_text(rest)
labels = dict(pair.split("=") for pair in os.environ["TPAGENT_LABELS"].split(","))
header = dict(run=os.environ["TPAGENT_RUN"], wall_ns=time.time_ns(), labels=labels)
write_steps(pathlib.Path(os.environ["TPAGENT_DIR"]), eval(night), 2, **header)
"""
    script = nightly.folder / f"{name}.py"
    script.write_text(code)
    return f"{name}: PYTHONPATH={ROOT / 'tests'} {sys.executable} {script}"


USUAL, UNSURE = "Night(60)", "Night(64, steps=12, spread=0.3)"


@pytest.mark.parametrize(
    ("tries", "options", "status"),
    [
        ([UNSURE] * 3, [], 4),
        ([UNSURE], ["--tries=1"], 4),
        ([UNSURE, "Night(58)"], [], 0),
        ([UNSURE, "no such night"], [], 1),
    ],
)
def test_an_inconclusive_workload_is_run_again_up_to_a_limit(nightly, tries, options, status):
    nightly.configure(stepping(nightly, "train", USUAL, *tries, USUAL))
    nightly.run()
    result = nightly.run(*options, status=status)
    assert (nightly.folder / "train.queue").read_text() == USUAL
    assert "train: inconclusive after try 1" in result.stderr
    assert nightly.diff.count("\n### ") + nightly.diff.count("**Failed**") == 1
    assert (f"{len(tries)} tries are judged together" in nightly.diff) == (len(tries) > 1 and status != 1)


@pytest.mark.parametrize(("other", "status"), [("Night(80)", 3), ("no such night", 1)])
def test_a_regression_and_a_failure_outrank_an_inconclusive_workload(nightly, other, status):
    nightly.configure(stepping(nightly, "other", USUAL, other), stepping(nightly, "train", USUAL, UNSURE))
    nightly.run()
    assert "train: inconclusive" in nightly.run("--tries=1", status=status).stderr


def test_a_list_saved_on_windows_names_the_same_workloads(nightly):
    nightly.config.write_text(f"train: {nightly.workload()}\n", encoding="utf-8-sig", newline="\r\n")
    nightly.run()
    [row] = processes(nightly.history[0])
    assert row["labels"] == {"workload": "train"}


def test_a_failed_workload_is_shown_and_stops_nothing(nightly):
    nightly.configure(
        f"crashes: {nightly.workload()}; exit 5",
        "silent: true",
        'damaged: mkdir -p "$TPAGENT_DIR"; echo junk >"$TPAGENT_DIR/host.1.a.0.tpt"',
        "hangs: sleep 600",
        f"fine: {nightly.workload()}",
    )
    result = nightly.run("--timeout=5", status=1)
    for reason in ("exit status 5", "it recorded no kernel", "it ran for more than 5 seconds"):
        assert f"**Failed**: {reason}." in nightly.diff
        assert reason in (nightly.results / "dashboard.html").read_text()
    assert "fine: no regression" in result.stderr
    assert len(nightly.history) == 5


def test_a_failed_night_does_not_enter_the_baseline(nightly):
    nightly.configure(f"train: {nightly.workload()}")
    nightly.run()
    nightly.configure(f"train: {nightly.workload(100_000)}; false")
    for _ in range(3):
        nightly.run(status=1)
    nightly.configure(f"train: {nightly.workload(650_000)}")
    nightly.run(status=3)
    nightly.configure(f"train: {nightly.workload()}")
    nightly.run()


def test_old_traces_go_and_summaries_stay(nightly):
    nightly.configure(f"train: {nightly.workload()}")
    for _ in range(3):
        nightly.run()
    old, unsummarised, recent = sorted(nightly.results.glob("traces/*"))
    nightly.history[1].unlink()
    for folder, days in ((old, 8), (unsummarised, 8), (recent, 6)):
        os.utime(folder, (0, folder.stat().st_mtime - days * 86400))
    nightly.run()
    assert [folder.exists() for folder in (old, unsummarised, recent)] == [False, True, True]
    assert len(nightly.history) == 3


def test_names_stay_text(nightly):
    name = "../$(touch made) <b>`x`|'\"%h"
    nightly.configure(f"{name}: {nightly.workload()}")
    nightly.run("--branch", "a,commit=b")
    [row] = processes(*nightly.history)
    assert row["labels"] == {"workload": name, "branch": "a_commit=b"}
    assert "## ../\\$(touch made) \\<b\\>\\`x\\`\\|'\"%h\n" in nightly.diff
    assert not list(nightly.folder.rglob("made"))


def test_times_and_labels_are_read_as_typed(nightly):
    nightly.configure(f"train lr=1, Work=1,000: {nightly.workload()}")
    nightly.run("--timeout=1h30m")
    [row] = processes(*nightly.history)
    assert row["labels"] == {"workload": "train lr=1", "work": "1,000"}
    (old,) = nightly.results.glob("traces/*")
    os.utime(old, (0, old.stat().st_mtime - 2 * 3600))
    nightly.run("--keep-days=3hr", TPAGENT_DEFAULT_BUDGET="0.5%")
    assert old.exists() and report(nightly.history[1])["coverage"] == 1
    nightly.configure("hangs: sleep 600")
    assert "more than 1 seconds" in nightly.run("--timeout=00:00:01", "--keep-days=1hr", status=1).stderr
    assert not old.exists()


def test_no_escape_is_passed_on(nightly):
    nightly.results = nightly.folder / f"results{ESCAPES}"
    nightly.configure(f"train{ESCAPES}: {nightly.workload()}")
    assert_inert(nightly.run().stderr + nightly.diff)
    assert_inert(nightly.run(f"--{ESCAPES}", status=2).stderr)


def test_a_second_run_stays_out_and_sigterm_stops_the_workload(nightly):
    pid_file = nightly.folder / "pid"
    nightly.configure(f"long: echo $$ >{pid_file}; exec sleep 600")
    with subprocess.Popen([nightly.script, nightly.config, nightly.results]) as first:
        try:
            pid = wait_for(lambda: pid_file.exists() and pid_file.read_text().strip(), "the workload")
            assert "another nightly run" in nightly.run(status=1).stderr
        finally:
            first.send_signal(signal.SIGTERM)
    assert first.returncode == 143
    assert not Path("/proc", pid).exists()
    assert report(*nightly.history)["failures"] == ["it was interrupted"]


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path("/proc", pid, "stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def leaving_a_worker(nightly):
    """Starts a process in a session of its own, as torchrun does. Returns the command and the pid's file."""
    file = nightly.folder / "pid"
    worker = f"setsid sh -c 'echo $$ >{file}; exec sleep 600' & until [ -s {file} ]; do sleep 0.1; done"
    return f"{nightly.workload()}; {worker}", file


def test_a_workloads_leftover_processes_end_with_it(nightly):
    command, pid_file = leaving_a_worker(nightly)
    nightly.configure(f"train: {command}")
    nightly.run()
    assert not is_running(pid_file.read_text().strip())


def test_a_killed_run_leaves_no_process_and_the_next_one_files_its_trace(nightly):
    command, pid_file = leaving_a_worker(nightly)
    nightly.configure(f"train: {command}; sleep 600")
    with subprocess.Popen([nightly.script, nightly.config, nightly.results], start_new_session=True) as first:
        pid = wait_for(lambda: pid_file.exists() and pid_file.read_text().strip(), "the worker")
        os.killpg(first.pid, signal.SIGKILL)
    wait_for(lambda: not is_running(pid), "the worker's end")
    (killed,) = nightly.results.glob("traces/*")
    nightly.configure(f"train: {nightly.workload()}")
    assert "was interrupted" in nightly.run("--keep-days=0").stderr
    assert not killed.exists()
    kept = report(nightly.history[0])
    assert (kept["executions"], kept["failures"]) == (250, ["it was interrupted"])


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["a: touch ran", "no colon"], [], "workloads.conf:2: expected NAME"),
        (["a: touch ran", "a,work=2: true"], [], "line 1 has this workload already"),
        (["a:"], [], "workloads.conf:1: expected NAME"),
        (["# nothing"], [], "lists no workload"),
        (["a: touch ran"], ["--keep-days=-1"], "--keep-days takes"),
        (["a: touch ran"], ["--fail-above=much"], "--fail-above takes"),
        (["a: touch ran"], ["--fail-above=0.05"], "--fail-above takes a percentage with its sign"),
        (["a: touch ran"], ["--timeout=10:00"], "--timeout takes a time"),
        (["a: touch ran"], ["--timeout=0"], "--timeout takes a time above 0"),
        (["a: touch ran", "b,work=4k: true"], [], "workloads.conf:2: work is a positive number"),
        (["a: touch ran", "b,fast: true"], [], "workloads.conf:2: a label is KEY=VALUE"),
        (["a: touch ran"], ["--tries=0"], "--tries takes a number from 1 to 10"),
        (["a: touch ran"], ["--tries=11"], "--tries takes a number from 1 to 10"),
        (["a: touch ran"], ["--fast"], "unknown option --fast"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(nightly, lines, options, message):
    nightly.configure(*lines)
    [line] = nightly.run(*options, status=2).stderr.splitlines()
    assert message in line
    assert not (nightly.folder / "ran").exists()


def test_the_github_actions_example_runs(nightly, tree):
    nightly.configure(f"train: {nightly.workload()}")
    workflow = yaml.safe_load((tree / "share/tpagent/nightly/github-actions.yml").read_text())
    steps = workflow["jobs"]["profile"]["steps"]
    variables = {
        "GITHUB_REF_NAME": "main",
        "GITHUB_SHA": "abc",
        "GITHUB_STEP_SUMMARY": nightly.folder / "shown",
    }
    variables |= {"HOME": nightly.folder, "PATH": f"{tree / 'bin'}:{os.environ['PATH']}"}
    for step in steps:
        if "run" in step:
            run("bash", "-ec", step["run"], cwd=nightly.folder, env=variables)
    assert "## train" in (nightly.folder / "shown").read_text()
    assert (nightly.folder / steps[-1]["with"]["path"].removeprefix("~/")).exists()
    assert processes(*nightly.history)[0]["labels"] == {
        "workload": "train",
        "branch": "main",
        "commit": "abc",
    }


def test_the_example_workloads_are_accepted(nightly, tree):
    nightly.config = tree / "share/tpagent/nightly/workloads.conf"
    nightly.run(status=1)
    assert [line for line in nightly.diff.splitlines() if line.startswith("## ")] == ["## train", "## decode"]
