"""summaries.py FOLDER: has the build under test write FOLDER's summaries and history, for a new release.

Between them they must use every field of proto/summary.proto. Those that they lack are printed.
"""

import itertools
import random
import sys
import tempfile
from functools import partial
from pathlib import Path

from support import LLAMA, SAMPLE
from support.analysis import NIGHT_NS, stack_at, summarize, training_run
from support.jobs import (
    ALL_REDUCE,
    FLOAT32,
    NCCL_KERNEL,
    SEND,
    SIZE,
    all_reduce,
    gpu_sample,
    new_rank,
    write_job,
)
from support.machine import MS, US, Machine, at, machine_run
from support.scopes import fusion, module, operator
from support.summaries import messages, schema
from support.traces import WALL_NS, Trace, tensor
from support.training import train

SECOND = 1000 * MS


def every_cause(folder, host=True):
    def extra(machine, step):
        def seen(stack):
            return stack if host else None

        machine.synchronize()
        machine.launch("gemm", 2 * MS, at("step", 50))
        machine.launch("ncclDevKernel_AllReduce", 5 * MS, at("reduce", 51), stream=2)
        machine.copy("host_to_device", 1 << 20, 9 * MS, seen(at("prefetch", 52)), "pinned", stream=3)
        machine.fetch(seen(at("log", 25)))
        machine.host(40 * MS, seen(at("load", 20)))
        for _ in range(20):
            machine.launch("norm", 10 * US, at("norms", 26))
            machine.fetch(seen(at("norms", 26)))
            machine.host(90 * US)
        machine.launch("mask", 10 * US, at("step", 53))
        machine.synchronize(seen(at("flush", 27)), "cuEventSynchronize")
        machine.host(2 * MS)
        for _ in range(50):
            machine.host(20 * US)
            machine.launch("small", 5 * US, at("loop", 54))
        machine.host(12 * MS, seen(at("collect", 28)), "collecting_garbage")
        machine.launch("scale", 10 * US, at("step", 55))
        machine.host(
            17 * MS, seen(at("step", 29)), "waiting_for_gil", holder=[("/app/log.py", 5, "publish", "")]
        )
        machine.launch("clip", 10 * US, at("step", 56))
        machine.host(20 * US)
        if host:
            machine.call("cuMemAlloc", 8 * MS, at("grow", 31))
        machine.launch("fill", 10 * US, at("step", 57))
        machine.host(11 * MS, seen(at("attend", 58)), "outside_gil")
        machine.kernels["plan"] = machine.process.kernel(
            "plan", hash=str(step), python_stack=at("attend", 58)
        )
        machine.host(10 * US)
        machine.launch("plan", 10 * US, at("attend", 58))
        machine.process.execute("unseen", 10 * US, gap_ns=MS)
        if step == 9:
            machine.host(115 * MS, seen(at("save", 80)))
        if step == 19:
            machine.launch("histogram", 40 * MS, at("inspect", 81))
        machine.synchronize()

    return machine_run(folder, extra, host, marked=host)


def program(write, **header):
    """Makes a writer of traces from a function that drives a Machine."""

    def record(folder):
        with Trace(folder).process(**header) as process:
            machine = Machine(process)
            write(machine)
            machine.finish()
        return folder

    return record


def epochs(machine):
    for _ in range(4):
        for _ in range(25):
            machine.train(marked=True)
        for _ in range(30):
            machine.forward(at("evaluate", 60))


def graphs(machine):
    for graph in (1, 2):
        machine.capture(graph, [MS, 2 * MS, 500 * US], at("capture", 10))
    for _ in range(30):
        for graph in (1, 2):
            machine.replay(graph, at("decode", 30 + graph))
            machine.launch("attend", MS, at("decode", 40))
        machine.fetch(at("decode", 41))


def requests(machine):
    for request in range(10):
        start_ns, name = machine.now_ns, f"request {request}"
        machine.process.span([name, "tokenize"], start_ns, 6 * MS)
        machine.host(6 * MS, at("tokenize", 20))
        machine.forward(at("answer", 30), nvtx=[name, "forward"])
        machine.synchronize()
        machine.process.span(name, start_ns, machine.now_ns - start_ns)
        machine.process.step_mark("range", start_ns, machine.now_ns - start_ns)
        machine.host(100 * MS)


