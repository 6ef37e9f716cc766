"""Runs programs under the real agent on the fake libraries, and checks that they came to no harm."""

import contextlib
import json
import re
import struct
import subprocess
import threading
import time
import zlib
from pathlib import Path

from support import TPAGENT, fake
from support.recording import Recording

PROGRAMS = Path(__file__).parent / "programs"
PREFIX = "tpagent: "
ANY = None


class Outcome(Recording):
    """A trace, with what the program printed. Lines of the form "name 123" are figures."""

    def __init__(self, folder, result):
        super().__init__(folder)
        self.result = result
        self.warnings = [line for line in result.stderr.splitlines() if line.startswith(PREFIX)]
        self.figures, self.output = {}, []
        for line in result.stdout.splitlines():
            if figure := re.fullmatch(r"(\w+) (\d+)", line):
                self.figures.setdefault(figure[1], []).append(int(figure[2]))
            else:
                self.output.append(line)

    def expect(self, status=0, warnings=0, output=()):
        assert self.result.returncode == status, self.result.stderr[-3000:]
        assert warnings is ANY or len(self.warnings) == warnings, self.warnings
        assert output is ANY or self.output == list(output)
        return self

    def content(self, file):
        return zlib.decompress((self.folder / "blobs" / file.blob).read_bytes())

    def figure(self, name):
        return self.figures[name][-1]

    @property
    def process(self):
        (process,) = self.processes
        return process

    @property
    def totals(self):
        return self.process.totals

    @property
    def durations(self):
        return [run.duration_ns for run in self.runs]

    @property
    def printed_json(self):
        return json.loads(self.output[-1])


def script_outcome(folder, result, **expected):
    outcome = Outcome(folder, result).expect(**expected)
    assert outcome.warnings == result.stderr.splitlines()
    return outcome


class Session:
    """A fake_program that takes its script piece by piece."""

    def __init__(self, folder, variables):
        self.folder, self.printed = folder, ""
        self.process = subprocess.Popen(
            [fake.PROGRAM],
            env=fake.environment(folder, variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        )
        self.watchdog = threading.Timer(fake.TIMEOUT, self.process.kill)
        self.watchdog.start()

    def send(self, script):
        """Returns once the script has run."""
        self.process.stdin.write(f"{script}; echo done\n".replace(";", "\n"))
        self.process.stdin.flush()
        while (line := self.process.stdout.readline()) != "done\n":
            assert line, self.process.stderr.read()
            self.printed += line

    def finish(self, script="", **expected):
        output, errors = self.process.communicate(script.replace(";", "\n"))
        result = subprocess.CompletedProcess([], self.process.returncode, self.printed + output, errors)
        return script_outcome(self.folder, result, **expected)

    def await_runs(self, count):
        wait_for(lambda: len(Recording(self.folder).runs) >= count, f"{count} runs on disk")

    def await_idle(self):
        """Waits until the writer has caught up, however busy the machine is."""
        command = [TPAGENT, "ctl", self.folder, "flush"]
        wait_for(lambda: subprocess.run(command, capture_output=True).returncode == 0, "an answer")

    def kilobytes(self, field):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1])

    def thread_names(self):
        return sorted(
            path.read_text().strip() for path in Path(f"/proc/{self.process.pid}/task").glob("*/comm")
        )

    def close(self):
        self.watchdog.cancel()
        self.process.kill()
        with contextlib.suppress(BrokenPipeError), self.process:
            pass


def write_cubin(path, ir, padding=0):
    """A synthetic cubin, with a .ttir file beside it."""
    header = (
        b"\x7fELF\2\1\1".ljust(40, b"\0")
        + (64 + padding).to_bytes(8, "little")
        + bytes(10)
        + b"\x40\0\1\0\0\0"
    )
    path.write_bytes(header + bytes(padding + 64))
    path.with_suffix(".ttir").write_bytes(ir)
    return path


def wait_for(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)


def tpagent(*arguments, status=0):
    result = subprocess.run(
        [TPAGENT, *arguments], capture_output=True, errors="replace", timeout=fake.TIMEOUT
    )
    assert result.returncode == status, result.stderr
    return result


def tritonparse_events(folder, *options):
    """The events of a full export, by their type."""
    output = folder.with_name(folder.name + "-export")
    tpagent("export", folder, "-o", output, "--all", *options)
    return read_events(output)


def read_events(folder):
    events = {"compilation": [], "launch": []}
    for path in sorted(folder.glob("*.ndjson")):
        for event in map(json.loads, path.read_bytes().splitlines()):
            events.setdefault(event["event_type"], []).append(event)
    return events


def arguments_of(run):
    """The duration and tag that a synthetic kernel was given."""
    return struct.unpack("<QI", run.origin.arguments.raw)


def tag_of(run):
    return arguments_of(run)[1]


def range_path(entry):
    """The texts of a range and those around it, outermost first."""
    return [*range_path(entry.parent), entry.text] if entry else []


def via_path(site):
    """The letters of the "via" statements around a launch."""
    names = [location.function for location in site.native_stack.locations]
    return "".join(name.removeprefix("frame_")[0] for name in names if name.startswith("frame_"))


def verified(outcome):
    """How many fast native stacks and argument sets TPAGENT_VERIFY found equal to the slow ones."""
    assert "fast path differs" not in outcome.result.stderr
    found = re.search(
        r"verified (\d+) fast native stacks and (\d+) fast argument sets", outcome.result.stderr
    )
    return int(found[1]), int(found[2])
