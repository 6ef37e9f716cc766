"""Runs the converter and reads what it writes."""

import gzip
import json
from pathlib import Path

from support.command import tpagent

LOG_PREFIX = "dedicated_log_triton_trace_"
STACK = [("/app/train.py", 40, "<module>", "main()"), ("/app/train.py", 12, "main", "add[grid](x)")]


def strict_json(line):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(line, parse_constant=refuse)


class Dump:
    def __init__(self, *arguments, **options):
        result = tpagent("dump", *arguments, **options)
        self.stderr = result.stderr
        self.lines = [strict_json(line) for line in result.stdout.splitlines()]
        self.runs = self.of_type("execution")
        self.ends = self.of_type("end")
        self.names = [run["name"] for run in self.runs]
        self.pids = [process["pid"] for process in self.of_type("process")]

    def of_type(self, kind):
        return [line for line in self.lines if line["type"] == kind]


def read_events(paths):
    events = []
    for path in paths:
        content = path.read_bytes()
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        events += [strict_json(line) for line in content.decode().splitlines()]
    return events


class Export:
    def __init__(self, trace, *arguments, folder=None, **options):
        self.folder = folder or Path(trace).parent / "logs"
        self.stderr = tpagent("export", trace, "-o", self.folder, *arguments, **options).stderr
        self.files = sorted(self.folder.glob(LOG_PREFIX + "*"))
        self.events = read_events(self.files)
        self.launches = [event for event in self.events if event["event_type"] == "launch"]
        self.compilations = [event for event in self.events if event["event_type"] == "compilation"]
        self.payloads = {
            event["payload"]["metadata"]["name"]: event["payload"] for event in self.compilations
        }


def gpu_times(launch):
    return launch["gpu_timestamps"][0]["timestamp"]


def only_line(result):
    assert not result.stdout
    (line,) = result.stderr.splitlines()
    assert line.startswith("tpagent: ")
    return line