def two_gpus(machine):
    for _ in range(30):
        for device in (0, 1):
            machine.forward(at("step", 30), duration_ns=(500 + 100 * device) * US, device=device)
        machine.process.transfer("peer_to_peer", 1 << 20, 50 * US, device=1)
        machine.synchronize()


def fused_step(machine, scoped=True):
    query = tensor([2, 8, 1024, 64], "bfloat16")
    attention = operator("aten::_scaled_dot_product_flash_attention", query, query, query, 0.0, True)
    fused = fusion(["aten::add", "aten::relu"], [at("forward", 32), at("forward", 33)])
    for name, scope in {"flash": attention, "triton_poi_fused_add_relu_0": fused}.items():
        scopes = [module("", "Model"), module("block", "Block"), scope]
        machine.launch(name, 2 * MS, at("step", 30), scopes=scopes * scoped)
    machine.optimize(marked=True)
    machine.synchronize()


def always_sampled(machine):
    machine.process.sample_operators(True)
    for _ in range(12):
        fused_step(machine)


def sampled_in_warm_up(machine):
    for step in range(20):
        if step in (0, 3):
            machine.process.sample_operators(step == 0)
        if step < 4:
            machine.kernels["tuned"] = machine.process.triton_kernel("tuned", num_warps=1 << step)
            machine.launch("tuned", MS, at("step", 29), autotuning=True)
        fused_step(machine, step < 3)


def windows(machine, count=6):
    process, dice = machine.process, random.Random(1)
    for number in range(1, count + 1):
        for _ in range(4):
            for line, name in enumerate(("attend", "project", "adam")):
                duration_ns = dice.randrange(4 * MS, 6 * MS)
                process.launch(
                    machine.kernel(name), duration_ns, stack=at("step", line + 1), window=(number, 6)
                )
            process.step_mark("optimizer", process.now_ns - 100, 90)
        for step in range(1, 21):
            process.step_mark("optimizer", process.now_ns + 15 * MS * step - 100, 90)
        process.wait(300 * MS, "between_windows")


def very_many_steps(machine):
    machine.train()
    machine.synchronize()
    durations = [40 * SECOND if number == 100_000 else 2 * MS for number in range(280_000)]
    for end_ns in itertools.accumulate(durations, initial=machine.now_ns + MS):
        machine.process.step_mark("optimizer", end_ns, 100)
    machine.process.wait(sum(durations) + 2 * MS, "between_windows")
    machine.train()


def late_record(machine):
    """It arrives when the gaps around it have been fused."""
    process = machine.process
    starts = [process.execute("tick", US) for _ in range(140_000)]
    process.flush()
    process.execute("late", 5 * MS, start_ns=starts[40_000], stream=9)


def crowded(machine):
    """More shapes and ranges than a summary keeps apart."""
    for number in range(1100):
        launch = {"stack": at("step", 30), "grid": [number + 1], "nvtx": f"batch {number}"}
        machine.process.launch(machine.kernel("pad"), US + number, **launch)


def crash(folder):
    process = Trace(folder).process(job="17", labels={"workload": "crash"})
    kernel = process.kernel("_Z6gatherPfi", local_bytes=64)
    node = process.capture(kernel, stack=stack_at(11, "capture(x)"))
    for _ in range(3):
        for _ in range(5):
            process.launch(kernel, 5 * US, stack=stack_at(12, "gather(x)"))
        process.rotate()
    process.replay([node], stack=stack_at(13, "graph.replay()"))
    process.launch(kernel, 5 * US, stack=stack_at(12, "gather(x)"))
    process.launch(kernel, None, stack=stack_at(14, "gather(y)"))
    process.call(kernel, stack=stack_at(15, "gather(z)"))
    process.totals |= {"cupti_dropped": 2, "overflow_runs": 3, "device_fault": "CUDA_ERROR_ASSERT"}
    process.close(None)
    process.segments[0].unlink()
    return folder


