"""Keeps the caller's profiling and scheduler settings out of every test."""

import os

import support

AMBIENT_PREFIXES = ("TPAGENT_", "SLURM", "TRITON_TRACE", "TRITONPARSE_", "OMPI_COMM_WORLD_", "PMI_")
AMBIENT_NAMES = {
    "CUDA_INJECTION64_PATH",
    "NVTX_INJECTION64_PATH",
    "RANK",
    "WORLD_SIZE",
    "PBS_JOBID",
    "LSB_JOBID",
}
KEPT_PREFIXES = ("TPAGENT_TEST_", "TPAGENT_CUPTI")


def pytest_configure():
    for name in list(os.environ):
        if (name in AMBIENT_NAMES or name.startswith(AMBIENT_PREFIXES)) and not name.startswith(
            KEPT_PREFIXES
        ):
            del os.environ[name]


def pytest_report_header():
    return f"build: {support.BUILD} (sanitizers: {support.sanitizers() or 'none'})"


def pytest_collection_modifyitems(config, items):
    if support.sanitizers():
        plain = [item for item in items if item.get_closest_marker("plain_build")]
        items[:] = [item for item in items if item not in plain]
        config.hook.pytest_deselected(items=plain)
