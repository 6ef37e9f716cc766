"""The count of other processes on a GPU. tests/gpu/test_gpu_sharing.py has the real NVML."""

import json
import os
import subprocess

import pytest
from agent_harness import wait_for

from support import fake
from support.command import tpagent

UNKNOWN = -1
CONTAINER = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]


def counts(folder):
    if not any(folder.glob("*.tpt")):
        return []
    rows = map(json.loads, tpagent("dump", folder).stdout.splitlines())
    return [row["other_processes"] for row in rows if row["type"] == "gpu_sample"]


def count_of_others(folder, listed, wrapper=(), **variables):
    variables |= {"LD_LIBRARY_PATH": f"{fake.FOLDER}:{fake.FOLDER / 'nvml'}", "FAKE_NVML_PROCESSES": listed}
    environment = fake.environment(folder, variables)
    with subprocess.Popen([*wrapper, fake.PROGRAM], env=environment, stdin=subprocess.PIPE) as program:
        program.stdin.write(b"launch a\n")
        program.stdin.flush()
        wait_for(lambda: counts(folder), "a sample of the GPU")
    assert program.returncode == 0
    (count,) = set(counts(folder))
    return count


@pytest.fixture(scope="module")
def container():
    if subprocess.run([*CONTAINER, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    return CONTAINER


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        pytest.param("0:1015", 0, id="alone"),
        pytest.param("0:500 8:505", 1, id="a neighbour inside"),
        pytest.param("0:500", UNKNOWN, id="a neighbour outside"),
        pytest.param("0:300 8:300", UNKNOWN, id="neighbours inside and outside"),
        pytest.param("7001:500 7002:505", 1, id="the host's ids"),
        pytest.param("1:1015 1:1015 1:1015", 2, id="one id for all"),
        pytest.param("1:510 1:510", UNKNOWN, id="one id for all, and a neighbour outside"),
        pytest.param("0:-1", UNKNOWN, id="no sizes"),
        pytest.param("", UNKNOWN, id="no list"),
    ],
)
def test_in_a_container_the_count_is_right_or_unknown(tmp_path, container, listed, expected):
    assert count_of_others(tmp_path / "trace", listed, container) == expected


def test_in_a_container_the_count_needs_the_memory_in_use(tmp_path, container):
    refused = {"FAKE_NVML": "nvmlDeviceGetMemoryInfo_v2"}
    assert count_of_others(tmp_path / "trace", "0:1015", container, **refused) == UNKNOWN


@pytest.mark.skipif(
    os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC, reason="needs the host's pid namespace"
)
@pytest.mark.parametrize(("listed", "expected"), [("0:100 8:-1", 1), ("1:100", UNKNOWN)])
def test_on_the_host_a_list_with_this_process_is_whole(tmp_path, listed, expected):
    assert count_of_others(tmp_path / "trace", listed) == expected
