"""ranges.py backward|nccl: NVTX ranges that do not simply enclose a launch on its own thread."""

import os
import sys
import threading

import torch
import torch.utils.checkpoint
from torch.cuda import nvtx


class Marked(torch.autograd.Function):
    """Launches spin_kernel in the backward pass only."""

    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        torch.cuda._sleep(1000)
        return gradient


def backward():
    layer = torch.nn.Linear(64, 64).cuda()
    x = torch.ones(8, 64, device="cuda", requires_grad=True)
    loading, done = threading.Event(), threading.Event()

    def load():
        with nvtx.range("loader"):
            x.detach().neg()
            loading.set()
            done.wait()

    threading.Thread(target=load, daemon=True).start()
    loading.wait()
    for step in range(3):
        with nvtx.range(f"step {step}"):
            loss = Marked.apply(layer(x)).sum()
            with nvtx.range("backward"):
                loss.backward()
    Marked.apply(x).sum().backward()
    with nvtx.range("grad"):
        torch.autograd.grad(Marked.apply(x).sum(), x)
    with nvtx.range("checkpoint"):
        torch.utils.checkpoint.checkpoint(Marked.apply, x, use_reentrant=True).sum().backward()
    request = nvtx.range_start("request")
    torch.cuda._sleep(1000)
    Marked.apply(x).sum().backward()
    nvtx.range_end(request)
    torch.cuda._sleep(1000)
    done.set()


def nccl():
    """Under torchrun. NCCL puts two ranks on one GPU if it takes them for two hosts."""
    os.environ |= {
        "NCCL_HOSTID": f"node{os.environ['RANK']}",
        "NCCL_SOCKET_IFNAME": "lo",
        "NCCL_IB_DISABLE": "1",
    }
    torch.distributed.init_process_group("nccl", device_id=torch.device("cuda", 0))
    x = torch.ones(1024, device="cuda")
    for _ in range(3):
        with nvtx.range("reduce"):
            torch.distributed.all_reduce(x)
        torch.cuda._sleep(1000)
    torch.cuda.synchronize()
    torch.distributed.destroy_process_group()


{"backward": backward, "nccl": nccl}[sys.argv[1]]()
torch.cuda.synchronize()
