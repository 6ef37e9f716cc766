"""Compares an export with what tritonparse's own tracer wrote on the same machine, where hashes agree."""

import contextlib
import gzip
import io
import itertools
import json
import logging
import os
import sys
from collections import defaultdict
from pathlib import Path

# Only the compiler knows these.
COMPILE_TIME_METADATA = {"times", "cache_hit"}


def trace_file(folder):
    (path,) = Path(folder).glob("dedicated_log_triton_trace_*")
    return path


class Events:
    def __init__(self, *paths):
        self.by_type = defaultdict(list)
        for path in paths:
            content = path.read_bytes()
            for line in (
                gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
            ).splitlines():
                event = json.loads(line)
                self.by_type[event["event_type"]].append(event)
        self.launches = self.by_type["launch"]
        self.kernels = {e["payload"]["metadata"]["hash"]: e["payload"] for e in self.by_type["compilation"]}

    def launches_of(self, name):
        return [launch for launch in self.launches if launch["name"].startswith(name)]

    def kernels_named(self, name):
        return [kernel for kernel in self.kernels.values() if kernel["metadata"]["name"].startswith(name)]


def read(folder):
    return Events(trace_file(folder))


def parse(folder):
    """Runs tritonparse's validator and parser, which must keep every launch. Returns the parser's events."""
    from tritonparse.parse.utils import unified_parse
    from tritonparse.validation.json_validator import validate_trace_file

    out = folder.with_name(folder.name + ".parsed")
    logging.disable(logging.WARNING)
    with contextlib.redirect_stdout(io.StringIO()):
        unified_parse(str(folder), out=str(out), overwrite=True, all_ranks=True)
    logging.disable(logging.NOTSET)
    results = sorted(out.rglob("*.ndjson.gz"))
    for path in [trace_file(folder), *results]:
        assert_none([f"{path.name}: {error}" for error in validate_trace_file(str(path))["errors"]])
    parsed = Events(*results)
    kept, written = len(parsed.launches), len(read(folder).launches)
    assert kept == written > 0, f"the parser kept {kept} of {written} launches"
    return parsed


def assert_none(faults):
    faults = list(dict.fromkeys(faults))
    if faults:
        raise AssertionError("\n".join([f"{len(faults)} faults:", *(fault[:260] for fault in faults[:12])]))


def differences(ours, theirs, path):
    """Where ours lacks something of theirs, or has another value."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key, value in theirs.items():
            yield from differences(ours.get(key, "<absent>"), value, f"{path}.{key}")
    elif ours != theirs or type(ours) is not type(theirs):
        yield f"{path} is {ours!r:.90}, not {theirs!r:.90}"


def kernel_facts(payload, same_paths):
    facts = {
        "metadata": {k: v for k, v in payload["metadata"].items() if k not in COMPILE_TIME_METADATA},
        "pt_info": {k: v for k, v in payload.get("pt_info", {}).items() if k != "attempt"},
        "python_source": dict(payload.get("python_source", {})),
        "file_content": dict(payload["file_content"]),
    }
    if facts["pt_info"] or payload["metadata"]["name"].startswith("triton_"):
        # Inductor's decorator holds settings that the tracer changes, and names the file by its content.
        source = facts["python_source"]
        source["code"] = source.get("code", "").partition("@triton.jit")[2]
        if not same_paths:
            source.pop("file_path", None)
            facts["file_content"] = {name: text.count("\n") for name, text in facts["file_content"].items()}
    return facts


def without_addresses(value):
    if isinstance(value, dict):
        return {key: without_addresses(item) for key, item in value.items() if key != "data_ptr"}
    return value


def distinct_launches(events, program, same_process):
    """For each hash and chain of the program's own lines, the distinct grids and arguments."""
    found = defaultdict(dict)
    for launch in events.launches:
        stack = launch["stack"]
        if not same_process:
            # Two processes may choose different winners. Above the autotuner, all configurations look alike.
            stack = itertools.takewhile(lambda frame: not frame["filename"].endswith("/autotuner.py"), stack)
        own = tuple((f["line"], f["name"], f.get("loc")) for f in stack if f["filename"] == str(program))
        facts = {"grid": [*launch["grid"], 1, 1][:3], "args": launch.get("extracted_args")}
        facts = facts if same_process else without_addresses(facts)
        found[launch["compilation_metadata"]["hash"], own][json.dumps(facts, sort_keys=True)] = facts
    return found


def launch_faults(ours, theirs, label):
    for text, facts in theirs.items():
        if text not in ours:
            candidates = [list(differences(other, facts, label)) for other in ours.values()]
            yield from min(candidates, key=len, default=[f"{label} is missing"]) or [
                f"{label} has extra fields"
            ]
    if len(ours) > len(theirs):
        yield f"{label} has launches that never happened: {min(ours.keys() - theirs.keys())}"


def parity_faults(ours, theirs, program, same_process=False, autotuned_before=False):
    """With autotuned_before, Inductor knew its best configuration, and the others are rightly absent."""
    names = {key: kernel["metadata"]["name"] for key, kernel in theirs.kernels.items()}
    if autotuned_before:
        present = {name for key, name in names.items() if key in ours.kernels and name.startswith("triton_")}
        names = {key: name for key, name in names.items() if key in ours.kernels or name not in present}
    for key, name in names.items():
        if key in ours.kernels:
            facts = (kernel_facts(events.kernels[key], same_process) for events in (ours, theirs))
            yield from differences(*facts, name)
        else:
            yield f"no compilation {key[:8]} of {name}"
    seen, expected = (distinct_launches(events, program, same_process) for events in (ours, theirs))
    for key, own in sorted(seen.keys() | expected.keys()):
        if key in names:
            label = f"{names[key]} from lines {[line for line, _, _ in own]}"
            yield from launch_faults(seen[key, own], expected[key, own], label)


def run_outside_checker(lab, export, reference=None):
    """Runs the checker that TPAGENT_TEST_CONFORMANCE names, if any: CHECKER EXPORT [--reference TRACE]."""
    if checker := os.environ.get("TPAGENT_TEST_CONFORMANCE"):
        options = ["--reference", trace_file(reference)] if reference else []
        command = [sys.executable, os.path.abspath(checker), export, *options]
        result = lab.start_bare(f"checker{len(lab.programs)}", command).finish(None)
        if result.status:
            assert_none(result.output.splitlines() + result.errors.splitlines()[-3:] + ["the checker failed"])
