"""Late ranks, hangs and the GPU's state, with real NCCL and NVML. The ranks of each job share one GPU."""

import collections
import json
import sys

import pytest

from support.command import tpagent
from support.gpu import python

pytestmark = pytest.mark.alone
PARALLELISMS = ["ddp", "fsdp"]
STEPS = 20
HEALTHY = [f"{program}.{number}" for program in PARALLELISMS for number in range(10)]
LATE = {
    "ddp-compute": "extra_work",
    "fsdp-compute": "extra_work",
    "ddp-late": "next_batch",
    "graph-late": "next_batch",
    "chain-late": "next_batch",
}
HUNG = {
    "ddp-skip": "mismatch",
    "fsdp-skip": "mismatch",
    "ddp-killed": "dead",
    "fsdp-killed": "dead",
    "ddp-absent": "missing",
    "ddp-mismatch": "mismatch",
}


def record(lab, name, jobs, **variables):
    program = lab.start(name, python("collectives.py", *jobs), STEPS=STEPS, **variables)
    return program.finish(timeout=300).trace


def report(folder, *options):
    return json.loads(tpagent("report", folder, "--json", *options).stdout)


class TestRunningJobs:
    @pytest.fixture(scope="class")
    @classmethod
    def jobs(cls, class_lab):
        jobs = [*HEALTHY, *LATE, "ddp-moving", "functions", "graph"]
        return record(class_lab, "running", jobs, AT_ONCE=5, PATIENCE=30, TURN=class_lab.folder / "turn")

    @pytest.mark.parametrize("job", LATE)
    def test_the_late_rank_is_named_with_its_cause(self, jobs, job, note):
        (late,) = report(jobs / job)["late_ranks"]
        note(late["text"])
        assert (late["rank"], late["inferred"]) == (1, False)
        assert LATE[job] in late["text"]

    def test_healthy_runs_have_no_straggler(self, jobs):
        reports = {job: report(jobs / job) for job in HEALTHY}
        assert [job for job, found in reports.items() if found["stragglers"] or found["hang"]] == []
        assert all(found["communication"]["waiting_ns"] is not None for found in reports.values())

    def test_lateness_that_moves_around_blames_no_rank(self, jobs):
        found = report(jobs / "ddp-moving")
        assert found["late_ranks"] == []
        assert found["communication"]["moving_ns"] > 20e6

    @pytest.mark.parametrize(("job", "rounds"), [("functions", STEPS + 1), ("graph", STEPS + 2)])
    def test_counts_and_bytes_are_those_that_the_program_sent(self, jobs, job, rounds):
        counts = collections.Counter()
        for row in report(jobs / job, "--by", "collective")["rows"]:
            assert row["bytes"] == row["count"] * row["size"]
            counts[row["function"], row["size"]] += row["count"]
        sizes = {"all_reduce": 400, "all_gather": 2000, "reduce_scatter": 2000, "broadcast": 56, "reduce": 9}
        assert counts == dict.fromkeys((sizes | {"send": 2000, "recv": 2000}).items(), 3 * rounds)

    def test_one_way_functions_have_no_bandwidth(self, jobs):
        rows = report(jobs / "functions", "--by", "collective")["rows"]
        with_bandwidth = {row["function"] for row in rows if row["bus_bytes_per_second"]}
        assert with_bandwidth == {"all_reduce", "all_gather", "reduce_scatter"}

    def test_the_chrome_export_has_the_elements_that_the_program_sent(self, jobs, tmp_path):
        tpagent("export", jobs / "functions", "--rank", "0", "--format", "chrome", "-o", tmp_path / "a.json")
        fields = ["Collective name", "dtype", "In msg nelems", "Out msg nelems", "Group size"]
        arguments = (
            event.get("args", {}) for event in json.loads((tmp_path / "a.json").read_text())["traceEvents"]
        )
        assert {tuple(map(found.get, fields)) for found in arguments if fields[0] in found} == {
            ("allreduce", "Float", 100, 100, 3),
            ("all_gather", "BFloat16", 1000, 3000, 3),
            ("reduce_scatter", "BFloat16", 3000, 1000, 3),
            ("broadcast", "Long", 7, 7, 3),
            ("reduce", "Byte", 9, 9, 3),
        }

    @pytest.mark.parametrize(
        ("job", "function", "parts"), [("ddp.0", "all_reduce", 1), ("fsdp.0", "reduce_scatter", 3)]
    )
    def test_a_step_reduces_each_gradient_once(self, jobs, job, function, parts):
        rows = report(jobs / job, "--by", "collective", "--rank", "0")["rows"]
        reduced = sum(
            row["bytes"] for row in rows if row["function"] == function and row["type"] == "float32"
        )
        # FSDP pads each parameter to a multiple of the ranks.
        assert reduced == (STEPS + 1) * 2 * 4 * -(-1024 // parts) * (1024 + 1)


class TestHungJobs:
    @pytest.fixture(scope="class")
    @classmethod
    def jobs(cls, class_lab):
        return record(
            class_lab,
            "hung",
            [*HUNG, "ddp-absent.budget,TPAGENT_BUDGET=0.5%"],
            PATIENCE=6,
            TPAGENT_HANG_AFTER="2s",
        )

    @pytest.mark.parametrize("job", [*HUNG, "ddp-absent.budget"])
    def test_the_rank_and_the_kind_of_hang_are_named(self, jobs, job, note):
        hang = report(jobs / job)["hang"]
        note(tpagent("report", jobs / job).stdout.partition("\n\n")[0])
        assert (hang["kind"], hang["entered"]) == (HUNG[job.partition(".")[0]], [0, 2])
        assert [other["rank"] for other in hang["others"]] == [1]


SYMMETRIC_MEMORY = """
import torch, torch.distributed as dist, torch.distributed._symmetric_memory as symmetric
torch.cuda.set_device(0)
dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
group = dist.group.WORLD.group_name
tensor = symmetric.empty(1024, device="cuda").fill_(1)
symmetric.rendezvous(tensor, group).barrier()
torch.ops.symm_mem.one_shot_all_reduce(tensor, "sum", group)
torch.ops.symm_mem.two_shot_all_reduce_(tensor, "sum", group)
torch.cuda.synchronize()
dist.destroy_process_group()
"""


def test_the_kernels_of_symmetric_memory_are_communication(lab):
    program = lab.record([sys.executable, "-c", SYMMETRIC_MEMORY], NCCL_SOCKET_IFNAME="lo")
    (process,) = report(program.trace, "--by", "process")["rows"]
    for part, communicates in {"barrier": True, "one_shot": True, "two_shot": True, "Fill": False}.items():
        assert {kernel["communication"] for kernel in process["kernels"] if part in kernel["name"]} == {
            communicates
        }


def test_a_long_loop_of_products_shows_its_clock(lab, note):
    loop = (
        "import time, torch; a = torch.randn(8192, 8192, device='cuda').bfloat16(); end = time.time() + 4\n"
        "while time.time() < end: [a @ a for _ in range(20)]; torch.cuda.synchronize()"
    )
    program = lab.record([sys.executable, "-c", loop])
    state = program.recording.report()["gpu_state"]
    (line,) = (line for line in tpagent("report", program.trace).stdout.splitlines() if "GPU state" in line)
    note(line)
    assert 500 < state["sm_clock_mhz"]["min"] <= state["max_sm_clock_mhz"]["max"]
    assert state["tensor_use"]["max"] > 0.5
    if state["sm_clock_mhz"]["min"] < 0.9 * state["max_sm_clock_mhz"]["max"]:
        assert "held back by" in line
