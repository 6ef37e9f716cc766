"""Adds synthetic program-counter samples to a copy of the recorded sample, whose cubins are real."""

import shutil
import zlib

from support import SAMPLE
from support.recording import Recording, frames, parse_frame
from support.traces import framed

KERNEL = "triton_poi_fused_add_mul_relu_0"
# Instructions of its faster build, as nvdisasm lists them: a load, and a comparison in an inlined helper.
LOAD, INLINED = 0xB0, 0x130


def with_samples(folder, rows, **function):
    """rows is [(offset, reason, samples)]. Other keywords replace fields of the SampledFunction."""
    shutil.copytree(SAMPLE, folder)
    (module,) = {
        (run.launch.site.kernel.module.hash, file.size)
        for run in Recording(SAMPLE).runs_of(KERNEL)[-1:]
        for file in run.launch.site.kernel.module.files
        if file.name.endswith(".cubin")
    }
    (segment,) = folder.glob("*.tpt")
    *_, last = map(parse_frame, frames(segment))
    frame = type(last)(monotonic_ns=last.monotonic_ns, wall_ns=last.wall_ns, totals=last.totals, end=last.end)
    reasons = sorted({reason for _, reason, _ in rows})
    frame.line_windows.add(
        start_ns=last.totals.first_run_ns, end_ns=last.monotonic_ns, reasons=reasons
    ).functions.add(
        **{"name": KERNEL, "cubin": module[0], "cubin_size": module[1]} | function,
        offset=[offset for offset, _, _ in rows],
        reason=[reasons.index(reason) for _, reason, _ in rows],
        samples=[samples for _, _, samples in rows],
    )
    with segment.open("ab") as file:
        file.write(framed(frame.SerializeToString()))
    return folder


def sample_cubin():
    blobs = (zlib.decompress(path.read_bytes()) for path in sorted((SAMPLE / "blobs").iterdir()))
    return next(blob for blob in blobs if blob.startswith(b"\x7fELF") and KERNEL.encode() in blob)
