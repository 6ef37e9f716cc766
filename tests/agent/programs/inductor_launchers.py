"""Drives Inductor's autotuner and its two launchers as its generated code does.

torch.compile itself needs CUDA tensors, so the GPU tests cover that.
"""

import json
import pickle

import fake_cuda
import fake_triton

# isort: split
import torch
import triton
import triton.language as tl
from torch._dynamo.device_interface import CudaInterface
from torch._guards import CompileId
from torch._inductor import config
from torch._inductor.runtime import triton_heuristics
from torch._inductor.runtime.hints import DeviceProperties, HeuristicType

CudaInterface.exchange_device = CudaInterface.maybe_exchange_device = staticmethod(lambda device: 0)
CudaInterface.current_device = staticmethod(lambda: 0)
CudaInterface.synchronize = staticmethod(lambda device=None: None)
CudaInterface.get_raw_stream = staticmethod(fake_triton.current_stream)
triton_heuristics.triton_helpers.set_driver_to_gpu = lambda: None
triton_heuristics.benchmarker.benchmark = lambda fn, **_: (fn(), 1.0)[1]


@triton.jit
def triton_poi_static(in_ptr0, out_ptr0, ks0, xnumel, XBLOCK: tl.constexpr):
    index = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    tl.store(out_ptr0 + index, tl.load(in_ptr0 + index, index < xnumel) * ks0, index < xnumel)


@triton.jit
def triton_poi_ordinary(in_ptr0, out_ptr0, ks0, xnumel, XBLOCK: tl.constexpr):
    index = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    tl.store(out_ptr0 + index, tl.load(in_ptr0 + index, index < xnumel) + ks0, index < xnumel)


def autotuner(function):
    signature = {
        "in_ptr0": "*fp16",
        "out_ptr0": "*fp32",
        "ks0": "i64",
        "xnumel": "i32",
        "XBLOCK": "constexpr",
    }
    tuner = triton_heuristics.CachingAutotuner(
        function,
        {
            "signature": signature,
            "device": DeviceProperties(
                type="cuda", index=0, multi_processor_count=132, cc=90, major=9, warp_size=32
            ),
            "constants": {},
            "configs": [{}],
        },
        [triton.Config({"XBLOCK": block}, num_warps=1) for block in (64, 128)],
        save_cache_hook=None,
        mutated_arg_names=[],
        optimize_mem=False,
        heuristic_type=HeuristicType.POINTWISE,
        inductor_meta={"grid_type": "Grid1D", "kernel_name": function.__name__},
    )
    tuner.set_compile_info(CompileId(frame_id=3, frame_compile_id=1), False)
    return tuner


facts = {}
for function, static in [(triton_poi_static, True), (triton_poi_ordinary, False)]:
    config.use_static_triton_launcher = config.use_static_cuda_launcher = static
    tuner = autotuner(function)
    tuner.precompile(warm_cache_only=True)
    if static:
        # As it comes from a compile worker or the FX cache.
        tuner.compile_results = pickle.loads(pickle.dumps(tuner.compile_results))
        for result in tuner.compile_results:
            result.reload_cubin_path()
    tuner.precompile()
    for rows in (2, 2, 5):
        tuner.run(torch.zeros(rows, 100).half(), torch.zeros(100, rows).T, 2**40, rows * 100, stream=0)
    facts[function.__name__] = {
        "kind": type(tuner.compile_results[0]).__name__,
        "hashes": [result.kernel.hash for result in tuner.compile_results],
    }
fake_cuda.synchronize()
print(json.dumps(facts))
