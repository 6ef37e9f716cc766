"""Decodes a trace folder without the converter, so that tests see exactly what the agent wrote.

Entries have the fields of proto/trace.proto, with ids replaced by the entries that they name (None for 0) and
enums by their names.
"""

import functools
import itertools
import json
import struct
import subprocess
import zlib
from pathlib import Path
from types import SimpleNamespace

from support import BUILD, TPAGENT

FILE_HEADER_BYTES = 12
FRAME_HEADER = struct.Struct("<4sIII")
# The dictionary that a field of each name refers to.
REFERENCES = {
    "locations": "locations",
    "python_stack": "stacks",
    "native_stack": "stacks",
    "module": "modules",
    "kernel": "kernels",
    "parent": "ranges",
    "range": "ranges",
    "arguments": "arguments",
    "site": "sites",
    "geometry": "geometries",
    "window": "windows",
    "scope": "scopes",
    "inputs": "arguments",
    "forward": "scopes",
    "forward_stack": "stacks",
    "stacks": "stacks",
    "stack": "stacks",
    "holder_stack": "stacks",
}
LISTS = (
    "processes",
    "launches",
    "runs",
    "transfers",
    "spans",
    "module_events",
    "calls",
    "samples",
    "flight_samples",
    "cpu_shortages",
    "step_marks",
    "line_windows",
    "launch_inputs",
)
# For each table whose rows need no joining: its delta columns, and the enums of its others.
PLAIN_TABLES = {
    "transfers": ("start_ns site range scope", {"kind": "TransferKind", "host_memory": "HostMemory"}),
    "spans": ("start_ns range thread", {"kind": "SpanKind"}),
    "calls": ("start_ns site range", {}),
    "samples": ("time_ns thread stack holder_stack holder_name", {"state": "ThreadState"}),
    "flight_samples": ("time_ns thread stack holder_stack holder_name", {"state": "ThreadState"}),
    "step_marks": ("start_ns thread key name", {"kind": "StepMarkKind"}),
}
SCOPE_REFERENCES = REFERENCES | {"parent": "scopes", "module": "scopes"}
ROW_REFERENCES = REFERENCES | {"name": "ranges", "holder_name": "ranges"}


@functools.cache
def schema():
    from google.protobuf import descriptor_pb2, descriptor_pool

    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((BUILD / "gpu" / "trace.desc").read_bytes()).file:
        pool.Add(file)
    return pool


def frames(segment):
    """The inflated frames of a segment or summary, up to a torn tail."""
    content, at = Path(segment).read_bytes(), FILE_HEADER_BYTES
    while at + FRAME_HEADER.size <= len(content):
        start = at + FRAME_HEADER.size
        at = start + FRAME_HEADER.unpack_from(content, at)[1]
        if at <= len(content):
            yield zlib.decompress(content[start:at])


def parse_frame(content):
    from google.protobuf import message_factory

    return message_factory.GetMessageClass(schema().FindMessageTypeByName("tpagent.Frame")).FromString(
        content
    )


def rows(table, deltas):
    columns = {field.name: getattr(table, field.name) for field in table.DESCRIPTOR.fields}
    columns.pop("untimed", None)
    columns |= {name: list(itertools.accumulate(columns[name])) for name in deltas.split()}
    for values in itertools.zip_longest(*columns.values(), fillvalue=0):
        yield dict(zip(columns, values, strict=True))


def enum_name(enum, number):
    return schema().FindEnumTypeByName(f"tpagent.{enum}").values_by_number[number].name


class Segment:
    """The ids of one segment."""

    def __init__(self):
        self.entries = {}
        self.open_launches = {}

    def entry(self, references=REFERENCES, /, **fields):
        for name in fields.keys() & references.keys():
            kind, ids = references[name], fields[name]
            if isinstance(ids, list):
                fields[name] = [self.entries[kind, number] for number in ids]
            else:
                fields[name] = self.entries[kind, ids] if ids else None
        return SimpleNamespace(**fields)

    def convert(self, message):
        fields = {}
        for field in message.DESCRIPTOR.fields:
            value = getattr(message, field.name)
            if field.enum_type:
                value = field.enum_type.values_by_number[value].name
            elif hasattr(value, "append"):
                value = [self.convert(item) if field.message_type else item for item in value]
            elif field.message_type:
                value = self.convert(value) if message.HasField(field.name) else None
            fields[field.name] = value
        return self.entry(SCOPE_REFERENCES if message.DESCRIPTOR.name == "Scope" else REFERENCES, **fields)