def collective_pair(process, sequence, replay, rank):
    """One kernel of a graph that holds two operations, which a module asked for."""
    kernel = process.kernel(NCCL_KERNEL)
    asked = {"stack": at("step", 31), "scopes": [module("", "Model"), module("experts", "Experts")]}
    duration_ns = (3 - rank) * MS
    start_ns = process.launch(kernel, duration_ns, **asked)
    ids = process.context(kernel, **asked)
    for more in (1, 0):
        row = {
            "correlation": process.correlation,
            "start_ns": start_ns,
            "duration_ns": duration_ns,
            "more": more,
        }
        row |= {"communicator": 2, "group_size": 2, "group_rank": rank, "function": ALL_REDUCE}
        row |= {"data_type": FLOAT32, "bytes": SIZE, "sequence": sequence - more, "replay": replay}
        process.add("collectives", row | {"site": ids["site"], "scope": ids["scope"]})


def graphed_job(folder):
    trace = Trace(folder)
    for number in range(2):
        rank = new_rank(trace, number, 2, job="21")
        with rank.process as process:
            for step in range(40):
                if step < 2:
                    process.triton_kernel(f"tuned{step}")
                rank.compute("layer", (10 + number) * MS)
                collective_pair(process, 2, step + 1, number)
                process.step_mark("optimizer", process.now_ns - 1000, 1000)
    return folder


def hung_job(folder):
    """Rank 2 stands in its data loader, and the others wait for it."""
    trace = Trace(folder)
    ranks = [new_rank(trace, number, 3, job="23") for number in range(3)]
    for _ in range(12):
        for rank in ranks:
            rank.compute("layer", 10 * MS)
        all_reduce(ranks, 1)
        for rank in ranks:
            rank.process.step_mark("optimizer", rank.process.now_ns - 1000, 1000)
            readings = {"memory_clock_mhz": 2619, "power_mw": 350_000, "power_limit_mw": 700_000}
            readings |= {"temperature_c": 61, "memory_used_bytes": 40 << 30}
            readings |= {"sm_use": 900, "tensor_use": 400, "dram_use": 300}
            rank.process.add("gpu_samples", gpu_sample(rank.process.now_ns) | readings | {"device": 0})
    for number, rank in enumerate(ranks):
        process, waits = rank.process, number != 2
        asked = {"function": ALL_REDUCE, "data_type": FLOAT32, "bytes": SIZE}
        latest = [asked | {"sequence": sequence} for sequence in range(11, 13 + waits)]
        group = {"id": 1, "size": 3, "rank": number, "name": "data", "opened_ns": process.header["start_ns"]}
        process.add("communicators", group | {"collectives": 12 + waits, "latest": latest})
        sent = {"function": SEND, "data_type": FLOAT32, "bytes": SIZE, "peer": 1, "sequence": 1, "replay": 1}
        peers = [{"peer": 1, "sends": 1, "receives": 1}]
        process.add("communicators", group | {"id": 2, "closed": True, "latest": [sent], "peers": peers})
        stack = at("step", 30) if waits else at("next_batch", 10)
        stall = {"since_ns": process.now_ns, "last_step_ns": process.now_ns}
        stall["threads"] = [{"thread": 1, "stack": process.stack_id(stack)}]
        if waits:
            process.call(rank.kernels[NCCL_KERNEL], stack=stack)
            site = process.context(rank.kernels[NCCL_KERNEL], stack=stack)["site"]
            stall |= {"open_launches": 1, "open_sites": [site]}
        process.wait(70 * SECOND)
        process.add("stalls", stall | {"time_ns": process.now_ns})
        process.close(None)
    return folder


def second_gpu_state(machine):
    two_gpus(machine)
    machine.process.add("gpu_samples", gpu_sample(machine.now_ns, 1300, others=1) | {"device": 1})


