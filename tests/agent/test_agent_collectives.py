"""The nccl and gpu collectors, and stalls. tests/gpu/test_gpu_collectives.py has the real NCCL and NVML."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from agent_harness import PROGRAMS, wait_for

from support import BUILD, fake
from support.command import tpagent

PLUGINS = BUILD / "gpu"
EAGER = [
    ("all_reduce", 1024, 0, 1, 0),
    ("all_gather", 20, 0, 2, 0),
    ("send", 20, 2, 1, 1),
    ("recv", 24, 0, 1, 0),
    ("send", 20, 2, 2, 0),
    ("reduce", 1024, 2, 3, 0),
    ("all_reduce", 4, 0, 4, 0),
]


def lines(outcome, kind):
    everything = map(json.loads, tpagent("dump", outcome.folder).stdout.splitlines())
    return [line for line in everything if line["type"] == kind]


def columns(outcome, names="function bytes peer sequence more"):
    rows = sorted(lines(outcome, "collective"), key=lambda row: row["start_ns"])
    return [tuple(row[name] for name in names.split()) for row in rows]


def site(version):
    return {"NCCL_PROFILER_PLUGIN": PLUGINS / f"libnccl-profiler-site{version}.so"}


@pytest.mark.parametrize(("newest", "gathered"), [(4, "unknown"), (5, "bfloat16"), (6, "bfloat16")])
def test_each_operation_is_tied_to_its_kernel_and_line(record_python, newest, gathered):
    outcome = record_python("collectives.py", "eager", str(newest))
    assert columns(outcome) == EAGER
    assert columns(outcome, "data_type")[:2] == [("float32",), (gathered,)]
    assert set(columns(outcome, "communicator group_size group_rank")) == {(0xFEDC_BA98_7654_3210, 3, 1)}
    runs = {(run["correlation"], run["start_ns"]) for run in lines(outcome, "execution")}
    assert set(columns(outcome, "correlation start_ns")) == runs
    assert len(runs) == 6
    assert all("eager" in str(row["site"]["python_stack"]) for row in lines(outcome, "collective"))
    last = lines(outcome, "communicator")[-1]
    assert (last["collectives"], last["closed"], last["name"]) == (4, True, "group")


def test_replays_are_numbered(record_python):
    replays = [(function, 1, replay) for replay in (1, 2, 3) for function in ("all_reduce", "send")]
    outcome = record_python("collectives.py", "graph")
    assert columns(outcome, "function sequence replay") == [*replays, ("broadcast", 2, 0)]


def test_sequence_numbers_count_what_is_not_recorded(record_python):
    assert columns(record_python("collectives.py", "paused"), "sequence") == [(1,), (3,)]


@pytest.mark.parametrize(("version", "events"), [(4, 2), (4, 7), (5, 4), (5, 0xF07)])
def test_a_sites_plugin_gets_what_it_would_alone(record_python, version, events):
    variables = site(version) | {"SITE_EVENTS": events}
    alone = record_python("collectives.py", "eager", TPAGENT_COLLECT="all,-nccl", **variables)
    both = record_python("collectives.py", "eager", **variables)
    assert (alone.figure("agent"), both.figure("agent"), both.figure("loaded")) == (0, 1, version)
    assert "site plugin:" in alone.result.stderr
    assert both.result.stderr == alone.result.stderr
    assert [row[:3] for row in columns(both)] == [row[:3] for row in EAGER]


@pytest.mark.parametrize("named_by", ["short name", "file", "default"])
def test_a_sites_plugin_is_found_as_nccl_finds_it(record_python, tmp_path, named_by):
    (tmp_path / "nccl.conf").write_text("# comment\nNCCL_DEBUG=WARN\nNCCL_PROFILER_PLUGIN=site5\n")
    (tmp_path / "libnccl-profiler.so").symlink_to(PLUGINS / "libnccl-profiler-site5.so")
    variables = {
        "short name": {"NCCL_PROFILER_PLUGIN": "site5", "LD_LIBRARY_PATH": f"{fake.FOLDER}:{PLUGINS}"},
        "file": {"NCCL_CONF_FILE": tmp_path / "nccl.conf", "LD_LIBRARY_PATH": f"{fake.FOLDER}:{PLUGINS}"},
        "default": {"LD_LIBRARY_PATH": f"{fake.FOLDER}:{tmp_path}"},
    }
    assert (
        "site plugin: 6 4 0" in record_python("collectives.py", "eager", **variables[named_by]).result.stderr
    )


def test_an_old_plugin_keeps_its_place(record_python):
    outcome = record_python("collectives.py", "eager", warnings=1, **site(3))
    assert "older than NCCL 2.27" in outcome.warnings[0]
    assert (outcome.figures, columns(outcome)) == ({"loaded": [3], "agent": [0]}, [])


def test_a_site_can_forbid_plugins(record_python):
    assert record_python("collectives.py", "eager", NCCL_PROFILER_PLUGIN="none").figure("loaded") == 0


@pytest.mark.parametrize("budget", [None, "0.5%"])
def test_a_hang_is_written_with_its_stack(record_python, budget):
    variables = {"FAULT": "", "TPAGENT_HANG_AFTER": "1s", "TPAGENT_BUDGET": budget}
    outcome = record_python("collectives.py", "hang", status=-9, **variables)
    stall = lines(outcome, "stall")[-1]
    assert stall["time_ns"] - stall["since_ns"] > 1e9
    assert "wait_to_be_killed" in str(stall["threads"][0]["python_stack"])
    assert [operation["sequence"] for operation in lines(outcome, "communicator")[-1]["latest"]] == [
        1,
        2,
        3,
        4,
    ]
    if not budget:
        assert [site["symbol"] for site in stall["open_sites"]] == ["ncclDevKernel_Generic"]


@pytest.mark.alone
@pytest.mark.parametrize(
    ("fault", "kind"), [("absent", "missing"), ("dead", "dead"), ("mismatch", "mismatch")]
)
def test_the_report_of_a_hung_job_tells_its_kind(tmp_path, fault, kind):
    def run_rank(rank):
        variables = {
            "RANK": rank,
            "WORLD_SIZE": 3,
            "FAULT": fault,
            "TPAGENT_HANG_AFTER": "1s",
            "TPAGENT_RUN": "job",
        }
        return fake.run_python([PROGRAMS / "collectives.py", "hang"], tmp_path, variables).returncode

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run_rank, range(3))) == [-9] * 3
    hang = json.loads(tpagent("report", tmp_path, "--json").stdout)["hang"]
    assert (hang["kind"], hang["entered"], [other["rank"] for other in hang["others"]]) == (kind, [0, 2], [1])
    assert (hang["operation"]["function"], hang["operation"]["sequence"]) == ("all_reduce", 4)
    assert "wait_to_be_killed" in tpagent("report", tmp_path).stdout


def await_lines(session, kind, count):
    session.await_runs(1)
    wait_for(lambda: len(lines(session, kind)) >= count, f"{count} lines of type {kind}")


def test_a_stall_ends(start):
    session = start("launch a", TPAGENT_HANG_AFTER="1")
    await_lines(session, "stall", 1)
    session.send("threads 1 detach=1; during 60000; launch a; sleep 20; end; end")
    wait_for(lambda: not lines(session, "stall")[-1]["since_ns"], "the stall's end")
    assert lines(session.finish(), "stall")[0]["since_ns"] > 0


NVML = {"LD_LIBRARY_PATH": f"{fake.FOLDER}:{fake.FOLDER / 'nvml'}"}


def test_what_nvml_refuses_or_lacks_is_unknown(start):
    session = start("launch a", FAKE_NVML="nvmlDeviceGetPowerUsage", **NVML)
    await_lines(session, "gpu_sample", 2)
    first, second, *_ = lines(session.finish(), "gpu_sample")
    assert second == second | {"sm_clock_mhz": 1500, "max_sm_clock_mhz": 1980, "clock_reasons": 4}
    assert second == second | {"power_mw": -1, "temperature_c": -1, "other_processes": 2}
    assert [(sample["sm_use"], sample["dram_use"]) for sample in (first, second)] == [(-1, -1), (25, 105)]


@pytest.mark.parametrize("fault", [{"FAKE_NVML": "nvmlInit_v2"}, {"FAKE_NVML_HANGS": "nvmlGpmSampleGet"}])
def test_a_broken_nvml_costs_only_its_samples(record, fault):
    outcome = record("launch a; sleep 1300; launch a", **fault, **NVML)
    assert (len(lines(outcome, "execution")), lines(outcome, "gpu_sample")) == (2, [])
    assert lines(outcome, "end")[0]["clean"]
