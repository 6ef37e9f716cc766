"""Writes synthetic traces, for tests that need no agent.

    trace = Trace(folder)
    with trace.process(rank=0, labels={"workload": "demo"}) as process:
        matmul = process.triton_kernel("matmul", parameters=["a", "BLOCK"], num_warps=4)
        process.launch(matmul, 5000, stack=[("train.py", 12, "step", "matmul(a)")], args=[tensor([8, 8]), 64])

Messages are dicts with the fields of proto/trace.proto. Text may be bytes, or hold surrogate escapes, to give
invalid UTF-8. The GPU's clock advances with each run, so runs follow each other unless start_ns is given.
"""

import functools
import itertools
import json
import math
import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

import xxhash
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from support import ROOT
from support.scopes import add_scopes

FILE_HEADER = b"\x89TPTRACE" + struct.pack("<I", 1)
FRAME_MARKER = b"\xf7TPF"
START_NS = 1_000_000_000_000
WALL_NS = 1_750_000_000_000_000_000
DELTA_COLUMNS = {
    "carried": {"correlation", "time_ns", "site", "arguments", "range", "scope"},
    "launches": {"correlation", "time_ns", "site", "arguments", "range", "scope"},
    "executions": {"correlation", "geometry", "node", "window"},
    "transfers": {"start_ns", "site", "range", "scope"},
    "calls": {"start_ns", "site", "range"},
    "samples": {"time_ns", "thread", "stack", "holder_stack", "holder_name"},
    "flight_samples": {"time_ns", "thread", "stack", "holder_stack", "holder_name"},
    "step_marks": {"start_ns", "thread", "key", "name"},
    "spans": {"start_ns", "range", "thread"},
    "collectives": {"correlation", "start_ns", "communicator", "sequence", "site", "scope"},
}
API_LAUNCH, API_GRAPH_LAUNCH = 1, 4
TRANSFER_KINDS = ["other", "host_to_device", "device_to_host", "device_to_device", "peer_to_peer", "memset"]
# The Api of some driver functions that the host collector times.
TIMED_CALLS = {
    "cuStreamSynchronize": 6,
    "cuEventSynchronize": 7,
    "cuCtxSynchronize": 8,
    "cuMemcpyHtoD": 9,
    "cuMemcpyDtoH": 9,
    "cuMemcpyAsync": 10,
    "cuMemcpyHtoDAsync": 10,
    "cuMemcpyDtoHAsync": 10,
    "cuMemsetD8Async": 11,
    "cuMemAlloc": 12,
    "cuMemFree": 13,
    "cuMemHostAlloc": 14,
    "cuMemFreeHost": 15,
    "cuDevicePrimaryCtxRetain": 16,
}
HOST_MEMORY = [None, "pageable", "pinned"]
THREAD_STATES = ["running", "collecting_garbage", "waiting_for_gil", "outside_gil"]
STEP_MARK_KINDS = ["range", "replay", "optimizer", "call", "batch", "no_work", "omitted"]
STEP_MARK_COUNTS = [
    *("requests", "tokens", "samples", "padded_tokens"),
    *("omitted_steps", "omitted_slow_steps", "omitted_no_work_ns", "ends_slow_step"),
]
STEP_MARKERS = ["function", "block", "vllm", "sglang", "tensorrt_llm"]
TICK_NS = 256
SAMPLE_PERIOD_NS = 5_000_000
SPAN_KINDS = ["push_pop", "start_end", "mark"]
STATES = ["recording", "paused", "between_windows", "handed_over", "failed"]
ELEMENT_SIZES = {"float64": 8, "int64": 8, "float32": 4, "int32": 4, "float16": 2, "bfloat16": 2}


@functools.cache
def frame_class():
    """Frame, with bytes for its strings, because protobuf would refuse invalid UTF-8."""
    with tempfile.NamedTemporaryFile() as out:
        subprocess.run(
            ["protoc-c", f"--descriptor_set_out={out.name}", "proto/trace.proto"], cwd=ROOT, check=True
        )
        schema = descriptor_pb2.FileDescriptorSet.FromString(out.read()).file[0]
    for message in schema.message_type:
        for field in message.field:
            if field.type == field.TYPE_STRING:
                field.type = field.TYPE_BYTES
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("tpagent.Frame"))


