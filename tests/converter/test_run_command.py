"""`tpagent run`, `doctor` and `ctl`, with the real agent on the fake driver."""

import os
import pty
import re
import shutil
import signal
import subprocess
import sys

import pytest
from converting import Dump, only_line

from support import AGENT, TPAGENT, fake
from support.command import tpagent

FAKE_GPU = {
    "LD_LIBRARY_PATH": fake.FOLDER,
    "TPAGENT_CUPTI": "",
    **{name: fake.environment()[name] for name in ("ASAN_OPTIONS", "TSAN_OPTIONS")},
}
THREE_RUNS = "launch add count=3 ns=500\nsync\n"


def record(tmp_path, *options, script=THREE_RUNS, env=None, status=0):
    command = ["run", *options, "--", fake.PROGRAM]
    return tpagent(*command, input=script, env=FAKE_GPU | (env or {}), cwd=tmp_path, status=status)


def test_run_records_and_reports_on_standard_error(tmp_path):
    result = record(
        tmp_path, "-l", "a=1", "--labels=b=2", script=THREE_RUNS + "echo hello\nexit 7\n", status=7
    )
    assert result.stdout == "hello\n" and re.search(r"\badd\b", result.stderr)
    dump = Dump(tmp_path / "tpagent-trace")
    (process,) = dump.of_type("process")
    assert dump.names == ["add"] * 3 and f"recorded run {process['header']['run']} in" in result.stderr
    assert process["header"]["labels"] == [{"key": "a", "value": "1"}, {"key": "b", "value": "2"}]


def test_run_reports_only_its_own_run(tmp_path):
    record(tmp_path, script="launch earlier\nsync\n")
    assert "earlier" not in record(tmp_path).stderr
    assert "loaded no CUDA kernel" in only_line(record(tmp_path, script="init\n"))


def test_run_finds_a_trace_behind_placeholders(tmp_path):
    start = tmp_path / "50%h [x]"
    start.mkdir()
    result = record(start, "-o", "out/rank%r/", env={"RANK": 4, "WORLD_SIZE": 8})
    assert f"in {start}/out/rank4\n" in result.stderr
    assert Dump(start / "out").of_type("process")[0]["header"]["run"] == ""


def test_run_sets_the_variables_and_leaves_the_command_its_own_options(tmp_path):
    options = [
        "--collect",
        "nvtx",
        "--kernels",
        "a*",
        "--budget",
        "1%",
        "--start",
        "paused",
        "--max-disk",
        "1G",
    ]
    result = tpagent("run", "-q", "-o", "t", *options, "--run", "r", "--job", "j", "env", "-0", cwd=tmp_path)
    variables = dict(item.split("=", 1) for item in result.stdout.split("\0") if item)
    assert variables["CUDA_INJECTION64_PATH"] == variables["NVTX_INJECTION64_PATH"] == str(AGENT)
    names = ["DIR", "COLLECT", "KERNELS", "BUDGET", "START", "MAX_DISK", "RUN", "JOB"]
    assert [variables[f"TPAGENT_{name}"] for name in names] == [str(tmp_path / "t"), *options[1::2], "r", "j"]
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--collect", "Off"], "TPAGENT_COLLECT is off"), (["-o", "/proc/none"], "cannot write to")],
)
def test_run_says_why_a_trace_is_empty(tmp_path, options, cause):
    assert cause in record(tmp_path, *options).stderr.splitlines()[-1]


