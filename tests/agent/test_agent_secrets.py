"""What a recording reveals, as the table in docs/cluster.md has it."""

import shutil

import pytest
from agent_harness import PROGRAMS

from support import fake
from support.canaries import canaries, printed, shared_outputs, written

pytestmark = pytest.mark.plain_build

VARIABLES = {
    "HF_TOKEN": "canary_environment_",
    "CUDA_MODULE_LOADING": "canary_listed_",
    "USER": "canary_user_",
    "SLURMD_NODENAME": "canary_host_",
    "TPAGENT_JOB": "canary_job_",
    "TPAGENT_LABELS": "workload=canary_label_",
}
IDENTITY = {"user", "host", "job", "label", "script"}
STACKS = {"folder", "script", "function"}
SUMMARY = IDENTITY | STACKS | {"kernel", "range", "scope", "module", "listed"}
LINES = {"literal", "comment", "middle", "end"}
TRITON = {"constexpr", "source", "file", "ir"}


def record(folder, pause, collect="all"):
    programs = folder.parent / "canary_folder_"
    if not programs.exists():
        programs.mkdir()
        for name in ("canary_script_.py", "signing.py"):
            shutil.copy(PROGRAMS / name, programs)
    arguments = [programs / "canary_script_.py", pause, "--token", "canary_argument_"]
    result = fake.run_python(arguments, folder, VARIABLES | {"TPAGENT_COLLECT": collect})
    assert "RuntimeError: canary_exception_" in result.stderr
    return folder


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return record(folder / "base", "0.002", "-args,-ir"), record(folder / "new", "0.02")


def test_a_trace_has_no_command_line_environment_exception_or_tensor(runs):
    assert canaries(runs[1]) == SUMMARY | LINES | TRITON


def test_collectors_that_are_off_keep_their_part_out(runs, tmp_path):
    assert canaries(runs[0]) == SUMMARY | LINES
    assert canaries(record(tmp_path / "trace", "0", "none")) == IDENTITY | {"kernel", "listed"}


def test_a_summary_and_what_is_made_from_one_have_only_names(runs, tmp_path):
    found = shared_outputs(tmp_path, *runs)
    assert found.pop("summary") == found["report"] == SUMMARY
    assert found.pop("metrics") <= {"job", "host", "kernel"}
    # A cause of the job's time names its function, if that was sampled often enough.
    assert found.pop("clickhouse") - {"function"} == IDENTITY | {"kernel"}
    assert {output: names - SUMMARY for output, names in found.items() if names - SUMMARY} == {}


@pytest.mark.parametrize("form", ["chrome", "perfetto", "pprof", "folded", "csv", "jsonl"])
def test_an_export_adds_at_most_arguments(runs, tmp_path, form):
    found = canaries(written(tmp_path / "export", "export", runs[1], "--format", form))
    assert {"kernel"} <= found <= SUMMARY | {"constexpr"}


def test_a_kernels_own_code_is_shown_from_a_trace(runs, tmp_path):
    page = written(tmp_path / "run.html", "view", runs[1])
    assert canaries(page, printed("kernel", runs[1], "*", "--json")) - SUMMARY == {"source", "ir"}
