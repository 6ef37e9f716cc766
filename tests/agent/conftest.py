"""Fixtures that record a program. Their upper-case keywords are environment variables."""

import itertools
import os
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("agent_harness")

from agent_harness import PROGRAMS, Outcome, Session, script_outcome  # noqa: E402

from support import fake  # noqa: E402

PYTHONS = os.environ.get("TPAGENT_TEST_PYTHONS", sys.executable).split(os.pathsep)


def split(keywords):
    variables = {name: value for name, value in keywords.items() if name.isupper()}
    return variables, {name: value for name, value in keywords.items() if name not in variables}


@pytest.fixture
def new_folder(tmp_path):
    numbers = itertools.count()
    return lambda: tmp_path / f"trace{next(numbers)}"


@pytest.fixture
def record(new_folder, tmp_path):
    def run(script, folder=None, **keywords):
        variables, expected = split(keywords)
        folder = folder or new_folder()
        return script_outcome(folder, fake.run(script, folder, variables, cwd=tmp_path), **expected)

    return run


@pytest.fixture(scope="module", params=PYTHONS, ids=lambda path: Path(path).name)
def python(request):
    return request.param


@pytest.fixture(scope="session")
def record_python(tmp_path_factory):
    def run(program, *arguments, python=sys.executable, **keywords):
        variables, expected = split(keywords)
        folder = tmp_path_factory.mktemp("python") / "trace"
        result = fake.run_python([PROGRAMS / program, *arguments], folder, variables, python)
        return Outcome(folder, result).expect(**expected)

    return run


@pytest.fixture
def start(new_folder):
    sessions = []

    def begin(script="", folder=None, **variables):
        sessions.append(Session(folder or new_folder(), variables))
        sessions[-1].send(script)
        return sessions[-1]

    yield begin
    for session in sessions:
        session.close()
