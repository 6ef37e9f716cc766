"""Runs the tpagent command."""

import os
import shutil
import subprocess
import sysconfig
import warnings


class CommandError(RuntimeError):
    """The command failed. The message is its own."""


def output_of(*arguments: str) -> bytes:
    # A notebook's kernel often runs without its environment on PATH.
    folders = [sysconfig.get_path("scripts"), *os.get_exec_path()]
    command = shutil.which("tpagent", path=os.pathsep.join(folders))
    if not command:
        raise CommandError("the tpagent command is neither in this environment nor on PATH")
    result = subprocess.run([command, *arguments], capture_output=True, check=False)
    messages = result.stderr.decode(errors="replace").strip()
    if result.returncode:
        raise CommandError(messages or f"tpagent ended with status {result.returncode}")
    for message in messages.splitlines():
        warnings.warn(message, stacklevel=2)
    return result.stdout
