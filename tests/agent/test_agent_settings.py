"""The TPAGENT_* variables, as people type them, and where a process gets its identity."""

import itertools
import shutil

import pytest
from agent_harness import ANY, range_path

from support import AGENT
from support.recording import Recording

SCRIPT = "init; push r; launch k; pop; sync"
ALL = {"python", "native", "args", "nvtx", "ir", "host", "ops", "nccl", "gpu"}


@pytest.mark.parametrize(
    ("value", "collectors"),
    [
        ("", ALL),
        ("ALL", ALL),
        ("None", set()),
        (" Native , NVTX,", {"native", "nvtx"}),
        ("args,args", {"args"}),
        ("all,-ir", ALL - {"ir"}),
        ("-python, -args", ALL - {"python", "args"}),
    ],
)
def test_collectors_are_read_as_typed(record, value, collectors):
    trace = record(SCRIPT, TPAGENT_COLLECT=value)
    assert sorted(trace.process.header.collectors) == sorted(collectors)
    assert len(trace.runs) == len(trace.launches) == 1


@pytest.mark.parametrize(("native", "args", "nvtx"), list(itertools.product([False, True], repeat=3)))
def test_collectors_work_in_any_combination(record, native, args, nvtx):
    chosen = ["none", *["native"] * native, *["args"] * args, *["nvtx"] * nvtx]
    trace = record(SCRIPT, TPAGENT_COLLECT=",".join(chosen))
    (run,) = trace.runs
    assert bool(run.launch.site.native_stack) == native
    assert bool(run.launch.arguments and run.launch.arguments.raw) == args
    assert (range_path(run.launch.range), len(trace.spans)) == ((["r"], 1) if nvtx else ([], 0))
    assert run.duration_ns == 1000


@pytest.mark.parametrize("value", ["off", " OFF "])
def test_off_subscribes_to_nothing_starts_no_thread_and_writes_no_file(start, value):
    script = f"{SCRIPT}; get subscribers; get kernel_records"
    session, bare = start(script, TPAGENT_COLLECT=value), start(script, CUDA_INJECTION64_PATH=None)
    assert session.thread_names() == bare.thread_names()
    trace = session.finish()
    assert trace.figures == {"subscribers": [0], "kernel_records": [0]}
    assert not trace.folder.exists()


def test_starting_the_agent_twice_records_once(record_python):
    trace = record_python("load_twice.py", AGENT)
    assert (len(trace.processes), len(trace.runs)) == (1, 2)


def test_loading_a_second_copy_of_the_agent_records_once(record_python, tmp_path):
    trace = record_python("load_twice.py", shutil.copy(AGENT, tmp_path), warnings=ANY)
    assert len(trace.warnings) <= 1
    assert (len(trace.processes), len(trace.runs)) == (1, 2)
    assert trace.complete_report()["executions"] == 2


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TPAGENT_COLLECT", "natve"),
        ("TPAGENT_COLLECT", "one,two"),
        ("TPAGENT_START", "later"),
        ("TPAGENT_LOG", "loud"),
        ("TPAGENT_LABELS", "no-equals-sign"),
        ("TPAGENT_UMASK", "99"),
        ("TPAGENT_MAX_MODULE_MEMORY", "-1M"),
        *[("TPAGENT_MAX_DISK", value) for value in ["lots", "-1G", "0", "2X", "nan", "1e30G", "1\n2"]],
        *[("TPAGENT_BUDGET", value) for value in ["0", "0%", "-1%", "cheap", "nan", "inf%", "1%%"]],
    ],
)
def test_a_wrong_value_gets_one_warning_and_the_program_runs_on(record, name, value):
    trace = record(f"{SCRIPT}; echo unharmed", warnings=1, output=["unharmed"], **{name: value})
    assert name in trace.warnings[0]
    assert name != "TPAGENT_BUDGET" or "0.5%" in trace.warnings[0]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[
            ("TPAGENT_MAX_DISK", value)
            for value in ["2G", "2gb", "2 GiB", "1.5g", " 500M ", "1048576", "1T", ""]
        ],
        *[("TPAGENT_START", value) for value in ["NOW", " now ", ""]],
        *[("TPAGENT_LOG", value) for value in ["WARN", "Error"]],
    ],
)
def test_a_right_value_gets_no_warning(record, name, value):
    assert len(record(SCRIPT, **{name: value}).runs) == 1


@pytest.mark.parametrize("value", ["0.5%", " 0.5 % ", ".5%", "0.005"])
def test_budgets_are_read_as_typed(record, value):
    assert record(SCRIPT, TPAGENT_BUDGET=value).process.header.budget == pytest.approx(0.005)


