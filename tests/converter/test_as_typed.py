"""Commands do what was typed, or say what was probably meant."""

import json
import os
import re
import shlex
import signal
import stat
import subprocess

import pytest

from support import SAMPLE, TPAGENT, fake
from support.analysis import report, summarize
from support.command import tpagent
from support.traces import WALL_NS, Trace


@pytest.fixture(params=["trace", "summary"])
def job(request, trace, tmp_path):
    """Runs "first", "second" and "third", each with ranks 0 to 3 on the hosts node0 to node3."""
    for number, run in enumerate(("first", "second", "third")):
        for rank in range(4):
            header = {"run": run, "rank": rank, "host": f"node{rank}", "wall_ns": WALL_NS + number * 10**11}
            with trace.process(**header) as process:
                process.execute("_ZN2at4fillI9MyFunctorEEvPT_", 1000)
                process.execute("matmul_kernel", 1000)
    return (
        trace.folder
        if request.param == "trace"
        else summarize(tmp_path / "all.tps", trace.folder, "--run=all")
    )


@pytest.mark.parametrize(
    ("options", "runs", "ranks"),
    [
        ("--run first --rank 0 --rank 2", ["first"], [0, 2]),
        ("--run first --rank 0,2-3", ["first"], [0, 2, 3]),
        ("--run first --host node1 --host node3", ["first"], [1, 3]),
        ("--run first --run third --rank 1", ["first", "third"], [1]),
    ],
)
def test_repeated_selections_add_up(job, options, runs, ranks):
    rows = report(job, "--by", "process", *options.split())["rows"]
    assert sorted((row["run"], row["rank"]) for row in rows) == [
        (run, rank) for run in runs for rank in ranks
    ]


def test_a_term_that_matches_nothing_gets_the_nearest(job):
    for options, status, term, nearest in [
        ("--run secnod", 1, "--run 'secnod'", "second"),
        ("--run all --host Node2", 1, "--host 'Node2'", "node2"),
        ("--run all --rank 9", 1, "--rank '9'", "3"),
        ("--run all --rank 0 --rank 9", 0, "--rank '9'", "3"),
        ("--run all --kernel matmul", 0, "--kernel 'matmul'", "matmul_kernel"),
        ("--run all --kernel fill --kernel MyFunctor", 0, "--kernel 'MyFunctor'", "*MyFunctor*"),
    ]:
        (line,) = tpagent("report", job, *options.split(), status=status).stderr.splitlines()
        assert line.endswith(f": {term} matches nothing, and the nearest is '{nearest}'")
    assert "no process has that" in tpagent("report", job, "--host=node1", "--rank=2", status=1).stderr


def test_a_mistyped_range_gets_the_nearest(tmp_path):
    fake.run("push forward; launch k; pop; push backward; launch k; pop; sync", tmp_path)
    assert "the nearest is 'forward'" in tpagent("dump", tmp_path, "--nvtx", "foward*").stderr


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        ("export -o a.csv --format tritonparse", None),
        ("export -o a.csv --format csv --launches 5", "do nothing for --format csv"),
        ("report --by nvtx --by stack", "--by takes one value, so 'stack' replaces 'nvtx'"),
        (f"diff {SAMPLE} --fail-above 0.05%", None),
        (f"diff {SAMPLE} --fail-above 5", None),
    ],
    ids=lambda value: (value or "").replace(str(SAMPLE), "sample")[:40],
)
def test_a_likely_slip_keeps_its_meaning_and_gets_a_warning(tmp_path, arguments, warning):
    errors = tpagent(*arguments.split(), SAMPLE, cwd=tmp_path).stderr
    assert warning in errors if warning else "warning" not in errors


@pytest.mark.parametrize(
    "arguments", [f"diff {SAMPLE} {SAMPLE} --fail-above", "dashboard . -o - --threshold"]
)
def test_a_threshold_that_may_be_a_fraction_is_refused(arguments):
    for value in ("0.05", ".5"):
        assert "a percentage with its sign" in tpagent(*arguments.split(), value, status=2).stderr


