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


@pytest.mark.parametrize("unplanned", ["", "Broadcast", "Broadcast AllReduce"])
def test_an_operation_without_a_plan_event_is_recorded_like_any_other(record_python, unplanned):
    """Broadcasts have none from NCCL 2.29.2 on, and symmetric kernels before 2.31."""
    outcome = record_python("collectives.py", "broadcasts", "6", UNPLANNED=unplanned)
    assert columns(outcome, "function bytes peer sequence replay more duration_ns") == [
        ("broadcast", 4, 2, 1, 0, 0, 1000),
        ("all_reduce", 8, 0, 2, 0, 0, 2000),
        ("broadcast", 12, 0, 3, 0, 1, 3000),
        ("broadcast", 16, 1, 4, 0, 0, 3000),
        ("all_reduce", 20, 0, 5, 0, 1, 4000),
        ("broadcast", 24, 0, 6, 0, 0, 4000),
        ("broadcast", 28, 0, 7, 1, 0, 5000),
        ("broadcast", 28, 0, 7, 2, 0, 5000),
    ]


def test_an_operation_whose_kernel_is_not_known_is_only_counted(record_python):
    outcome = record_python("collectives.py", "unclear_kernels", "6", UNPLANNED="Broadcast")
    assert columns(outcome, "function sequence more") == [("all_reduce", 4, 0)]


def test_sequence_numbers_count_what_is_not_recorded(record_python):
    assert columns(record_python("collectives.py", "paused"), "sequence") == [(1,), (3,)]


@pytest.mark.parametrize(
    ("version", "events"), [(4, 2), (4, 7), (5, 4), (5, 0xF07), (5, 0x800), (7, 0xF07), (7, 1 << 15)]
)
def test_a_sites_plugin_gets_what_it_would_alone(record_python, version, events):
    variables = site(version) | {"SITE_EVENTS": events}
    alone = record_python("collectives.py", "eager", "8", TPAGENT_COLLECT="all,-nccl", **variables)
    both = record_python("collectives.py", "eager", "8", **variables)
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


@pytest.mark.parametrize("named_by", ["variable", "file", "home"])
def test_a_list_of_plugins_is_left_to_nccl(record_python, tmp_path, named_by):
    (tmp_path / ".nccl.conf").write_text("NCCL_PROFILER_PLUGIN=site7,site8\n")
    variables = {
        "variable": {"NCCL_PROFILER_PLUGIN": "site7,site8"},
        "file": {"NCCL_CONF_FILE": tmp_path / ".nccl.conf"},
        "home": {"HOME": tmp_path},
    }[named_by]
    unchanged = variables.get("NCCL_PROFILER_PLUGIN", "")
    outcome = record_python("plugin_variable.py", warnings=1, output=[unchanged], **variables)
    assert "NCCL_PROFILER_PLUGIN is a list" in outcome.warnings[0]


def test_an_old_plugin_keeps_its_place(record_python):
    outcome = record_python("collectives.py", "eager", warnings=1, **site(3))
    assert "older than NCCL 2.27" in outcome.warnings[0]
    assert (outcome.figures, columns(outcome)) == ({"loaded": [3], "agent": [0]}, [])


def test_a_plugin_newer_than_the_agent_keeps_its_place(record_python):
    outcome = record_python("collectives.py", "eager", "8", warnings=1, **site(8))
    assert "site8.so is of version 8" in outcome.warnings[0]
    assert (outcome.figures, columns(outcome)) == ({"loaded": [8], "agent": [0]}, [])


def test_a_newer_plugin_that_has_an_older_version_too_runs_beside_the_agent(record_python):
    outcome = record_python("collectives.py", "eager", "9", warnings=1, **site(9))
    assert "older interface than its version 9" in outcome.warnings[0]
    assert (outcome.figure("loaded"), len(site_counts(outcome)), columns(outcome)) == (7, 1, EAGER)


def test_a_plugin_that_nccl_cannot_use_is_named_and_costs_no_collective(record_python):
    outcome = record_python("collectives.py", "eager", "6", warnings=1, **site(7))
    assert "site7.so is not used" in outcome.warnings[0]
    assert columns(outcome) == EAGER


def site_counts(outcome):
    return [line for line in outcome.result.stderr.splitlines() if line.startswith("site plugin:")]


@pytest.mark.parametrize(
    ("masks", "sequences"),
    [
        ({"MASK": 0x42}, [1, 1, 2, 2, 3]),
        ({"MASK": 0xE06}, [1, 1, 2, 2, 3]),
        ({"MASK": -1}, [1, 1, 2, 2, 3]),
        ({"MASK": 0x4}, [1, 1, 0]),
        ({"MASK": 0}, [1, 1]),
        ({"MASK": 0, "LATER_MASK": 0x42}, [1, 1, 0]),
    ],
    ids=["channels", "the agent's own", "all", "transfers", "none", "none and back"],
)
def test_an_operators_mask_is_kept_and_shifts_no_sequence_number(record_python, masks, sequences):
    variables = site(7) | masks | {"SITE_EVENTS": 0x600}
    alone = record_python("collectives.py", "new_mask", "7", TPAGENT_COLLECT="all,-nccl", **variables)
    hides_operations = len(sequences) < 5
    both = record_python("collectives.py", "new_mask", "7", warnings=int(hides_operations), **variables)
    assert both.figure("kept") == 1
    assert len(site_counts(alone)) == 2 and site_counts(both) == site_counts(alone)
    # A number that is not certain is 0. The writer may find that out before it reads the first two.
    found = [sequence for (sequence,) in columns(both, "sequence")]
    assert found[2:] == sequences[2:] and (hides_operations or found == sequences)
    assert lines(both, "communicator")[-1]["uncounted"] == hides_operations


def test_a_mask_that_nccl_keeps_writing_back_costs_no_row(record_python):
    variables = site(7) | {"MASK": 0x42, "SITE_EVENTS": 0x600}
    alone = record_python("collectives.py", "new_mask", "8", TPAGENT_COLLECT="all,-nccl", **variables)
    both = record_python("collectives.py", "new_mask", "8", **variables)
    assert len(site_counts(alone)) == 2 and site_counts(both) == site_counts(alone)
    assert columns(both, "sequence") == [(1,), (1,), (2,), (2,), (3,)]


@pytest.mark.parametrize("newest", ["7", "8"])
def test_recording_goes_on_after_the_last_communicator_has_closed(record_python, newest):
    outcome = record_python("collectives.py", "reopened", newest)
    assert columns(outcome, "function sequence") == [("all_reduce", 1), ("reduce", 1)]


@pytest.mark.alone
def test_a_mask_that_ends_all_events_is_noticed_and_is_no_stall(record_python):
    outcome = record_python("collectives.py", "silenced", warnings=1, TPAGENT_HANG_AFTER="1s")
    assert "mask was set to 0, which hides operations" in outcome.warnings[0]
    last = lines(outcome, "communicator")[-1]
    assert (last["uncounted"], last["latest"], lines(outcome, "stall")) == (True, [], [])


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
            "UNPLANNED": "Broadcast",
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
