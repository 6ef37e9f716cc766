"""Reads tpagent's traces as Arrow tables, and shows them in a notebook. The command does the reading.

run = tpagent.load("trace", "--steady")
run.kernels.to_pandas()

In a program that is recorded, `with tpagent.step():` marks a step.
"""

from tpagent._command import CommandError
from tpagent._run import Run, load
from tpagent._step import step

__all__ = ["CommandError", "Run", "load", "step"]