def test_times_in_options_are_read_as_typed():
    counts = [report(SAMPLE, "--from", time)["executions"] for time in ("0.25", "0m250ms", "00:00:00.25")]
    assert 0 < counts[0] == counts[1] == counts[2] < report(SAMPLE)["executions"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.CSV", "csv"),
        ("a.csv.gz", "csv --gzip"),
        ("a.jsonl", "jsonl"),
        ("a.json.GZ", "chrome --gzip"),
        ("a.pftrace", "perfetto"),
        ("a.pb.gz", "pprof"),
        ("a.folded", "folded"),
    ],
)
def test_export_goes_by_the_extension(tmp_path, name, options):
    assert tpagent("export", SAMPLE, "-o", tmp_path / name).stderr == ""
    tpagent("export", SAMPLE, "-o", tmp_path / "wanted.out", "--format", *options.split())
    assert (tmp_path / name).read_bytes() == (tmp_path / "wanted.out").read_bytes()


@pytest.mark.parametrize("name", ["a.parquet", "a.html", "a.tar.gz", "-"])
def test_export_refuses_an_extension_that_it_does_not_write(tmp_path, name):
    assert "give --format" in tpagent("export", SAMPLE, "-o", name, status=2, cwd=tmp_path).stderr
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("name", ["logs.v2", "logs.json/", "old.csv"])
def test_a_folders_name_gives_tritonparse_logs(tmp_path, name):
    (tmp_path / "old.csv").mkdir()
    tpagent("export", SAMPLE, "-o", name, cwd=tmp_path)
    assert list((tmp_path / name).glob("*.ndjson"))


def test_a_mode_in_an_option_replaces_an_inherited_one():
    command = ["run", "-q", "--budget", "2%", "sh", "-c", "echo $TPAGENT_BUDGET,$TPAGENT_EVERY"]
    assert tpagent(*command, env={"TPAGENT_EVERY": "10m"}).stdout == "2%,\n"


@pytest.mark.parametrize("arguments", [f"report {SAMPLE}", "doctor"], ids=["report", "doctor"])
def test_commands_name_an_unknown_variable(arguments):
    result = tpagent(*arguments.split(), env={"TPAGENT_UMAKS": "022"}, status=None)
    assert len(re.findall("TPAGENT_UMAKS .* nearest is TPAGENT_UMASK", result.stdout + result.stderr)) == 1


@pytest.mark.parametrize(
    ("kind", "value", "answer"),
    [
        ("seconds", "1h30m", "5400"),
        ("seconds", "200ms", "1"),
        ("days", "0.1", "8640"),
        ("percent", "7", "7%"),
    ],
)
def test_parse_answers_a_script(kind, value, answer):
    assert tpagent("parse", kind, value).stdout == f"{answer}\n"


def labels(source):
    text = tpagent("report", source, "--by", "process", "--json").stdout
    return json.loads(re.search(r'"labels":({.*?})', text)[1], object_pairs_hook=sorted)


def test_the_last_label_wins_and_summarize_relabels(tmp_path):
    fake.run("launch k; sync", tmp_path / "t", {"TPAGENT_LABELS": "workload=job,team=a,workload=gpt"})
    assert labels(tmp_path / "t") == [("team", "a"), ("workload", "gpt")]
    first = summarize(tmp_path / "1.tps", tmp_path / "t", "--labels", "team=b", "--labels", " commit = 1 ")
    assert labels(first) == [("commit", "1"), ("team", "b"), ("workload", "gpt")]
    second = summarize(tmp_path / "2.tps", first, "--labels", "commit=2,commit=3")
    assert labels(second) == [("commit", "3"), ("team", "b"), ("workload", "gpt")]
    assert report(second)["kernels"] == report(tmp_path / "t")["kernels"]


