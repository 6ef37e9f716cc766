"""The count of other processes on a GPU, with the real NVML."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.alone

CONTAINER = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
START = "import time, torch; a = torch.ones(1 << 20, device='cuda'); print(flush=True)\n"
NEIGHBOUR = [sys.executable, "-c", START + "time.sleep(600)"]
WORKER = [sys.executable, "-c", START + "for _ in range(400): a.sum().item(); time.sleep(0.01)"]


def others_seen(lab, command):
    """The least and the most, or None if no sample had a count."""
    gauge = lab.record(command).recording.report()["gpu_state"].get("other_processes")
    return gauge and (gauge["min"], gauge["max"])


def test_a_neighbour_is_counted(lab, note):
    alone = others_seen(lab, WORKER)
    lab.start_bare("neighbour", NEIGHBOUR).read_line()
    shared = others_seen(lab, WORKER)
    note(f"other processes: {alone} alone, {shared} beside one")
    assert (alone, shared) == ((0, 0), (1, 1))


def test_a_neighbour_outside_the_container_is_counted_or_unknown(lab, note):
    if subprocess.run([*CONTAINER, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    lab.start_bare("neighbour", NEIGHBOUR).read_line()
    shared = others_seen(lab, [*CONTAINER, *WORKER])
    note(f"other processes: {shared}")
    assert shared in (None, (1, 1))
