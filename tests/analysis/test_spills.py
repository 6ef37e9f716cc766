"""Local memory is called a spill only where registers ran out, and only in kernels that matter."""

from support.analysis import report
from support.traces import Trace


def test_only_real_spills_in_kernels_that_matter(tmp_path):
    kernels = {
        # Name: local bytes, registers, threads, duration.
        "all_registers": (24, 255, 128, 9000),
        "large_block": (16, 168, 384, 8000),
        "two_blocks_asked_for": (200, 128, 256, 7000),
        "sine": (32, 64, 128, 9000),
        "local_array": (256, 32, 256, 9000),
        "ncclDevKernel_AllReduce": (1736, 96, 640, 9_000_000),
        "negligible": (800, 255, 128, 100),
    }
    with Trace(tmp_path).process() as process:
        for name, (size, registers, threads, ns) in kernels.items():
            process.launch(process.kernel(name, local_bytes=size), ns, registers=registers, block=[threads])
        process.launch(process.triton_kernel("triton_sine", local_bytes=32), 9000, registers=58)
        process.launch(process.triton_kernel("triton_tiles", local_bytes=2048), 6000, registers=32)
    names = [spill["name"] for spill in report(tmp_path)["spills"]]
    assert names == ["all_registers", "large_block", "two_blocks_asked_for", "triton_tiles"]
