"""The whole job with real frameworks: start-ups by cause, stalls across ranks, and restarts."""

import json
import sys
from importlib.util import find_spec

import pytest

from support import ROOT
from support.command import tpagent
from support.gpu import python

pytestmark = pytest.mark.alone
UNNAMED = {"host code", "not sampled", "the job's other processes"}


def report(folder, *options):
    return json.loads(tpagent("report", folder, "--json", *options).stdout)


def start_up_causes(trace):
    causes = {}
    for cause in report(trace)["whole_job"]["parts"][0]["causes"]:
        causes[cause["activity"]] = causes.get(cause["activity"], 0) + cause["ns"]
    return causes


@pytest.mark.skipif(not find_spec("vllm"), reason="needs vllm")
def test_a_cold_and_a_warm_start_of_vllm_are_explained(lab, note):
    command = [sys.executable, ROOT / "tests" / "bench" / "real_worker.py", "vllm"]
    cold, warm = (
        lab.start(name, command, VLLM_CACHE_ROOT=lab.folder / "vllm").finish(timeout=400).trace
        for name in ("cold", "warm")
    )
    for trace in cold, warm:
        causes = start_up_causes(trace)
        assert causes.pop("before CUDA started")
        causes.pop("the job's other processes", None)
        named = sum(ns for activity, ns in causes.items() if activity not in UNNAMED) / sum(causes.values())
        note(f"{trace.name}: {named:.1%} of {sum(causes.values()) / 1e9:.1f} s named")
        assert named >= 0.9
        assert {"creating the context", "capturing a CUDA graph"} <= causes.keys()
    first_lines = tpagent("diff", warm, cold, "--judge", "job").stdout.splitlines()[:4]
    assert "compiling +" in " ".join(first_lines)


@pytest.mark.parametrize("every", [None, "10m"])
def test_a_stalling_rank_and_a_restart_are_named(lab, every, note):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*launcher, "--nproc-per-node=2", "--max-restarts=1", python("stalls/ranks.py")[1]]
    trace = lab.start("ranks", command, TPAGENT_RUN="job", TPAGENT_EVERY=every).finish(timeout=300).trace
    note(tpagent("report", trace, "--by", "job").stdout)
    found = report(trace)
    stalls = next(group for group in found["slow_steps"] if "fetch_shard" in group["text"])
    assert (stalls["part"], stalls["first_rank"], stalls["every_steps"]) == ("stall", 1, 40)
    assert sum(step["other_ranks"] for step in stalls["steps"]) >= 6
    (restart,) = found["whole_job"]["restarts"]
    assert restart["lost_ns"] > restart["down_ns"] >= 0 and restart["unsaved_ns"] > 0
    assert "setting up NCCL" in start_up_causes(trace)
