"""Autotunes in several ways, and prints what Triton's autotuner held after each choice."""

import inspect
import math
import os
import sys

import triton_kernels as kernels

# isort: split
import torch
import triton
import triton.language as tl
from triton.runtime.cache import FileCacheManager

out = torch.zeros(256)
choices = []


def benchmark(call, quantiles):
    call()
    return [next(times)] * 3


def tuner_of(function, pre_hook=None, **options):
    configs = [triton.Config({"BLOCK": 32 * warps}, num_warps=warps, pre_hook=pre_hook) for warps in (1, 2)]
    tuner = triton.autotune(configs, key=["n"], **options)(function)
    tuner.do_bench = benchmark
    return tuner


def choose(tuner, n, *milliseconds):
    global times
    times = iter(milliseconds)
    for _ in range(3):
        tuner[(1,)](out, n)
    timings = {
        str(c): [t if math.isfinite(t) else str(t) for t in ts] for c, ts in tuner.configs_timings.items()
    }
    choices.append(
        {
            "kernel_name": "chosen",
            "cache_key": chosen.cache_key,
            "best_config": str(tuner.best_config),
            "configs_timings": timings,
            "duration": tuner.bench_time if milliseconds else 0,
            "cache_hit": not milliseconds,
            "autotune_key": str((n, "torch.float32")),
        }
    )


@triton.jit
def chosen(out, n, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), n)


plain = tuner_of(chosen)
choose(plain, 100, 2.0, 1.0)
choose(plain, 101, 0.5, math.inf)
plain[(1,)](out, 100)
choose(tuner_of(triton.heuristics({})(chosen)), 102, 3.0, 4.0)
choose(tuner_of(chosen, pre_hook=lambda _: kernels.fill[(1,)](out, 3)), 103, 6.0, 5.0)
if "cache_results" in inspect.signature(triton.autotune).parameters:
    # Timings go to a folder of this run's own, while the compiled kernels above are shared.
    def own_cache(key):
        cache = FileCacheManager(key)
        os.rmdir(cache.cache_dir)
        cache.cache_dir, cache.lock_path = sys.argv[1], f"{sys.argv[1]}/lock"
        return cache

    triton.runtime.autotuner.get_cache_manager = own_cache
    choose(tuner_of(chosen, cache_results=True), 104, 8.0, 7.0)
    choose(tuner_of(chosen, cache_results=True), 104)
kernels.finish(choices=choices)
