"""A pool of threads, each of which serves whole requests on a stream of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor

import networks
import torch
import truth

local = threading.local()


def prepare_thread():
    local.stream = torch.cuda.Stream()


def handle(request):
    clock.begin()
    with torch.no_grad(), torch.cuda.stream(local.stream):
        answer = model(embeddings[request.cuda()])[-1].float().cpu()
    clock.end("handle")
    return answer


clock = truth.Clock(truth.wait_for_turn())
model = networks.tower(2048, 6)
embeddings = torch.randn(1000, 2048, device="cuda", dtype=torch.bfloat16)
with torch.no_grad():
    model(embeddings[torch.randint(1000, (8192,)).cuda()])[-1].float().cpu()
with ThreadPoolExecutor(4, initializer=prepare_thread) as pool:
    futures = [pool.submit(handle, torch.randint(1000, (8192,))) for _ in truth.arrivals(100, 0.025)]
    answers = [future.result() for future in futures]
clock.write()
