import pytest

from support.analysis import report
from support.machine import Machine
from support.paced import Verdicts
from support.traces import Trace


@pytest.fixture
def machine(tmp_path):
    return Machine(Trace(tmp_path).process(host_collector=True))


@pytest.fixture
def steps_of(machine, tmp_path):
    def finish(*options):
        machine.finish()
        machine.process.close()
        return report(tmp_path, *options)["steps"]

    return finish


@pytest.fixture
def judge(tmp_path):
    return Verdicts(tmp_path)
