"""Every shape of loop has the steps that its program measured, in a fresh recording."""

import importlib.util
import sys

import pytest

from support import BUILD, shapes

pytestmark = pytest.mark.alone
NAMES = [name for name in shapes.SHAPES if name != "recompiles" or importlib.util.find_spec("jax")]


class TestPythonPrograms:
    @pytest.fixture(scope="class")
    @classmethod
    def programs(cls, class_lab):
        return {program.name: program for program in shapes.record(class_lab, NAMES, [sys.executable])}

    @pytest.mark.parametrize("name", NAMES)
    def test_the_steps_are_those_of_the_program(self, programs, name):
        assert (shapes.mismatches(programs[name].trace), programs[name].messages) == ([], [])


def test_five_million_steps_are_counted(lab):
    program = lab.start("millions", [BUILD / "gpu" / "millions"])
    program.read_line()
    shapes.take_turn(program)
    assert shapes.mismatches(program.finish().trace) == []