def with_bytes(value):
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if isinstance(value, dict):
        return {key: with_bytes(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and value and not isinstance(value[0], int):
        return [with_bytes(item) for item in value]
    return value


def serialize(frame):
    return frame_class()(**with_bytes(frame)).SerializeToString()


def framed(message, level=1):
    """The frame of proto/frame.h around a serialized message."""
    stream = zlib.compress(message, level)
    sizes = struct.pack("<II", len(stream), len(message))
    return FRAME_MARKER + sizes + struct.pack("<I", zlib.crc32(sizes + stream)) + stream


def frame_offsets(segment):
    """Where each frame of a whole segment begins, and then where the file ends."""
    content, offsets = Path(segment).read_bytes(), [len(FILE_HEADER)]
    while offsets[-1] < len(content):
        offsets.append(offsets[-1] + 16 + struct.unpack_from("<I", content, offsets[-1] + 4)[0])
    return offsets


def deltas(values):
    return [value - before for before, value in itertools.pairwise([0, *values])]


def columns(name, rows):
    table = {key: [row[key] for row in rows] for key in rows[0]}
    if name == "executions":
        starts, end, table["gap_ns"] = table.pop("start_ns"), 0, []
        table["untimed"] = [row for row, start in enumerate(starts) if start is None]
        for start, duration in zip(starts, table["duration_ns"], strict=True):
            table["gap_ns"].append(0 if start is None else start - end)
            end = end if start is None else start + duration
    table = {key: deltas(values) if key in DELTA_COLUMNS[name] else values for key, values in table.items()}
    return {
        key: values
        for key, values in table.items()
        if key not in ("node", "window", "scope", "scopes_entered", "call_ticks", "own_ticks") or any(values)
    }


def pairs(mapping):
    return [{"key": key, "value": value} for key, value in mapping.items()]


def tensor(shape, dtype="float32", stride=None, **fields):
    """A tensor argument, contiguous unless stride is given."""
    if stride is None:
        stride = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    facts = {"dtype": f"torch.{dtype}", "device": "cuda:0", "element_size": ELEMENT_SIZES.get(dtype, 1)}
    return {"tensor": facts | {"shape": shape, "stride": stride, "data_ptr": 0x7F0000000000} | fields}


def argument(value):
    """The Value for a Python value. A dict is a Value already."""
    if value is None:
        return {"none": True}
    if isinstance(value, tuple):
        return {"integers": {"values": list(value)}}
    if isinstance(value, int) and value >= 2**63:
        return {"large_integer": value}
    kinds = {bool: "boolean", int: "integer", float: "real", str: "text"}
    return value if isinstance(value, dict) else {kinds[type(value)]: value}


class Trace:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.pids = itertools.count(100)

    def process(self, **header):
        return Process(self, **header)

    def file(self, name, content, path=None):
        """Stores a blob, and returns its File."""
        content = with_bytes(content)
        blob = self.folder / "blobs" / xxhash.xxh3_128_hexdigest(content)
        blob.parent.mkdir(exist_ok=True)
        blob.write_bytes(zlib.compress(content))
        return {"name": name, "path": path or f"/cache/{name}", "blob": blob.name, "size": len(content)}


class Process:
    """Further keywords go into the Header. Set totals[NAME] to override a figure of Totals, or add a loss."""

    def __init__(
        self, trace, *, labels=None, environment=None, gpu="NVIDIA H100", gpus=1, wall_ns=WALL_NS, **header
    ):
        """wall_ns is the wall-clock time at monotonic time START_NS. host_collector=True turns `host` on."""
        self.trace = trace
        defaults = {"host": "node0", "pid": next(trace.pids), "rank": -1, "start_ns": START_NS}
        defaults |= {"user": "user", "command": "python train.py", "agent_version": "synthetic"}
        defaults |= {"cuda_version": 13000, "cupti_version": 130001, "driver_version": "580.0"}
        defaults |= {"collectors": ["python", "native", "args", "nvtx", "ir"]}
        if header.pop("host_collector", False):
            defaults |= {
                "collectors": [*defaults["collectors"], "host"],
                "sample_period_ns": SAMPLE_PERIOD_NS,
            }
        self.header = header = defaults | header
        unique = xxhash.xxh32_hexdigest(repr((str(trace.folder), header, wall_ns)).encode())
        self.name = header.setdefault("process", f"{header['host']}.{header['pid']}.{unique}")
        device = {"model": gpu, "sm_count": 132, "compute_capability": 90, "memory_bytes": 80 << 30}
        uuid = f"GPU-{header['host']}-{header['rank']}"
        header.setdefault("devices", [device | {"index": i, "uuid": f"{uuid}-{i}"} for i in range(gpus)])
        header.update(labels=pairs(labels or {}), environment=pairs(environment or {}))
        self.wall_offset_ns = wall_ns - START_NS
        self.now_ns = header["start_ns"] + 1_000_000
        self.correlation = 0
        self.totals = {"runs": 0}
        self.state = {"time_ns": header["start_ns"], "state": 0}
        self.off_ns = 0
        self.operators = None
        self.open_launches = {}
        self.segments = []
        self.closed = False
        # The header has only the shortest.
        self.sample_period_ns = SAMPLE_PERIOD_NS
        self.begin_segment()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if not self.closed:
            self.close()

    def begin_segment(self):
        sequence = len(self.segments)
        self.segments.append(self.trace.folder / f"{self.name}.{sequence}.tpt")
        self.segments[-1].write_bytes(FILE_HEADER)
        self.ids = {}
        self.frame = {"header": self.header | {"sequence": sequence}, "state_changes": [self.state]}
        if self.operators:
            self.add("operator_changes", self.operators)
        for call in self.open_launches.values():
            self.add("carried", call())

    def add(self, field, item):
        self.frame.setdefault(field, []).append(item)

    def entry(self, kind, /, **fields):
        """The id of a dictionary entry, which is added if it is new to the segment."""
        ids, key = self.ids.setdefault(kind, {}), repr(fields)
        if key not in ids:
            ids[key] = len(ids) + 1
            self.frame.setdefault("dictionary", {}).setdefault(kind, []).append({"id": ids[key]} | fields)
        return ids[key]

    def kernel(self, name, *, parameters=(), local_bytes=0, files=None, **module):
        """parameters are sizes in bytes. files maps names to contents. Other keywords go into the Module."""
        layout, offset = [], 0
        for size in parameters:
            layout.append({"offset": offset, "size": size, "kept": min(size, 64)})
            offset += size
        module.setdefault("hash", xxhash.xxh3_128_hexdigest(with_bytes(name)))
        module["files"] = [self.trace.file(file, content) for file, content in (files or {}).items()]
        kernel = {"name": name, "parameters": layout, "local_bytes": local_bytes, "module": module}
        load = {"module": self.module_id(kernel), "time_ns": self.now_ns, "duration_ns": 1000}
        self.add("module_events", load)
        return kernel

    def triton_kernel(
        self, name, *, parameters=(), constants=None, source=None, source_line=10, source_files=None,
        files=None, pt_info=None, local_bytes=0, notes=(), load_stack=(), **metadata,
    ):  # fmt: skip
        """constants maps parameter names to values, and source_files paths to contents.

        Other keywords, such as num_warps and hash, go into the metadata.
        """
        parameters = list(parameters)
        source = source or f"@triton.jit\ndef {name}({', '.join(parameters)}):\n    pass\n"
        defaults = {"name": name, "backend_name": "cuda", "num_warps": 4, "num_ctas": 1, "num_stages": 3}
        metadata = defaults | {"shared": 0, "triton_version": "3.6.0"} | metadata
        fixed = {f"({parameters.index(key)},)": value for key, value in (constants or {}).items()}
        identity = ascii((metadata, fixed, source, files)).encode()
        metadata.setdefault("hash", 2 * xxhash.xxh3_128_hexdigest(identity))
        if source_files is None:
            source_files = {"/app/kernels.py": "\n" * (source_line - 1) + source}
        if files is None:
            files = {
                f"{name}.{ir}": f"// synthetic {ir} of {name}\n" for ir in ("ttir", "ttgir", "llir", "ptx")
            }
        triton = {
            "hash": metadata["hash"],
            "name": name,
            "metadata_json": json.dumps(metadata),
            "source_facts_json": json.dumps({"env": {}, "src_attrs": {}, "src_constants": fixed}),
            "pt_info_json": json.dumps(pt_info) if pt_info else "",
            "parameters": parameters,
            "source": source,
            "source_line": source_line,
            "source_files": [self.trace.file(Path(p).name, text, p) for p, text in source_files.items()],
            "notes": list(notes),
        }
        self.totals["warm_up_end_ns"] = self.now_ns
        module = {"hash": metadata["hash"][:32], "load_ns": self.now_ns, "python_stack": load_stack}
        return self.kernel(name, local_bytes=local_bytes, files=files, triton=triton, **module)

    def module_id(self, kernel):
        module = kernel["module"]
        return self.entry("modules", **module | {"python_stack": self.stack_id(module.get("python_stack"))})

    def stack_id(self, frames, keys=("file", "line", "function", "source"), **fields):
        if not frames:
            return 0
        locations = [self.entry("locations", **dict(zip(keys, frame, strict=False))) for frame in frames]
        return self.entry("stacks", locations=locations, **fields)

    def range_id(self, texts):
        parent = 0
        for text in [texts] if isinstance(texts, str) else texts:
            parent = self.entry("ranges", parent=parent, text=text)
        return parent

    def context(self, kernel, *, stack=(), native=(), nvtx=(), args=None, autotuning=False, thread=1, **site):
        """The site, arguments, range and scope of a call. `entered` is Launches.scopes_entered."""
        scopes = site.pop("scopes", ())
        scope = {
            "scope": add_scopes(self, scopes, argument)[0],
            "scopes_entered": site.pop("entered", len(scopes)),
        }
        if kernel:
            site["kernel"] = self.entry("kernels", **kernel | {"module": self.module_id(kernel)})
        site["python_stack"] = self.stack_id(stack, autotuning=autotuning)
        site["native_stack"] = self.stack_id(native, ("function", "file", "offset"))
        arguments = 0
        if isinstance(args, bytes | str):
            arguments = self.entry("arguments", **{"raw" if isinstance(args, bytes) else "note": args})
        elif args is not None:
            arguments = self.entry("arguments", values=[argument(value) for value in args])
        site = self.entry(
            "sites", **{"api": API_LAUNCH if kernel else API_GRAPH_LAUNCH, "thread": thread} | site
        )
        return {"site": site, "arguments": arguments, "range": self.range_id(nvtx)} | scope

    def call(self, kernel=None, *, call_ns=0, own_ns=0, **context):
        """Opens a launch, or without a kernel a replay, and returns its correlation id."""
        self.correlation += 1
        self.now_ns += 100
        row = {"correlation": self.correlation, "time_ns": self.now_ns}
        row |= {"call_ticks": round(call_ns / TICK_NS), "own_ticks": round(own_ns / TICK_NS)}
        self.open_launches[self.correlation] = lambda: row | self.context(kernel, **context)
        self.add("launches", self.open_launches[self.correlation]())
        if context.get("autotuning"):
            self.totals["warm_up_end_ns"] = self.now_ns
        return self.correlation

    def close_launch(self, correlation, outcome):
        del self.open_launches[correlation]
        self.frame.setdefault("closures", {}).setdefault(outcome, []).append(correlation)

    def execute(
        self, name, duration_ns, *, correlation=0, start_ns=None, gap_ns=900, node=0, window=None, **geometry
    ):
        """Adds a run, untimed if duration_ns is None. Gives its start. window is (number, weight, cause)."""
        if duration_ns is not None:
            start_ns = self.now_ns + gap_ns if start_ns is None else start_ns
            self.now_ns = max(self.now_ns, start_ns + duration_ns)
            self.totals["first_run_ns"] = min(self.totals.get("first_run_ns", start_ns), start_ns)
        if window:
            self.totals["windows"] = max(self.totals.get("windows", 0), window[0])
        geometry = {"grid": [1, 1, 1], "block": [128, 1, 1], "registers": 32, "stream": 7} | geometry
        row = {
            "correlation": correlation,
            "start_ns": start_ns,
            "duration_ns": duration_ns or 0,
            "node": node,
        }
        row["geometry"] = self.entry("geometries", name=name, **geometry)
        facts = dict(zip(("number", "weight", "cause"), window or (), strict=False))
        row["window"] = self.entry("windows", **facts) if window else 0
        self.add("executions", row)
        self.totals["runs"] += 1
        if not node:
            self.open_launches.pop(correlation, None)
        return start_ns

    @staticmethod
    def split(options):
        """Divides launch()'s keywords into those for context() and those for execute()."""
        shape = {key: [*options[key], 1, 1][:3] for key in ("grid", "block", "cluster") if key in options}
        shape = {"grid": [1, 1, 1], "block": [128, 1, 1]} | shape
        keys = {"stack", "native", "nvtx", "args", "autotuning", "thread", "function", "scopes", "entered"}
        context = {key: value for key, value in options.items() if key in keys}
        return context | shape, {key: value for key, value in options.items() if key not in keys} | shape

    def launch(self, kernel, duration_ns=1000, **options):
        """Launches and runs a kernel, and returns the run's start.

        stack is [(file, line, function, source)] and native [(symbol, file, offset)], outermost first.
        nvtx is the open ranges. args is a list of values, raw bytes, or a note. autotuning, thread, the
        keywords of execute() and the fields of Geometry are taken too.
        """
        context, run = self.split(options)
        return self.execute(kernel["name"], duration_ns, correlation=self.call(kernel, **context), **run)

    def capture(self, kernel, duration_ns=1000, **options):
        """Captures a launch, and returns its node for replay()."""
        context, run = self.split(options)
        self.close_launch(self.call(kernel, **context), "captured")
        self.totals["warm_up_end_ns"] = self.now_ns
        node = {"node": self.correlation, "time_ns": self.now_ns}
        return {"kernel": kernel, "duration_ns": duration_ns, "context": context, "run": run, "node": node}

    def replay(self, nodes, graph=1, window=None, **context):
        """Runs captured nodes, and returns the replay's correlation id."""
        correlation = self.call(**context)
        for node in nodes:
            origin = self.context(node["kernel"], **node["context"])
            run = node["run"] | {"node": self.entry("nodes", graph=graph, **node["node"], **origin)}
            self.execute(
                node["kernel"]["name"], node["duration_ns"], correlation=correlation, window=window, **run
            )
        self.close_launch(correlation, "finished")
        return correlation

    def call_site(self, call, **context):
        """The site and range of one of TIMED_CALLS."""
        ids = self.context(None, api=TIMED_CALLS[call], call=call, **context)
        return {"site": ids["site"], "range": ids["range"]}

    def transfer(
        self, kind, size, duration_ns=1000, *, start_ns=None, device=0, stream=7, graph=0, memory=None,
        call=None, queued_ns=100, **context,
    ):  # fmt: skip
        """call, one of TIMED_CALLS, began queued_ns before it. Other keywords are that call's context()."""
        start_ns = self.now_ns if start_ns is None else start_ns
        self.now_ns = max(self.now_ns, start_ns + duration_ns)
        row = {
            "start_ns": start_ns,
            "duration_ns": duration_ns,
            "bytes": size,
            "kind": TRANSFER_KINDS.index(kind),
        }
        row |= self.call_site(call, **context) if call else {"site": 0, "range": 0}
        row["scope"] = add_scopes(self, context.get("scopes", ()), argument)[0]
        row |= {"queued_ns": queued_ns if call else 0, "host_memory": HOST_MEMORY.index(memory)}
        self.add("transfers", row | {"device": device, "stream": stream, "graph": graph})

    def timed_call(self, call, start_ns, duration_ns, **context):
        """A wait in one of TIMED_CALLS. Other keywords are those of context(). The clock does not move."""
        self.add(
            "calls", {"start_ns": start_ns, "duration_ns": duration_ns} | self.call_site(call, **context)
        )

    def sample(
        self, time_ns, stack, state="running", *, thread=1, holder=(), holder_name=(), awaits=(),
        in_flight=False,
    ):  # fmt: skip
        """state is one of THREAD_STATES, holder the stack of the thread that has the GIL, awaits a task's."""
        row = {"time_ns": time_ns, "thread": thread, "state": THREAD_STATES.index(state)}
        row |= {"holder_stack": self.stack_id(holder), "holder_name": self.range_id(holder_name)}
        fields = {"suspended": len(awaits)} if awaits else {}
        row |= {"stack": self.stack_id([*stack, *awaits], **fields)}
        if in_flight:
            self.add("flight_samples", row | {"period_us": self.sample_period_ns // 1000})
        else:
            self.add("samples", row)

    def run_python(self, duration_ns, stack, state="running", **options):
        """Lets time pass in Python, with a sample at each multiple of sample_period_ns."""
        first_ns = self.now_ns + -self.now_ns % self.sample_period_ns
        self.now_ns += duration_ns
        for time_ns in range(first_ns, self.now_ns, self.sample_period_ns):
            self.sample(time_ns, stack, state, **options)

    def step_mark(self, kind, start_ns, duration_ns=0, *, thread=1, key=0, name=None, **load):
        """key may be one of STEP_MARKERS. load has some of STEP_MARK_COUNTS."""
        row = {"start_ns": start_ns, "duration_ns": duration_ns, "kind": STEP_MARK_KINDS.index(kind)}
        row |= {"thread": thread, "key": STEP_MARKERS.index(key) if isinstance(key, str) else key}
        row |= {"name": self.range_id(name) if name else 0}
        self.add("step_marks", row | dict.fromkeys(STEP_MARK_COUNTS, 0) | load)

    def sample_operators(self, on):
        """Turns operators on or off. Launches still need their own `scopes`."""
        self.operators = {"time_ns": self.now_ns, "on": on}
        self.add("operator_changes", self.operators)

    def span(self, nvtx, start_ns, duration_ns=0, *, kind="push_pop", thread=1):
        row = {
            "start_ns": start_ns,
            "duration_ns": duration_ns,
            "range": self.range_id(nvtx),
            "thread": thread,
        }
        self.add("spans", row | {"kind": SPAN_KINDS.index(kind)})

    def wait(self, duration_ns, state="recording"):
        """Lets time pass in one of STATES."""
        if state != "recording":
            self.off_ns += duration_ns
            self.add("state_changes", {"time_ns": self.now_ns, "state": STATES.index(state)})
            self.state = {"time_ns": self.now_ns + duration_ns, "state": 0}
            self.add("state_changes", self.state)
        self.now_ns += duration_ns

    def enter(self, state):
        """Changes to one of STATES for good, or until the next call."""
        self.off_ns += self.now_ns - self.state["time_ns"] if self.state["state"] else 0
        self.state = {"time_ns": self.now_ns, "state": STATES.index(state)}
        self.add("state_changes", self.state)

    def flush(self, **fields):
        """Writes a frame. Keywords replace its fields as they are stored."""
        frame = {
            key: columns(key, rows) if key in DELTA_COLUMNS else rows for key, rows in self.frame.items()
        }
        if "closures" in frame:
            frame["closures"] = {outcome: deltas(ids) for outcome, ids in frame["closures"].items()}
        self.frame = {}
        self.write(serialize(frame | self.clocks_and_totals() | fields))

    def clocks_and_totals(self):
        elapsed = self.now_ns - self.header["start_ns"]
        totals = {"elapsed_ns": elapsed, "recording_ns": elapsed - self.off_ns} | self.totals
        return {"monotonic_ns": self.now_ns, "wall_ns": self.now_ns + self.wall_offset_ns, "totals": totals}

    def write(self, message):
        with self.segments[-1].open("ab") as segment:
            segment.write(framed(message))

    def rotate(self):
        self.flush()
        self.begin_segment()

    def close(self, exit_status=0):
        """Ends the process. With None, it was killed."""
        self.flush(**{} if exit_status is None else {"end": {"exit_status": exit_status}})
        self.closed = True