# A name such as "job.late" is compared with "job". Each has what writes its trace, then options of summarize.
SUMMARIES = {
    "sample": [lambda _: SAMPLE],
    "llama": [lambda _: LLAMA / "before"],
    "llama.slow-input": [lambda _: LLAMA / "slow-input"],
    "llama.vocabulary": [lambda _: LLAMA / "vocabulary"],
    "causes": [every_cause],
    "causes.inferred": [partial(every_cause, host=False)],
    "train": [train],
    "train.host": [
        partial(train, night=1, waits=20, garbage_ms=6, copy_mb=20, stall_ms=200, collective_ms=3)
    ],
    "train.model": [partial(train, night=2, recompute=True, regions=3, float32_layer=2, math_attention=True)],
    "kernels": [partial(training_run, noise=1)],
    "kernels.rebuilt": [partial(training_run, night=1, noise=1, matmul_ns=90_000, block=128, iterations=4)],
    "epochs": [program(epochs)],
    "graphs": [program(graphs, host_collector=True)],
    "requests": [program(requests, host_collector=True, step_glob="request *")],
    "two-gpus": [program(second_gpu_state, gpus=2)],
    "always-sampled": [program(always_sampled)],
    "sampled-in-warm-up": [program(sampled_in_warm_up)],
    "windows": [program(windows, budget=0.01)],
    "windows.one": [program(partial(windows, count=1), budget=0.01)],
    "windows.every": [program(windows, every_ns=SECOND)],
    "very-many-steps": [program(very_many_steps, budget=0.01)],
    "late-record": [program(late_record)],
    "crowded": [program(crowded)],
    "selected": [program(epochs), "--kernel", "a*"],
    "filtered": [program(epochs, kernel_globs=["a*"])],
    "crash": [crash],
    "failed": [partial(training_run, exit_status=1), "--failed", "timed out", "--labels", "workload=train"],
    "job": [partial(write_job, count=4, pipeline=2, steps=40, gpu={}, job="19")],
    "job.late": [partial(write_job, count=4, pipeline=2, steps=40, late={2: 40}, job="20")],
    "job.throttled": [partial(write_job, count=4, pipeline=2, slower={1: 1.5}, gpu={1: {"clock_mhz": 1300}})],
    "graphed-job": [graphed_job],
    "hung-job": [hung_job],
}


def write_history(folder, scratch):
    """Night 6 brings a slower model, and night 10 a slower input. Night 9 is slow, and marked as failed."""
    for night in range(1, 13):
        name = f"night{night:02}"
        mistakes = {"vocabulary": 32001 if night >= 6 else 32000, "input_ms": 12 if night >= 9 else 1}
        header = {"run": name, "wall_ns": WALL_NS + (100 + night) * NIGHT_NS}
        trace = train(scratch / name, night=night, header=header, **mistakes)
        summarize(folder / f"{name}.tps", trace, *["--failed", "wrong loss"] * (night == 9))


def used_in(message):
    for field, value in message.ListFields():
        yield field.full_name
        for item in value if field.is_repeated else [value]:
            if field.message_type:
                yield from used_in(item)
            elif field.enum_type:
                yield field.enum_type.values_by_number[item].name


def unused(folder):
    """The fields, causes and sources of steps that no summary has."""
    names = {
        field.full_name for message in schema().message_types_by_name.values() for field in message.fields
    }
    for enum in ("Cause", "StepSource"):
        names |= {value.name for value in schema().enum_types_by_name[enum].values[1:]}
    for frame in itertools.chain.from_iterable(map(messages, folder.rglob("*.tps"))):
        names -= set(used_in(frame))
    return sorted(names)


def save(folder):
    for name in ("summaries", "history"):
        (folder / name).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name, (record, *options) in SUMMARIES.items():
            summarize(folder / "summaries" / f"{name}.tps", record(Path(scratch, name)), *options)
        write_history(folder / "history", Path(scratch))
    summarize(folder / "summaries" / "no-trace.tps", "--failed", "no node", "--labels", "workload=train")
    print("Unused:", *unused(folder))


if __name__ == "__main__":
    save(Path(sys.argv[1]).resolve())
