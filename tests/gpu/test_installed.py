"""The package that TPAGENT_TEST_PACKAGE names (a .deb or a wheel, from deploy/package), on a real GPU."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from support import ROOT
from support.gpu import TIMEOUT, missing_gpu, wheel_cupti

STEPS = 25
TORCH_JOB = f"""
import torch
import torch.distributed as distributed

distributed.init_process_group("gloo")
values = torch.zeros(1 << 20, device="cuda")
for _ in range({STEPS} * (distributed.get_rank() + 1)):
    values.add_(1)
total = values[:1].cpu()
distributed.all_reduce(total)
assert total.item() == 3 * {STEPS}
distributed.destroy_process_group()
"""

pytestmark = pytest.mark.skipif(bool(missing_gpu()), reason=f"needs a GPU: {missing_gpu()}")


def run(*command, cwd=None, **variables):
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, timeout=TIMEOUT
    )
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    return result


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The bin folder of the package, unpacked outside the checkout."""
    if not os.environ.get("TPAGENT_TEST_PACKAGE"):
        pytest.skip("TPAGENT_TEST_PACKAGE names no package; deploy/package builds them")
    package, folder = ROOT / os.environ["TPAGENT_TEST_PACKAGE"], tmp_path_factory.mktemp("installed")
    if package.suffix == ".deb":
        run("dpkg-deb", "--extract", package, folder)
    else:
        run(sys.executable, "-m", "pip", "install", "--no-index", "--prefix", folder, package)
    return next(folder.rglob("bin/tpagent")).parent


def processes(programs, path):
    return json.loads(run(programs / "tpagent", "report", path, "--by", "process", "--json").stdout)["rows"]


def test_the_package_records_a_two_process_torchrun_job(programs, tmp_path):
    (tmp_path / "job.py").write_text(TORCH_JOB)
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    run(programs / "tpagent", "run", "--", *torchrun, "job.py", cwd=tmp_path, GLOO_SOCKET_IFNAME="lo")
    rows = sorted(processes(programs, tmp_path / "tpagent-trace"), key=lambda row: row["rank"])
    assert [(row["rank"], row["world_size"], row["dropped"], row["untimed"]) for row in rows] == [
        (0, 2, 0, 0),
        (1, 2, 0, 0),
    ]
    # The zeros take one kernel, and each step another.
    assert [sorted(kernel["count"] for kernel in row["kernels"]) for row in rows] == [
        [1, STEPS],
        [1, 2 * STEPS],
    ]


def test_the_nightly_script_runs_twice_and_makes_its_dashboard(programs, tmp_path):
    example = shlex.quote(str(programs / "tpagent-example"))
    (tmp_path / "workloads.conf").write_text(f"example: {example}\n")
    # Other tests may share the GPU, so only a gross slowdown counts.
    nightly = [programs / "tpagent-nightly", "--fail-above=10000%", "workloads.conf", "results"]
    for commit in ("first-night", "second-night"):
        run(*nightly, "--commit", commit, cwd=tmp_path, TPAGENT_CUPTI=str(wheel_cupti() or ""))
    results = tmp_path / "results"
    nights = [processes(programs, summary) for summary in results.glob("history/*.tps")]
    assert [{kernel["name"]: kernel["count"] for kernel in row["kernels"]} for [row] in nights] == [
        {"add": 100, "scale": 1}
    ] * 2
    assert all("The first element is 200." in log.read_text() for log in results.glob("traces/*/log"))
    assert "## example" in (results / "diff.md").read_text()
    assert "second-night" in (results / "dashboard.html").read_text()
