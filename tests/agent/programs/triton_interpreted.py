"""Runs a kernel in Triton's interpreter, or with the argument "viz" under triton-viz."""

import json
import sys

import fake_cuda

# isort: split
import torch
import triton
import triton.language as tl


@triton.jit
def count(out):
    tl.store(out + tl.arange(0, 4), tl.arange(0, 4) + 1)


out, records = torch.zeros(4, dtype=torch.int32), []
fake_cuda.launch(fake_cuda.kernel("native"))
if sys.argv[1:] == ["viz"]:
    import triton_viz
    from triton_viz.core.trace import launches

    triton_viz.trace("tracer")(count)[(1,)](out)
    records = [type(record).__name__ for record in launches[-1].records]
else:
    count[(1,)](out)
fake_cuda.synchronize()
print(json.dumps({"out": out.tolist(), "records": records}))
