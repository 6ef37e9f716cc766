"""Keeps the caller's settings out of every test, and says which tests run where."""

import os

import pytest

import support

AMBIENT_PREFIXES = (
    "TPAGENT_",
    "SLURM",
    "TRITON_TRACE",
    "TRITONPARSE_",
    "OMPI_COMM_WORLD_",
    "PMI_",
    "PMIX_",
    "MV2_",
)
AMBIENT_NAMES = {
    "COLUMNS",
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


def pytest_ignore_collect(collection_path):
    """These test scripts, packages and GPUs, which users meet without sanitizers."""
    tests = support.ROOT / "tests"
    return True if collection_path in (tests / "deploy", tests / "gpu") and support.sanitizers() else None


def shared_fixtures(item):
    """Names the fixtures that the test shares with others of its file, with their parameters."""
    indices = item.callspec.indices if hasattr(item, "callspec") else {}
    definitions = sorted(item._fixtureinfo.name2fixturedefs.items())
    shared = [name for name, (*_, fixture) in definitions if fixture.scope in ("class", "module")]
    return [f"{name}{indices.get(name, '')}" for name in shared]


# Before pytest-xdist reads the groups.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if support.sanitizers():
        plain = [item for item in items if item.get_closest_marker("plain_build")]
        items[:] = [item for item in items if not item.get_closest_marker("plain_build")]
        config.hook.pytest_deselected(items=plain)
    if config.pluginmanager.hasplugin("xdist"):
        # Each worker would set such a fixture up again, so its tests go to one.
        for item in items:
            if fixtures := shared_fixtures(item):
                item.add_marker(pytest.mark.xdist_group("-".join([item.path.stem, *fixtures])))
