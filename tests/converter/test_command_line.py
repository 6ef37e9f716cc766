"""Usage errors, and what is written from the option tables."""

import re
import subprocess

import pytest
from converting import only_line

from support import TPAGENT
from support.command import tpagent

COMMANDS = (
    "run report view kernel export summarize diff accept dashboard metrics ctl dump doctor parse".split()
)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no command"),
        (["frobnicate"], "unknown command 'frobnicate'"),
        (["sumarize"], "unknown command 'sumarize'; did you mean 'summarize'?"),
        (["help", "reprot"], "did you mean 'report'?"),
        (["version"], "did you mean '--version'?"),
        (["export", "t", "--fromat=csv"], "did you mean '--format'?"),
        (["report", "t", "-json"], "did you mean '--json'?"),
        (["report", "t", "--kernels", "a"], "did you mean '--kernel'?"),
        (["report", "t", "--xyzzy"], "see 'tpagent report --help'"),
        (["dump", "t", "--rank", "3-1"], "--rank takes a whole number"),
        (["--frob"], "unknown option '--frob'"),
        (["dump", "t", "--frob\nnicate"], r"unknown option '--frob\nnicate'"),
        (["dump"], "an argument is missing"),
        (["run", "--"], "an argument is missing"),
        (["doctor", "extra"], "unexpected argument 'extra'"),
        (["export", "t"], "--output is required"),
        (["export", "t", "-o"], "--output needs a value"),
        (["export", "t", "-o", ""], "--output takes a path"),
        (["export", "t", "-o", "x", "--format", "xml"], "perfetto, pprof, tritonparse, not 'xml'"),
        (["export", "t", "-o", "x", "--all=yes"], "--all takes no value"),
        (["dump", "t", "--rank", "-1"], "--rank takes a whole number"),
        (["dump", "t", "--from", "nan"], "--from takes a time"),
        (["dump", "t", "--from", "2", "--to", "1"], "--from must be less than --to"),
        (["ctl", "t", "pause"], "start, stop, flush or status"),
        (["ctl", "t", "flush", "--for", "1s"], "--for goes with start and stop"),
    ],
)
def test_wrong_usage_gets_one_line_and_status_2(arguments, cause):
    assert cause in only_line(tpagent(*arguments, status=2))


def test_version():
    assert re.fullmatch(r"tpagent \d+\.\d+\.\d+\n", tpagent("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_manual_and_completion_agree(command):
    assert f"\n  {command} " in tpagent("--help").stdout
    assert tpagent("help", command).stdout == tpagent(command, "--help").stdout
    usage, *lines = tpagent(command, "--help").stdout.splitlines()
    assert usage.startswith(f"Usage: tpagent {command}") and max(map(len, lines)) <= 80
    options = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", "\n".join(lines), re.MULTILINE))
    assert set(complete(command, "--")) == options
    manual = tpagent("--manual").stdout.replace("\\-", "-")
    assert all(re.search(rf"^\.B .*{option}\b", manual, re.MULTILINE) for option in options - {"--help"})


def complete(*words):
    script = 'source <("$0" --completion); COMP_WORDS=(tpagent "$@"); COMP_CWORD=$#'
    script += '; _tpagent; echo "${COMPREPLY[@]}"'
    return subprocess.run(
        ["bash", "-c", script, TPAGENT, *words], capture_output=True, text=True
    ).stdout.split()


def test_completion_knows_commands_and_choices():
    assert complete("ex") == ["export"]
    assert complete("export", "--format", "p") == ["perfetto", "pprof"]


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run([TPAGENT, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "cannot write standard output" in result.stderr


@pytest.mark.plain_build
def test_the_command_needs_only_glibc():
    dynamic = subprocess.run(["readelf", "-d", TPAGENT], capture_output=True, text=True, check=True).stdout
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([a-z]+)", dynamic))
    assert "c" in needed and needed <= {"c", "m", "dl", "pthread", "ld"}
