"""Set-up of the GPU tests. docs/gpu-tests.md says how to run them."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.gpu import SCENARIOS, Lab, missing_gpu


def pytest_configure(config):
    config.addinivalue_line("markers", "compiles: takes long, so starts first")
    config.addinivalue_line("markers", "slow: takes longer than all the others together")


def pytest_collection_modifyitems(items):
    if not missing_gpu():
        items.sort(key=lambda item: not item.get_closest_marker("compiles"))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if reason := missing_gpu():
        pytest.skip(f"needs a GPU: {reason}")
    if item.get_closest_marker("alone") and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip("needs the GPU to itself: run `pytest tests/gpu -m alone` without -n")
    assert SCENARIOS.exists(), f"{SCENARIOS} is missing: build with nvcc on the path and no sanitizer"


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """The tests of a class share recordings, so they stay on one worker. All others spread out."""
    from xdist.scheduler import LoadScopeScheduling

    class ByClass(LoadScopeScheduling):
        def _split_scope(self, nodeid):
            return "::".join(nodeid.split("::")[:2])

    config.option.loadscopereorder = False
    return ByClass(config, log)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (keep := os.environ.get("TPAGENT_TEST_KEEP")):
        for lab in open_labs:
            target = Path(keep, re.sub(r"[^\w.-]", "_", lab.folder.name))
            unwanted = shutil.ignore_patterns("cache?", "*.export*", "*.parsed")
            shutil.copytree(lab.folder, target, ignore=unwanted, dirs_exist_ok=True)
    return report


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    notes = [f"{r.head_line}: {text}" for r in reports for key, text in r.user_properties if key == "seen"]
    if notes:
        terminalreporter.section("seen on the GPU")
        terminalreporter.line("\n".join(sorted(notes)))


open_labs = []


def open_lab(request, tmp_path_factory):
    with Lab(tmp_path_factory.mktemp(re.sub(r"\W", "_", request.node.name)[-60:])) as lab:
        open_labs.append(lab)
        yield lab
        open_labs.remove(lab)


@pytest.fixture
def lab(request, tmp_path_factory):
    yield from open_lab(request, tmp_path_factory)


@pytest.fixture(scope="class")
def class_lab(request, tmp_path_factory):
    yield from open_lab(request, tmp_path_factory)


@pytest.fixture
def note(record_property):
    """Adds a measurement to the summary at the end of the run."""
    return lambda text: record_property("seen", text)
