"""Eight threads launch a Triton and an ATen kernel 200 times each, on streams of their own.

Thread t has a tensor of 16 * (t + 1) elements, and calls descend t + 1 times on the way to its launches.
"""

import sys
import threading

import torch
import triton
import triton.language as tl

THREADS, STEPS = 8, 200


@triton.jit(do_not_specialize=["owner", "step"])
def stamp(out, owner, step):
    tl.store(out, owner * 1000 + step)


def descend(depth, owner, out):
    if depth:
        descend(depth - 1, owner, out)
        return
    for step in range(STEPS):
        stamp[(1,)](out, owner, step)
        out.neg_()


def work(owner, out, barrier):
    with torch.cuda.stream(torch.cuda.Stream()):
        barrier.wait()
        descend(owner, owner, out)


def main():
    sys.setswitchinterval(1e-5)
    outs = [torch.zeros(16 * (owner + 1), dtype=torch.int32, device="cuda") for owner in range(THREADS)]
    torch.cuda.synchronize()
    # Compiles without loading, so the threads race for the first load and the first launch.
    stamp.warmup(outs[0], 0, 0, grid=(1,))
    barrier = threading.Barrier(THREADS)
    threads = [threading.Thread(target=work, args=(owner, out, barrier)) for owner, out in enumerate(outs)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    torch.cuda.synchronize()
    print([out[0].item() for out in outs])


main()
