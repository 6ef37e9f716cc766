"""Arguments and surroundings that the agent cannot expect. Its argument is a scratch folder."""

import gc
import importlib
import linecache
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import fake_cuda
import triton_kernels as kernels

# isort: split
import torch

scratch = Path(sys.argv[1])
out = torch.zeros(64)
numbers = {}


def launch(scenario, kernel, *arguments):
    for _ in range(2):
        kernel[(1,)](*arguments)
        numbers.setdefault(scenario, []).append(fake_cuda.get_value("runs") - 1)


class Foreign:
    """Enough of a tensor for Triton."""

    dtype = torch.float32

    def data_ptr(self):
        return out.data_ptr()


class Raising(Foreign):
    def __repr__(self):
        raise RuntimeError("no repr")

    @property
    def shape(self):
        raise ValueError("no shape")


class Misleading(torch.Tensor):
    def data_ptr(self):
        return super().data_ptr() + 64


launch("foreign", kernels.takes, Foreign(), out)
launch("raising", kernels.takes, Raising(), out)
kernels.takes[(1,)](out, out)
launch("misleading", kernels.takes, out.as_subclass(Misleading), out)
launch("nan", kernels.fill, out, float("nan"))

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
raised = []
for number in (signal.SIGINT, signal.SIGTERM):
    for during in ("load", "launch"):
        # The signal is pending when the agent runs its own bytecode for this new kernel.
        arguments = (during, out, int(number), 0, 0)
        compiled = kernels.constants.warmup(*arguments, grid=(1,))
        if during == "launch":
            compiled._init_handles()
        try:
            fake_cuda.set_value("signal", number)
            kernels.constants[(1,)](*arguments)
            for _ in range(100):
                time.sleep(0.001)
        except (KeyboardInterrupt, SystemExit) as error:
            raised.append(repr(error))


def import_and_overwrite(name):
    source = scratch / f"{name}.py"
    source.write_text(f"import triton\n\n\n@triton.jit\ndef {name}(out):\n    pass\n")
    importlib.invalidate_caches()
    kernel = getattr(importlib.import_module(name), name)
    for tensor in (out, out.int()):
        kernel.warmup(tensor, grid=(1,))
    source.write_text("# Something else entirely.\n")
    return kernel


sys.path.insert(0, str(scratch))
launch("edited", import_and_overwrite("edited"), out)
forgotten = import_and_overwrite("forgotten")
for tensor in (out, out.int()):
    linecache.clearcache()
    launch("forgotten", forgotten, tensor)

os.environ["TRITON_CACHE_DIR"] = str(scratch / "cache")
kernels.fill.warmup(out, 2, 64, grid=(1,))
for ir in scratch.glob("cache/*/fill.ttir"):
    shutil.rmtree(ir.parent)
launch("no_cache", kernels.fill, out, 2, 64)

gc.disable()
launch("without_gc", kernels.constants, 1, out, 2, 3, 4)
kernels.finish(numbers=numbers, raised=raised, gc=gc.isenabled())
