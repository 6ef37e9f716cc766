"""The agent and the command read labels alike: as they were meant, or with a complaint."""

import pytest

from support import SAMPLE, fake
from support.analysis import diff, report, summarize, training_run
from support.command import tpagent
from support.traces import Trace


def labels_of(source):
    return report(source, "--by", "process")["rows"][0]["labels"]


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        ("work=1,000,workload=a", {"work": "1,000", "workload": "a"}),
        ("work = 12,345,678 , 2d=yes", {"work": "12,345,678", "2d": "yes"}),
        ("seed=1,2=b", {"seed": "1", "2": "b"}),
        ("Workload=GPT,WORK=5,Team=a", {"workload": "GPT", "work": "5", "Team": "a"}),
        ("work=1,Work=2", {"work": "2"}),
        ("workload=a b work=5", {"workload": "a b", "work": "5"}),
        ("team=a; workload=b;Commit = c", {"team": "a", "workload": "b", "commit": "c"}),
        ("commit= work=5", {"commit": "", "work": "5"}),
        ("note=with lr=1; x,args=a=b", {"note": "with lr=1; x", "args": "a=b"}),
        ("workload=\"a, lr=1 work=2\" work='3'", {"workload": "a, lr=1 work=2", "work": "3"}),
        ('a="say ""hi""",b="open,c=it\'s', {"a": 'say "hi"', "b": '"open', "c": "it's"}),
    ],
)
def test_labels_are_read_as_meant(tmp_path, typed, labels):
    assert fake.run("launch k; sync", tmp_path / "t", {"TPAGENT_LABELS": typed}).stderr == ""
    assert labels_of(tmp_path / "t") == labels
    assert labels_of(summarize(tmp_path / "1.tps", SAMPLE, "--labels", typed)) == labels_of(SAMPLE) | labels


@pytest.mark.parametrize(
    ("typed", "kept", "cause"),
    [
        *(
            (f"work={value}", {"work": value}, "work is a positive number")
            for value in ("4k", "1,5", "0,125", "1, 000", "1 000", "1,0000", "1.000,5", "0x10", "0", "")
        ),
        ("workload=gpt seed=1", {"workload": "gpt seed=1"}, "separated by commas"),
        ("workload:gpt,a=b", {"a": "b"}, "a label is KEY=VALUE"),
        ("gpt work=5", {"work": "5"}, "a label is KEY=VALUE"),
        ('"workload=gpt"', {}, "a label is KEY=VALUE"),
        ("=1", {}, "a label is KEY=VALUE"),
    ],
)
def test_a_doubtful_label_gets_a_complaint(tmp_path, typed, kept, cause):
    (warning,) = fake.run("launch k; sync", tmp_path / "t", {"TPAGENT_LABELS": typed}).stderr.splitlines()
    assert "TPAGENT_LABELS is not valid" in warning and cause in warning
    assert labels_of(tmp_path / "t") == kept
    assert cause in tpagent("summarize", SAMPLE, "-o", tmp_path / "1.tps", "-l", typed, status=2).stderr


@pytest.mark.parametrize("labels", [{"work": "4,000"}, {"work": "4_000"}, {"work": "4e3"}, {"Work": "4000"}])
def test_diff_reads_the_work_that_a_trace_holds(tmp_path, labels):
    short = training_run(tmp_path / "short", steps=10, labels={"work": "1000"})
    result = diff(short, training_run(tmp_path / "long", steps=40, labels=labels), 0)
    assert (result["new"]["work"], result["changes"]) == (4000, [])


@pytest.mark.parametrize(("second", "status"), [("1e3", 0), ("3000", 1)])
def test_the_processes_of_a_run_must_agree_on_its_work(tmp_path, second, status):
    trace = Trace(tmp_path)
    for rank, work in enumerate(("1000", second)):
        with trace.process(run="r", rank=rank, labels={"work": work}) as process:
            process.execute("k", 1000)
    errors = tpagent("diff", tmp_path, tmp_path, "--fail-above", "5%", status=status).stderr
    assert ("different work labels" in errors) == bool(status)
