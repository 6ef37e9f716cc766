"""Left on, the agent gives rare stalls their cause and line, and takes no large batch for one."""

from importlib.util import find_spec

import pytest

from support import stalls
from support.gpu import python

pytestmark = pytest.mark.alone


@pytest.mark.parametrize(("name", "package"), [("server", "vllm"), ("trainer", "peft")])
def test_planted_stalls_are_explained(lab, name, package, note):
    if not find_spec(package):
        pytest.skip(f"needs {package}")
    truth = lab.folder / "truth.json"
    program = lab.start(name, python(f"stalls/{name}.py", truth), TPAGENT_EVERY="10m").finish(timeout=400)
    score = stalls.score(program.trace, truth)
    note(score.summary())
    assert len(score.truth["stalls"]) == stalls.PLANTED and score.truth["large_batches"]
    assert score.passes(), str(score)
