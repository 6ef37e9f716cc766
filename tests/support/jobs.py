"""Synthetic jobs whose ranks wait for each other in collectives. Each rank has a clock of its own."""

import dataclasses

from support.stepping import MS, at
from support.traces import START_NS, Trace

ALL_REDUCE, BROADCAST, REDUCE, SEND, RECV, FLOAT32 = 1, 4, 5, 6, 7, 8
NCCL_KERNEL = "ncclDevKernel_Generic"
COLLECTORS = ["python", "host", "nccl", "gpu"]
INPUT_NS, COMPUTE_NS, TRANSFER_NS = 2 * MS, 10 * MS, MS
SIZE = 4 << 20


@dataclasses.dataclass
class Rank:
    process: object
    # Its clock, less the job's.
    offset_ns: int

    def __post_init__(self):
        self.kernels = {name: self.process.kernel(name) for name in ("layer", "extra", NCCL_KERNEL)}
        self.sequences = {}

    @property
    def now_ns(self):
        return self.process.now_ns - self.offset_ns

    def compute(self, name, duration_ns, function="step"):
        self.process.launch(self.kernels[name], round(duration_ns), stack=at(20, function))

    def communicate(self, until_ns, function, communicator, size, rank, peer=0, **site):
        process, key = self.process, (communicator, function, peer)
        self.sequences[key] = self.sequences.get(key, 0) + 1
        duration_ns = until_ns - self.now_ns
        asked = site or {"stack": at(30, "step")}
        start_ns = process.launch(self.kernels[NCCL_KERNEL], duration_ns, gap_ns=0, **asked)
        row = {"correlation": process.correlation, "start_ns": start_ns, "duration_ns": duration_ns}
        row |= {"communicator": communicator, "group_size": size, "group_rank": rank, "peer": peer}
        row |= {"function": function, "data_type": FLOAT32, "bytes": SIZE, "sequence": self.sequences[key]}
        if site:
            row["site"] = process.context(self.kernels[NCCL_KERNEL], **site)["site"]
        process.add("collectives", row)


def all_reduce(ranks, communicator):
    until_ns = max(rank.now_ns for rank in ranks) + TRANSFER_NS
    for number, rank in enumerate(ranks):
        rank.communicate(until_ns, ALL_REDUCE, communicator, len(ranks), number)


def send_along(ranks, communicator):
    for number, (sender, receiver) in enumerate(zip(ranks, ranks[1:], strict=False)):
        until_ns = max(sender.now_ns, receiver.now_ns) + TRANSFER_NS
        sender.communicate(until_ns, SEND, communicator, len(ranks), number, number + 1)
        receiver.communicate(until_ns, RECV, communicator, len(ranks), number + 1, number)


def groups_of(count, tensor, pipeline):
    """In the order of a step, as (operation, members). Neighbouring ranks share a tensor group."""
    stage = count // pipeline
    groups = [(all_reduce, range(first, first + tensor)) for first in range(0, count, tensor)]
    groups += [(send_along, range(first, count, stage)) for first in range(stage)]
    groups += [
        (all_reduce, range(first + part, first + stage, tensor))
        for first in range(0, count, stage)
        for part in range(tensor)
    ]
    return [(operation, members) for operation, members in groups if len(members) > 1]


def new_rank(trace, number, count, **header):
    offset_ns = number * 7919 % 1000 * MS
    identity = {"rank": number, "world_size": count, "host": f"node{number}", "run": trace.folder.name}
    sampler = {"collectors": COLLECTORS, "sample_period_ns": 5 * MS}
    return Rank(trace.process(start_ns=START_NS + offset_ns, **identity | sampler | header), offset_ns)


def gpu_sample(time_ns, clock_mhz=1980, others=0):
    sample = {
        "time_ns": time_ns,
        "sm_clock_mhz": clock_mhz,
        "max_sm_clock_mhz": 1980,
        "other_processes": others,
    }
    unknown = "memory_clock_mhz power_mw power_limit_mw temperature_c"
    unknown += " memory_used_bytes"
    unknown += " sm_use tensor_use dram_use"
    return sample | {"clock_reasons": 4 if clock_mhz < 1980 else 0} | dict.fromkeys(unknown.split(), -1)


def write_job(
    folder, count, *, steps=20, tensor=1, pipeline=1, late=None, extra=None, slower=None, gpu=None,
    moving_ms=0, exit_status=0, **header,
):  # fmt: skip
    """By rank: late has milliseconds of host code, extra those of another kernel, slower a factor for its
    kernels, and gpu the keywords of gpu_sample. moving_ms delays another rank in each step."""
    trace, groups = Trace(folder), groups_of(count, tensor, pipeline)
    ranks = [new_rank(trace, number, count, **header) for number in range(count)]
    for step in range(steps):
        for number, rank in enumerate(ranks):
            delay_ms = (late or {}).get(number, 0) + (moving_ms if step % count == number else 0)
            rank.process.run_python(INPUT_NS + delay_ms * MS, at(10, "next_batch"))
            rank.compute("layer", COMPUTE_NS * (slower or {}).get(number, 1))
            if number in (extra or {}):
                rank.compute("extra", extra[number] * MS, "evaluate")
        for communicator, (operation, members) in enumerate(groups, 1):
            operation([ranks[member] for member in members], communicator)
        for number, rank in enumerate(ranks):
            rank.process.step_mark("optimizer", rank.process.now_ns - 1000, 1000)
            if gpu is not None:
                rank.process.add("gpu_samples", gpu_sample(rank.process.now_ns, **gpu.get(number, {})))
    for rank in ranks:
        rank.process.close(exit_status)
    return folder
