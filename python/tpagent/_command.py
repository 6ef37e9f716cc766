"""Runs the tpagent command."""

import contextlib
import os
import shutil
import subprocess
import sysconfig
import tempfile
import warnings
from collections.abc import Iterator
from typing import IO, cast


class CommandError(RuntimeError):
    """The command failed. The message is its own."""


@contextlib.contextmanager
def streamed(*arguments: str) -> Iterator[IO[bytes]]:
    """Gives the command's output. Its error is raised, and its warnings are issued, at the end."""
    # A notebook's kernel often runs without its environment on PATH.
    folders = [sysconfig.get_path("scripts"), *os.get_exec_path()]
    command = shutil.which("tpagent", path=os.pathsep.join(folders))
    if not command:
        raise CommandError("the tpagent command is neither in this environment nor on PATH")
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen([command, *arguments], stdout=subprocess.PIPE, stderr=log) as process:
            yield cast("IO[bytes]", process.stdout)
        log.seek(0)
        messages = log.read().decode(errors="replace").strip()
    if process.returncode:
        raise CommandError(messages or f"tpagent ended with status {process.returncode}")
    for message in messages.splitlines():
        warnings.warn(message, stacklevel=2)


def output_of(*arguments: str) -> bytes:
    with streamed(*arguments) as output:
        return output.read()