def test_the_error_level_silences_warnings(record):
    assert len(record(SCRIPT, TPAGENT_LOG="error", TPAGENT_MAX_DISK="lots").runs) == 1


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "tpagent-trace"),
        ({"TRITON_TRACE": "logs"}, "logs"),
        ({"TRITON_TRACE": "logs", "TPAGENT_DIR": "a/b/c/"}, "a/b/c"),
        ({"TPAGENT_DIR": 'it\'s "here"\n\udcff'}, 'it\'s "here"\n\udcff'),
        (
            {
                "TPAGENT_DIR": "%h/%j-%r/%u",
                "SLURMD_NODENAME": "n1",
                "TPAGENT_JOB": "9",
                "RANK": 3,
                "USER": "ada",
            },
            "n1/9-3/ada",
        ),
    ],
)
def test_the_trace_folder_follows_the_variables(record, tmp_path, variables, expected):
    record(SCRIPT, **{"TPAGENT_DIR": None, **variables})
    assert len(Recording(tmp_path / expected).runs) == 1


def test_a_job_or_host_name_cannot_lead_out_of_the_folder(record, tmp_path):
    record(SCRIPT, TPAGENT_DIR="in/side/%j", TPAGENT_JOB="../..", SLURMD_NODENAME="../../up")
    (segment,) = tmp_path.rglob("*.tpt")
    assert segment.parent.parent == tmp_path / "in" / "side"


def test_a_relative_folder_stays_put_when_the_program_changes_directory(record_python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record_python("change_directory.py", TPAGENT_DIR="trace")
    assert len(Recording(tmp_path / "trace").runs) == 2


@pytest.mark.parametrize(
    ("variables", "kept"),
    [
        ({"TPAGENT_KERNELS": "gemm*, ?dd"}, ["gemm_1", "add"]),
        ({"TRITONPARSE_KERNEL_ALLOWLIST": "[!ag]*,gemm_[0-9]"}, ["gemm_1", "Add2"]),
        ({"TRITONPARSE_KERNEL_ALLOWLIST": "gemm*", "TPAGENT_KERNELS": "add"}, ["add"]),
    ],
)
def test_kernel_globs_leave_others_out_without_a_loss(record, variables, kept):
    launches = "launch gemm_1 stream=s; launch add stream=s; launch Add2 stream=s"
    trace = record(
        f"{launches}; capture g stream=s; {launches}; end; instantiate e g; replay e stream=s; sync",
        **variables,
    )
    assert [run.geometry.name for run in trace.runs] == kept * 2
    assert trace.complete_report()["executions"] == 2 * len(kept)


def test_labels_are_kept(record):
    labels = record(SCRIPT, TPAGENT_LABELS="workload=gpt, commit = abc ,note=a=b,").process.header.labels
    assert {pair.key: pair.value for pair in labels} == {"workload": "gpt", "commit": "abc", "note": "a=b"}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (
            {"RANK": 3, "WORLD_SIZE": 8, "SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 2},
            {"rank": 3, "world_size": 8},
        ),
        ({"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 2}, {"rank": 1, "world_size": 2}),
        *(
            (
                {"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 2, f"{mpi}_RANK": 5, f"{mpi}_SIZE": 8},
                {"rank": 5, "world_size": 8},
            )
            for mpi in ("OMPI_COMM_WORLD", "PMI", "MV2_COMM_WORLD")
        ),
        *(
            (
                {
                    "SLURM_JOB_ID": 7,
                    "SLURM_STEP_ID": step,
                    "OMPI_COMM_WORLD_RANK": 1,
                    "PMIX_NAMESPACE": "n@1",
                },
                {"run": "7.0.mpirun-n@1"},
            )
            for step in (None, 0)
        ),
        *(
            ({"SLURM_JOB_ID": 7, "SLURM_STEP_ID": step}, {"run": "7.0.batch"})
            for step in (None, -5, 2**32 - 5)
        ),
        ({"OMPI_COMM_WORLD_RANK": 5, "OMPI_COMM_WORLD_SIZE": 6, "PMI_RANK": 1}, {"rank": 5, "world_size": 6}),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 8}, {"rank": 0, "world_size": 0}),
        ({"PMI_RANK": 1, "PMI_SIZE": 4}, {"rank": 1, "world_size": 4}),
        ({"RANK": "first"}, {"rank": -1}),
        ({"SLURM_JOB_ID": 7, "SLURM_RESTART_COUNT": 1, "SLURM_STEP_ID": 2}, {"job": "7", "run": "7.1.2"}),
        ({"SLURM_JOB_ID": 9, "SLURM_ARRAY_JOB_ID": 7, "SLURM_ARRAY_TASK_ID": 2}, {"job": "7_2"}),
        ({"SLURM_JOB_ID": 7, "TPAGENT_JOB": "mine", "TPAGENT_RUN": "night"}, {"job": "mine", "run": "night"}),
        ({"PBS_JOBID": "12.head"}, {"job": "12.head"}),
        ({"LSB_JOBID": 13}, {"job": "13"}),
    ],
)
def test_rank_job_and_run_come_from_the_launcher(record, variables, expected):
    header = record(SCRIPT, **variables).process.header
    assert {name: getattr(header, name) for name in expected} == expected
