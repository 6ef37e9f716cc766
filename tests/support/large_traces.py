"""Writes synthetic traces of millions of runs, by repeating one encoded frame."""

import struct

from support.traces import Trace, deltas, frame_class, serialize, tensor


def write_large(folder, runs, *, kernels=200, frame_runs=20_000, segment_runs=2_000_000, **header):
    """Writes a training loop of `runs` kernel runs, half of them Triton's, at millions a second.

    Durations are noisy, so frames compress as real ones do. Returns the Process, whose total_ns is their sum.
    """
    import numpy

    random = numpy.random.default_rng(1)
    process = Trace(folder).process(**header)
    process.total_ns = 0
    outer = [
        ("/app/train.py", 10 + depth, f"level{depth}", f"result = level{depth + 1}(batch)")
        for depth in range(12)
    ]
    native = [
        (f"_ZN2at6native7frame{depth:02}Ev", "/lib/libtorch_cuda.so", 4096 * depth) for depth in range(16)
    ]
    loop = []
    for index in range(kernels):
        options = {"stack": [*outer, ("/app/model.py", index + 1, "forward", f"x = layer{index}(x)")]}
        options |= {"native": native, "nvtx": ["step", f"layer{index // 10}"], "grid": [index + 1]}
        if index % 2:
            kernel = process.triton_kernel(f"triton_fused_{index}", parameters=["x", "out", "n", "BLOCK"])
            options["args"] = [tensor([index + 1, 1024]), tensor([index + 1, 1024]), 1024 * (index + 1), 256]
        else:
            kernel = process.kernel(f"_Z10kernel{index:04}Pfi", parameters=[8, 4])
            options["args"] = struct.pack("<Qi", 0x7F0000000000, index)
        loop.append((kernel, *process.split(options)))
    process.totals["first_run_ns"] = process.now_ns + 5000

    for done in range(0, runs, segment_runs):
        if done:
            process.begin_segment()
        ids = [
            process.context(kernel, **context)
            | {"geometry": process.entry("geometries", name=kernel["name"], registers=32, stream=7, **run)}
            for kernel, context, run in loop
        ]
        process.flush()
        left = min(segment_runs, runs - done)
        for size, count in ((frame_runs, left // frame_runs), (left % frame_runs, 1)):
            if size and count:
                write_repeated_frames(process, ids, size, count, random)
    process.close()
    return process


def write_repeated_frames(process, ids, size, count, random):
    """Encodes the columns once, and then patches the first value of those that advance."""
    durations = (2000 + 37 * (random.permutation(size) % 16)).tolist()
    durations = [noisy + 50 * (row % len(ids)) for row, noisy in enumerate(durations)]
    gaps = random.integers(900, 1100, size).tolist()
    table = {
        key: deltas([ids[row % len(ids)][key] for row in range(size)])
        for key in ids[0]
        if not key.startswith("scope")
    }
    steps = {"correlation": [1] * size}
    frame = frame_class()(
        executions=steps | {"geometry": table.pop("geometry"), "gap_ns": gaps, "duration_ns": durations},
        launches=steps
        | table
        | {"time_ns": [0, *(a + b for a, b in zip(gaps[1:], durations, strict=False))]},
    )
    busy_ns, idle_ns = sum(durations), sum(gaps[1:])
    for _ in range(count):
        frame.launches.correlation[0] = frame.executions.correlation[0] = process.correlation + 1
        frame.launches.time_ns[0] = process.now_ns + 1000
        frame.executions.gap_ns[0] = process.now_ns + 5000
        process.correlation += size
        process.now_ns += 5000 + busy_ns + idle_ns
        process.total_ns += busy_ns
        process.totals["runs"] += size
        process.write(frame.SerializeToString() + serialize(process.clocks_and_totals()))