def test_run_finds_the_agent_of_a_moved_tree_or_says_that_it_cannot(tmp_path):
    for folder in ("bin", "lib"):
        (tmp_path / folder).mkdir()
    command = [shutil.copy(TPAGENT, tmp_path / "bin"), "run", "-q", "printenv", "CUDA_INJECTION64_PATH"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "cannot find libtpagent.so" in only_line(result)
    agent = shutil.copy(AGENT, tmp_path / "lib")
    assert subprocess.run(command, capture_output=True, text=True).stdout == f"{agent}\n"


@pytest.mark.parametrize(("command", "status"), [("no-such-program", 127), ("/dev/null", 126)])
def test_run_of_a_command_that_cannot_start(command, status):
    assert f"cannot run {command}" in only_line(tpagent("run", command, status=status))


def test_run_returns_the_signal_that_killed_the_command():
    tpagent("run", "-q", "sh", "-c", "kill -KILL $$", status=128 + signal.SIGKILL)


def test_the_command_inherits_signal_handling_unchanged():
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    show = ["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"]
    bare = subprocess.check_output(show, preexec_fn=prepare)
    assert subprocess.check_output([TPAGENT, "run", "-q", *show], preexec_fn=prepare) == bare


# Exits with 100 for each signal that arrives, plus the last one's number.
COUNT_SIGNALS = """
import signal, sys
awaited = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1]
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print("ready", flush=True)
first = signal.sigwait(awaited)
sys.exit(first + (200 if signal.sigtimedwait(awaited, 0.2) else 100))
"""
COUNTER = [str(TPAGENT), "run", "-q", sys.executable, "-c", COUNT_SIGNALS]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_run_forwards_signals(number):
    with subprocess.Popen(COUNTER, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.send_signal(number)
        assert run.wait(60) == 100 + number


def test_ctrl_c_reaches_the_command_once():
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(["setsid", "--ctty", *COUNTER], stdin=terminal, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        os.write(keyboard, b"\x03")
        assert run.wait(60) == 100 + signal.SIGINT
    os.close(keyboard)
    os.close(terminal)


@pytest.fixture
def bare_python(tmp_path):
    """An interpreter without PyTorch, which takes seconds to import."""
    script = tmp_path / "python"
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    script.chmod(0o755)
    return script


def doctor(tmp_path, python, env, status):
    return tpagent("doctor", "--python", python, env=FAKE_GPU | env, cwd=tmp_path, status=status).stdout


@pytest.mark.plain_build
def test_doctor_starts_the_agent_with_and_without_python(tmp_path, bare_python):
    report = doctor(tmp_path, bare_python, {}, 0)
    assert re.findall(r"^ok +(\w+)", report, re.MULTILINE) == [
        "agent",
        "driver",
        "Python",
        "CUPTI",
        "CUPTI",
        "folder",
    ]
    assert str(fake.CUPTI_13) in report and list(tmp_path.iterdir()) == [bare_python]


@pytest.mark.parametrize(
    ("env", "subject", "fix"),
    [
        (
            {"CUDA_INJECTION64_PATH": "/nowhere/libtpagent.so"},
            "agent",
            f"export CUDA_INJECTION64_PATH={AGENT}",
        ),
        ({"CUDA_INJECTION64_PATH": "libm.so.6"}, "agent", "export CUDA_INJECTION64_PATH"),
        ({"TPAGENT_DIR": "/proc/none/%h"}, "folder", "set TPAGENT_DIR"),
        ({"TPAGENT_COLLECT": "off"}, "setting", "unset TPAGENT_COLLECT"),
        ({"FAKE_CUDA": "fail_cupti=2"}, "CUPTI", "TPAGENT_CUPTI"),
    ],
)
def test_doctor_names_the_fix(tmp_path, env, subject, fix):
    report = doctor(tmp_path, "no-python", env, 1)
    assert re.search(rf"^FAILED +{subject} .*\n +fix: .*{re.escape(fix)}", report, re.MULTILINE)


def test_doctor_without_a_driver(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("broken")
    assert "nvidia-smi must work" in doctor(tmp_path, "no-python", {"LD_LIBRARY_PATH": tmp_path}, 1)


def test_doctor_passes_on_the_warning_for_a_wrong_setting(tmp_path):
    assert re.search(
        "warning +setting +TPAGENT_BUDGET=lots", doctor(tmp_path, "no-python", {"TPAGENT_BUDGET": "lots"}, 0)
    )


def test_ctl_reaches_every_rank_below_a_folder(tmp_path):
    ranks = []
    try:
        for rank in range(2):
            variables = {"RANK": rank, "TPAGENT_START": "paused", "TPAGENT_RUN": "r"}
            environment = fake.environment(tmp_path / "%r", variables)
            ranks.append(subprocess.Popen([fake.PROGRAM], stdin=subprocess.PIPE, env=environment))
            ranks[-1].stdin.write(b"during 120000\nlaunch add\nsleep 5\nend\n")
            ranks[-1].stdin.close()
        while tpagent("dump", tmp_path, status=None).stdout.count('"type":"process"') < 2:
            assert all(rank.poll() is None for rank in ranks)

        def ask(*request):
            answers = tpagent("ctl", tmp_path, *request, "--timeout", "30").stdout
            assert answers.endswith("2 processes answered\n")
            return sorted(re.findall(r": (\S+), \d+ kernel runs?, rank (\d)", answers))

        assert ask("status") == [("paused", "0"), ("paused", "1")]
        assert ask("START", "--for", "1m") == [("recording", "0"), ("recording", "1")]
        assert ask("stop") == [("paused", "0"), ("paused", "1")]
        assert all(end["executions"] > 0 for end in Dump(tmp_path).ends)
        assert not list(tmp_path.glob("*/answers/*"))
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()


def test_ctl_fails_when_nobody_answers(trace):
    trace.process().close(None)
    assert "no process answered" in only_line(
        tpagent("ctl", trace.folder, "start", "--for", "2.5", "--timeout", "50ms", status=1)
    )
    assert not (trace.folder / "control").exists()
    assert "No such file" in only_line(tpagent("ctl", trace.folder / "absent", "status", status=1))
