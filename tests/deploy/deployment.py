"""What the deployment tests share."""

import contextlib
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.parse

import pytest

from support import TPAGENT, fake


def require(program):
    """The program's path. tests/run installs it, so in CI its absence is a failure."""
    path = shutil.which(program)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"{program} is not on PATH; tests/run provides it"
        )
    return path


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return value


def run(*command, status=0, env=None, **options):
    result = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        capture_output=True,
        text=True,
        timeout=900,
        **options,
    )
    assert result.returncode == status, (
        f"exit {result.returncode}\n{result.stdout[-4000:]}{result.stderr[-4000:]}"
    )
    return result


def report(*arguments):
    return json.loads(run(TPAGENT, "report", *arguments, "--run", "all", "--json").stdout)


def processes(*inputs):
    return report(*inputs, "--by", "process")["rows"]


def counts(*inputs):
    return {kernel["name"]: kernel["count"] for kernel in report(*inputs)["kernels"]}


def launches(**kernels):
    """A script for the fake program. Each kernel is NAME=(count, nanoseconds)."""
    lines = [f"launch {name} count={count} ns={ns}\n" for name, (count, ns) in kernels.items()]
    return "".join(lines) + "sync\n"


def program(path, script):
    """Saves the script and returns the command that runs it on the fake CUDA libraries."""
    path.write_text(script)
    return ["env", f"LD_LIBRARY_PATH={fake.FOLDER}", str(fake.PROGRAM), str(path)]


def record(trace, script, **variables):
    result = fake.run(script, trace, variables)
    assert result.returncode == 0, result.stderr
    return trace


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def fetch(address, path, **parameters):
    """The body, or nothing while the server is starting."""
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        try:
            connection.request("GET", f"{path}?{urllib.parse.urlencode(parameters)}")
        except ConnectionRefusedError:
            return ""
        reply = connection.getresponse()
        body = reply.read().decode()
    assert reply.status in (200, 503), body
    return body if reply.status == 200 else ""


@contextlib.contextmanager
def serving(*command, **options):
    """Runs a server, without root's capabilities, and stops it again with all that it started."""
    unprivileged = ["setpriv", "--bounding-set=-all", "--no-new-privs"] if os.geteuid() == 0 else []
    words = map(str, command if options.get("user") else [*unprivileged, *command])
    with subprocess.Popen(list(words), start_new_session=True, **options) as server:
        try:
            yield server
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)
