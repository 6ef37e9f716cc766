"""inductor.py jit|workers|aot: runs one Inductor kernel on a 48 x 80 tensor, five times after the first.

Prints as JSON how the kernel was made, so that a test knows that it met the case that it asked for.
"""

import json
import sys

import torch
import torch._inductor.async_compile
import torch._inductor.config
import triton
from torch._dynamo.utils import counters


class Gate(torch.nn.Module):
    def forward(self, a, b):
        return torch.sigmoid(a) * b


def main(mode):
    compiled_here = []
    triton.knobs.compilation.listener = lambda cache_hit, **_: compiled_here.append(not cache_hit)
    a, b = torch.ones(48, 80, device="cuda"), torch.ones(48, 80, device="cuda", dtype=torch.float16)
    if mode == "workers":
        torch._inductor.async_compile.AsyncCompile.wait_pool_ready()
    if mode == "aot":
        # Neither probing the CPU nor precompiling headers pays for one small build.
        torch._inductor.config.cpp.vec_isa_ok = True
        torch._inductor.config.aot_inductor.precompile_headers = False
        package = torch._inductor.aoti_compile_and_package(torch.export.export(Gate(), (a, b)))
        gate = torch._inductor.aoti_load_package(package)
    else:
        gate = torch.compile(Gate())
    gate(a, b)
    with torch.cuda.nvtx.range("steady"):
        for _ in range(5):
            gate(a, b)
    torch.cuda.synchronize()
    graph_cache_hit = counters["inductor"]["fxgraph_cache_hit"] > 0
    print(json.dumps({"compiled_here": any(compiled_here), "graph_cache_hit": graph_cache_hit}))


if __name__ == "__main__":
    main(sys.argv[1])