class Recording:
    def __init__(self, folder):
        self.folder = Path(folder)

    def segments(self):
        """By process, and in the order of writing."""
        return sorted(
            self.folder.glob("*.tpt"), key=lambda p: (p.name.rsplit(".", 2)[0], int(p.suffixes[-2][1:]))
        )

    def last_totals(self):
        """Of a single process. Quick on a large trace."""
        *_, last = frames(self.segments()[-1])
        return parse_frame(last).totals

    @functools.cached_property
    def _content(self):
        content = SimpleNamespace(**{name: [] for name in LISTS})
        for path in self.segments():
            segment = Segment()
            for frame in map(parse_frame, frames(path)):
                self._add_process_facts(content.processes, segment, frame)
                self._add_events(content, segment, frame)
        content.runs.sort(key=lambda run: run.start_ns)
        return content

    def __getattr__(self, name):
        if name in LISTS:
            return getattr(self._content, name)
        raise AttributeError(name)

    @staticmethod
    def _add_process_facts(processes, segment, frame):
        if frame.HasField("header") and not (
            processes and processes[-1].header.process == frame.header.process
        ):
            processes.append(
                SimpleNamespace(
                    header=segment.convert(frame.header),
                    states=[],
                    state_changes=[],
                    operator_changes=[],
                    settings=[],
                    end=None,
                )
            )
        process = processes[-1]
        process.totals = segment.convert(frame.totals)
        process.states += [segment.convert(change).state for change in frame.state_changes]
        process.state_changes += map(segment.convert, frame.state_changes)
        process.operator_changes += map(segment.convert, frame.operator_changes)
        process.settings += map(segment.convert, frame.settings)
        if frame.HasField("end"):
            process.end = segment.convert(frame.end)

    @staticmethod
    def _add_events(content, segment, frame):
        for field, messages in sorted(frame.dictionary.ListFields(), key=lambda pair: pair[0].index):
            for message in messages:
                segment.entries[field.name, message.id] = segment.convert(message)
        for table, is_new in [(frame.carried, False), (frame.launches, True)]:
            for row in rows(table, "correlation time_ns site arguments range scope"):
                launch = segment.open_launches[row["correlation"]] = segment.entry(**row)
                if is_new:
                    content.launches.append(launch)
        end, untimed = 0, set(frame.executions.untimed)
        for number, row in enumerate(rows(frame.executions, "correlation geometry node window")):
            run = segment.entry(**row, start_ns=end + row["gap_ns"], timed=number not in untimed)
            end = run.start_ns + run.duration_ns
            run.launch = segment.open_launches.get(run.correlation)
            run.node = segment.entries["nodes", run.node] if run.node else None
            run.origin = run.node or run.launch
            content.runs.append(run)
        for table, (deltas, enums) in PLAIN_TABLES.items():
            for row in rows(getattr(frame, table), deltas):
                names = {column: enum_name(enum, row[column]) for column, enum in enums.items()}
                getattr(content, table).append(segment.entry(ROW_REFERENCES, **row | names))
        content.module_events += map(segment.convert, frame.module_events)
        content.cpu_shortages += map(segment.convert, frame.cpu_shortages)
        content.line_windows += map(segment.convert, frame.line_windows)
        content.launch_inputs += map(segment.convert, frame.launch_inputs)

    def runs_of(self, part_of_name):
        return [run for run in self.runs if part_of_name in run.geometry.name]

    def report(self, *options):
        command = [TPAGENT, "report", self.folder, "--json", "--run", "all", *options]
        result = subprocess.run(command, capture_output=True, text=True, timeout=100)
        assert result.returncode == 0, result.stderr[-600:]
        return json.loads(result.stdout)

    def complete_report(self, *options):
        """The report of a recording that must have lost nothing."""
        report = self.report(*options)
        losses = {name: report[name] for name in ("dropped", "untimed", "coverage")}
        assert losses == {"dropped": 0, "untimed": 0, "coverage": 1}, f"{losses}, {self.last_totals()}"
        return report

    def runs_accounted_for(self):
        """Runs reported plus losses reported."""
        report = self.report()
        skipped = sum(process.totals.skipped_runs for process in self.processes)
        return report["executions"] + report["untimed"] + report["dropped"] + skipped
