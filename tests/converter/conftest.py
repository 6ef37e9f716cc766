import pytest

from support.traces import Trace


@pytest.fixture
def trace(tmp_path):
    return Trace(tmp_path / "trace")
