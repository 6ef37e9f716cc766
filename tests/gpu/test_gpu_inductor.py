"""Inductor's ways to compile, cache and launch a kernel, and Triton kernels in programs without Python."""

import json
import shutil

import pytest
from tritonparse_parity import parse, read

from support.gpu import python, scenario

pytestmark = pytest.mark.compiles
IR = {"ttir", "ttgir", "llir", "ptx"}


def extensions(kernel):
    return {name.rpartition(".")[2] for name in kernel["file_content"]}


def check_steady_launches(lab, program, launcher_file):
    events = read(lab.export(program, "--all", "--nvtx", "steady"))
    launches = events.launches_of("triton_poi_fused")
    assert len(launches) == len(events.launches) == 5
    for launch in launches:
        arguments = launch["extracted_args"]
        assert list(arguments) == ["in_ptr0", "in_ptr1", "out_ptr0", "xnumel", "XBLOCK"]
        assert (arguments["in_ptr1"]["shape"], arguments["in_ptr1"]["dtype"]) == ([48, 80], "torch.float16")
        assert launch["grid"][0] == -(-arguments["xnumel"]["value"] // arguments["XBLOCK"]["value"])
        assert launcher_file in launch["stack"][-1]["filename"]
    kernel = events.kernels[launches[0]["compilation_metadata"]["hash"]]
    assert extensions(kernel) >= IR
    assert "tl.sigmoid" in kernel["python_source"]["code"]
    assert (kernel["pt_info"]["frame_id"], kernel["pt_info"]["frame_compile_id"]) == (0, 0)


@pytest.mark.parametrize(("static", "launcher_file"), [(1, "static_"), (0, "nvidia/driver.py")])
def test_launcher_with_cold_and_warm_caches(lab, static, launcher_file):
    for warm in (False, True):
        program = lab.record(
            python("inductor.py", "jit"), TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER=static, TPAGENT_VERIFY=1
        )
        made = json.loads(program.output)
        assert made["graph_cache_hit"] == warm
        # For the ordinary launcher Inductor calls Triton's compiler even then.
        assert made["compiled_here"] == (not warm) or not static
        check_steady_launches(lab, program, launcher_file)


def test_compiled_in_worker_processes(lab):
    program = lab.record(python("inductor.py", "workers"), TORCHINDUCTOR_COMPILE_THREADS=2)
    assert not json.loads(program.output)["compiled_here"]
    assert len(program.recording.processes) == 1
    check_steady_launches(lab, program, "static_")


@pytest.mark.slow
def test_aot_inductor(lab):
    program = lab.record(python("inductor.py", "aot"))
    events = parse(lab.export(program, "--all", "--nvtx", "steady"))
    launches = events.launches_of("triton_poi_fused")
    assert len(launches) == 5
    kernel = events.kernels[launches[0]["compilation_metadata"]["hash"]]
    assert any(".entry triton_poi_fused" in text for text in kernel["file_content"].values())


def test_triton_cubin_without_python(lab):
    lab.start_bare("compile", python("cached_kernel.py")).finish()
    (cached,) = lab.folder.glob("cache0/triton/*/fill.cubin")
    (lab.folder / "lone").mkdir()
    lone = shutil.copy(cached, lab.folder / "lone")
    for cubin, expected in [(cached, IR), (lone, {"ptx"})]:
        program = lab.record(scenario("run_cubin", cubin, "fill", 128))
        (kernel,) = parse(lab.export(program)).kernels_named("fill")
        assert extensions(kernel) >= expected
        assert ".entry fill" in kernel["file_content"]["fill.ptx"]
