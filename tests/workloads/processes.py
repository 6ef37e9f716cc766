"""processes.py loader|spawn|rank: ways to start processes. Each one on the GPU runs 10 spin kernels."""

import multiprocessing
import subprocess
import sys

import torch


def spin(count=10):
    for _ in range(count):
        torch.cuda._sleep(1)
    torch.cuda.synchronize()


def loader():
    spin(5)
    for _ in torch.utils.data.DataLoader(range(5), num_workers=2, multiprocessing_context="fork"):
        subprocess.run(["true"], check=True, timeout=30)
        spin(1)


def spawn():
    children = [multiprocessing.get_context("spawn").Process(target=work) for work in (spin, spin, int)]
    for child in children:
        child.start()
    spin()
    for child in children:
        child.join()
    sys.exit(any(child.exitcode for child in children))


if __name__ == "__main__":
    {"loader": loader, "spawn": spawn, "rank": spin}[sys.argv[1]]()
