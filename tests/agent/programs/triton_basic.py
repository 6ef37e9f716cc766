"""Three launches of one kernel. With a folder as its argument, tritonparse's own tracer writes there."""

import sys

import triton_kernels as kernels

# isort: split
import torch
import triton
import tritonparse.structured_logging

if len(sys.argv) > 1:
    tritonparse.structured_logging.init(sys.argv[1], enable_trace_launch=True)
    torch.cuda.is_current_stream_capturing = lambda: False

for size in (16, 32, 48):
    kernels.launch("basic", kernels.fill, torch.zeros(size), 2.5, BLOCK=16)

if hasattr(triton, "knobs"):
    runtime = triton.knobs.runtime
    hooks = [runtime.jit_cache_hook, runtime.jit_post_compile_hook, triton.knobs.compilation.listener]
else:
    runtime = triton.compiler.CompiledKernel
    hooks = [triton.JITFunction.cache_hook, triton.JITFunction.compiled_hook]
for chain in (runtime.launch_enter_hook, runtime.launch_exit_hook):
    hooks += getattr(chain, "calls", [chain])
hooks += [sys.gettrace(), sys.getprofile()]
kernels.finish(hooks=[repr(hook) for hook in hooks if hook])
