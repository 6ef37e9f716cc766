"""What libtpagent.so exports and needs, and how it finds CUPTI."""

import re
import shutil
import subprocess

import pytest
from agent_harness import ANY

from support import AGENT, fake


def tool(*command):
    return subprocess.run([*command, AGENT], capture_output=True, text=True, check=True).stdout


def cupti_in_use(outcome):
    return re.search(r"using CUPTI \S+ at (.*)", outcome.result.stderr)[1]


@pytest.fixture
def driver_alone(tmp_path):
    folder = tmp_path / "driver"
    folder.mkdir()
    shutil.copy(fake.FOLDER / "libcuda.so.1", folder)
    return folder


def test_only_the_injection_entry_points_are_exported():
    names = {line.split()[0] for line in tool("nm", "-D", "--defined-only", "--format=posix").splitlines()}
    assert {"InitializeInjection", "InitializeInjectionNvtx2", "InitializeInjectionNvtxExtension"} <= names
    assert [name for name in names if not name.startswith(("InitializeInjection", "ncclProfiler_v"))] == []


def test_it_needs_only_glibc():
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", tool("readelf", "-d"))
    assert "libc.so.6" in needed
    assert [
        name for name in needed if not re.match(r"lib(c|m|dl|rt|pthread|\w+san)\.so|ld-linux", name)
    ] == []
    assert re.findall(r" U (?:cu[A-Zp]|_?Py|protobuf|deflate)\w*", tool("nm", "-D", "-u")) == []


@pytest.mark.parametrize(
    ("library", "version"), [(fake.CUPTI_12, 24), (fake.CUPTI_13, 130001)], ids=["12", "13"]
)
def test_one_binary_reads_the_records_of_cuda_12_and_13(record, library, version):
    script = "repeat 50; launch k ns=100+$i api=ex grid=4 cluster=2; copy 64; memset 32; end; sync"
    trace = record(script, TPAGENT_CUPTI=library)
    assert trace.process.header.cupti_version == version
    assert trace.durations == list(range(100, 150))
    assert all(run.geometry.cluster == [2, 1, 1] for run in trace.runs)
    assert sorted(transfer.bytes for transfer in trace.transfers) == [32] * 50 + [64] * 50


def test_a_cupti_in_the_process_comes_before_the_variable(record):
    trace = record("plugin profiler; launch k; sync", TPAGENT_CUPTI=fake.CUPTI_12)
    assert trace.process.header.cupti_version == 130001


@pytest.mark.plain_build
def test_a_cuda_12_runtime_gets_cupti_12_from_the_loader_path(record, tmp_path):
    runtime = shutil.copy(fake.FOLDER / "libnvtx_b.so", tmp_path / "libcudart.so.12")
    trace = record(
        "launch k; sync", LD_LIBRARY_PATH=f"{fake.FOLDER}:{fake.CUPTI_12.parent}", LD_PRELOAD=runtime
    )
    assert (trace.process.header.cupti_version, len(trace.runs)) == (24, 1)


@pytest.mark.parametrize(
    ("runtime", "cupti"),
    [
        ("cu13/lib/libcudart.so.13", "cu13/lib/libcupti.so.13"),
        ("cuda_runtime/lib/libcudart.so.12", "cuda_cupti/lib/libcupti.so.12"),
    ],
    ids=["13", "12"],
)
@pytest.mark.plain_build
def test_cupti_is_found_in_the_wheel_beside_the_runtime(record, driver_alone, tmp_path, runtime, cupti):
    runtime, cupti = (tmp_path / "site-packages" / "nvidia" / path for path in (runtime, cupti))
    original = fake.CUPTI_13 if cupti.name.endswith("13") else fake.CUPTI_12
    for source, target in [(fake.FOLDER / "libnvtx_b.so", runtime), (original, cupti)]:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
    trace = record(
        "launch k; sync", warnings=ANY, LD_LIBRARY_PATH=driver_alone, LD_PRELOAD=runtime, TPAGENT_LOG="info"
    )
    assert cupti.samefile(cupti_in_use(trace))
    assert len(trace.runs) == 1


@pytest.mark.parametrize(
    "path", ["/nowhere/libcupti.so", fake.FOLDER / "libnvtx_a.so"], ids=["missing", "foreign"]
)
def test_a_wrong_cupti_gets_one_warning(record, path):
    trace = record("launch k; sync; echo unharmed", warnings=1, output=["unharmed"], TPAGENT_CUPTI=path)
    assert "CUPTI" in trace.warnings[0]
    assert str(path) in trace.warnings[0]


def test_the_agent_is_found_by_its_bare_name(record):
    trace = record(
        "launch k; sync",
        CUDA_INJECTION64_PATH=AGENT.name,
        NVTX_INJECTION64_PATH=None,
        LD_LIBRARY_PATH=f"{fake.FOLDER}:{AGENT.parent}",
    )
    assert len(trace.runs) == 1


def test_the_header_describes_the_process_and_its_gpus(start):
    session = start("now; launch k; sync", SLURMD_NODENAME="node-7", FAKE_CUDA="devices=3")
    trace = session.finish()
    header = trace.process.header
    assert (header.host, header.pid, header.command) == ("node-7", session.process.pid, "fake_program")
    assert (header.rank, header.world_size, header.python_version, header.cuda_version) == (-1, 0, "", 13000)
    assert sorted(header.collectors) == "args gpu host ir native nccl nvtx ops python".split()
    assert trace.figure("now_ns") <= header.start_ns <= trace.runs[0].start_ns
    devices = [(d.index, d.model, d.sm_count, d.compute_capability, d.memory_bytes) for d in header.devices]
    assert devices == [(index, "Fake GPU", 132, 90, 80 << 30) for index in range(3)]
    assert header.devices[0].uuid == "GPU-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadaeaf"
    assert [path.name for path in trace.folder.glob("*.tpt")] == [f"{header.process}.0.tpt"]
    assert header.process.startswith(f"node-7.{header.pid}.")


def test_a_mig_slice_has_the_uuid_that_nvidia_smi_prints(record):
    trace = record("launch k; sync", FAKE_CUDA="mig=1")
    assert trace.process.header.devices[0].uuid == "MIG-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadaeaf"
