"""Reads tpagent's traces as Arrow tables, and shows them in a notebook. The command does the reading.

run = tpagent.load("trace", "--steady")
run.kernels.to_pandas()
"""

from tpagent._command import CommandError
from tpagent._run import Run, load

__all__ = ["CommandError", "Run", "load"]