def test_run_reports_its_own_process_whatever_the_clock_says(tmp_path):
    """As if the clock had stepped back: the old process is in the future, and the new one in the past."""
    for name, wall_ns in (("earlier", 2**62), ("later", 10**18)):
        with Trace(tmp_path / name).process(run="r", host=name, wall_ns=wall_ns) as process:
            process.execute(name, 1000)
    command = ["run", "--run", "r", "-o", "earlier", "--"]
    assert "nothing was recorded" in tpagent(*command, "true", cwd=tmp_path).stderr
    assert "recorded run r" in tpagent(*command, "cp", "-r", "later/.", "earlier", cwd=tmp_path).stderr


def test_the_manuals_examples_run(tmp_path):
    (tmp_path / "trace").symlink_to(SAMPLE)
    (tmp_path / "base").symlink_to(SAMPLE)
    manual = tpagent("--manual").stdout.partition(".SH EXAMPLES")[2].replace("\\-", "-").replace("\\(aq", "'")
    examples = [shlex.split(line) for line in re.findall(r"^\.B \\&tpagent (.*)", manual, re.MULTILINE)]
    assert len(examples) > 5
    for words in examples:
        # These need a GPU program, a running job and ranks.
        if words[0] not in ("run", "ctl") and "--rank" not in words:
            tpagent(*words, cwd=tmp_path)


def test_output_goes_through_links_and_descriptors(tmp_path):
    export = ["export", SAMPLE, "--format", "folded", "-o"]
    expected = tpagent(*export, "-").stdout
    (tmp_path / "www").mkdir()
    (tmp_path / "www/second").symlink_to("file")
    (tmp_path / "first").symlink_to("www/second")
    for _ in ("dangling", "existing"):
        tpagent(*export, tmp_path / "first")
        assert (tmp_path / "first").is_symlink() and (tmp_path / "www/file").read_text() == expected
    with (tmp_path / "log").open("a") as log:
        print("earlier", file=log, flush=True)
        tpagent(*export, f"/dev/fd/{log.fileno()}", pass_fds=[log.fileno()])
    assert (tmp_path / "log").read_text() == "earlier\n" + expected


def test_a_link_within_an_export_folder_is_replaced(tmp_path):
    tpagent("export", SAMPLE, "-o", tmp_path / "logs")
    (log,) = tmp_path.glob("logs/*.ndjson")
    log.unlink()
    log.symlink_to(tmp_path / "elsewhere")
    tpagent("export", SAMPLE, "-o", tmp_path / "logs")
    assert not log.is_symlink() and not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize(
    ("setting", "own_mask", "modes"),
    [
        ("022", 0o077, (0o755, 0o644)),
        (" 007 ", 0o022, (0o770, 0o660)),
        ("", 0, (0o700, 0o600)),
        ("g+r", 0, (0o700, 0o600)),
    ],
)
def test_the_umask_setting_replaces_the_processes_own(tmp_path, setting, own_mask, modes):
    output = tmp_path / "new/1.tps"
    result = tpagent("summarize", SAMPLE, "-o", output, env={"TPAGENT_UMASK": setting}, umask=own_mask)
    assert tuple(stat.S_IMODE(path.stat().st_mode) for path in (output.parent, output)) == modes
    assert ("not an octal mask" in result.stderr) == (setting == "g+r")


def test_a_killed_command_leaves_no_file(tmp_path):
    """metrics has opened its output when it reads its state, which here blocks."""
    os.mkfifo(tmp_path / "m.prom.state")
    with subprocess.Popen([TPAGENT, "metrics", SAMPLE, "-o", tmp_path / "m.prom"]) as process:
        with (tmp_path / "m.prom.state").open("w"):
            process.kill()
    assert process.returncode == -signal.SIGKILL
    assert os.listdir(tmp_path) == ["m.prom.state"]
