"""Runs the tpagent command."""

import os
import resource
import subprocess

from support import TPAGENT


def tpagent(*arguments, status=0, env=None, limits=None, under=(), **options):
    """status may be None for any. env is added to the environment, and limits maps RLIMIT_* to a value."""

    def apply_limits():
        for limit, value in limits.items():
            resource.setrlimit(limit, (value, value))

    result = subprocess.run(
        [*under, TPAGENT, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        preexec_fn=apply_limits if limits else None,
        capture_output=True,
        text=True,
        **{"timeout": 120} | options,
    )
    assert status is None or result.returncode == status, result.stderr
    return result
