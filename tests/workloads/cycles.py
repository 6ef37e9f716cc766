"""cycles.py CASE SECONDS: keeps one kind of program running, and checks every result. Prints a line of JSON.

Each case is a way of using CUDA that has been, or could be, unsafe while CUPTI comes and goes.
"""

import faulthandler
import json
import os
import sys
import threading
import time

# One capture at a time, and no other thread's synchronisation inside one in global mode.
setting_up = threading.Lock()


def model_and_input(layers=6):
    import models

    model, x = models.transformer(layers, width=256, batch=2, length=8)
    return model.requires_grad_(False), x


def eager_step():
    model, x = model_and_input(2)
    right = model(x)
    return lambda: model(x).equal(right)


def captured(model, x, mode="thread_local"):
    """On a stream of its own, since cuBLAS has one workspace for each."""
    import torch

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
    count = torch.zeros(1, dtype=torch.long, device="cuda")
    right = model(x)
    graph.capture_begin(capture_error_mode=mode)
    result = model(x)
    count += 1
    graph.capture_end()
    stream.synchronize()
    replays = 0

    def step():
        nonlocal replays
        for _ in range(2):
            result.zero_()
            graph.replay()
            replays += 1
        return result.equal(right) and count.item() == replays

    step.inputs = model, x
    return step


def replay_step():
    return captured(*model_and_input())


def polling_step():
    import torch

    event = torch.cuda.Event()
    event.record()
    return lambda: (event.query(), time.sleep(0.001))


def capturing_step(mode):
    model, x = model_and_input(1)

    def step():
        replay = captured(model, x, mode)
        return all(replay() for _ in range(8))

    return step


def training_step(wrap=lambda model: model):
    """The rate is 0, so that every step must give the same loss and gradient."""
    import torch

    model, x = model_and_input(1)
    optimizer = torch.optim.SGD(model.requires_grad_().parameters(), 0.0)
    forward, right = wrap(model), []

    def step():
        optimizer.zero_grad()
        loss = forward(x).float().square().mean()
        loss.backward()
        optimizer.step()
        seen = loss.item(), model[0].qkv.weight.grad.float().sum().item()
        right[:] = right or seen
        return list(seen) == right

    return step


def compiled_step():
    import torch

    return training_step(lambda model: torch.compile(model, mode="reduce-overhead"))


def ddp_step():
    """Real NCCL on one GPU: it takes each rank for another host."""
    import torch
    import torch.distributed as dist

    os.environ.update(NCCL_HOSTID=f"host{os.environ['RANK']}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
    step = training_step(torch.nn.parallel.DistributedDataParallel)

    def agree(is_over):
        votes = torch.tensor([float(is_over)], device="cuda")
        dist.all_reduce(votes)
        return bool(votes.item())

    step.agree = agree
    return step


def profiled_step():
    """Runs torch.profiler now and then, from the third second on."""
    import torch

    step, due = replay_step(), time.monotonic() + 3

    def profile_or_step():
        nonlocal due
        if time.monotonic() < due:
            return step()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            is_right = step()
        due = time.monotonic() + 2
        return is_right and any("gemm" in e.name or "nvjet" in e.name for e in profile.events())

    return profile_or_step


def jax_step():
    # XLA tunes from several threads. A start-up of milliseconds would end amid them, and CUPTI would stay.
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"
    import jax
    import jax.numpy as jnp

    @jax.jit
    def layers(x):
        for _ in range(12):
            x = jnp.tanh(x @ x.T / 64 + 0.1)
        return x.sum()

    x = jnp.linspace(0, 1, 128 * 128).reshape(128, 128)
    right = float(layers(x))
    return lambda: float(layers(x)) == right


# What each thread of a case does.
CASES = {
    "replay": [replay_step],
    "replay-polled": [replay_step, polling_step],
    "replay-and-eager": [replay_step, *[eager_step] * 3],
    "two-replayers": [replay_step] * 2,
    "eager": [eager_step] * 4,
    "capture": [lambda: capturing_step("thread_local"), eager_step],
    "global-capture": [lambda: capturing_step("global")],
    "training": [training_step],
    "compiled": [compiled_step],
    "ddp": [ddp_step],
    "profiler": [profiled_step],
    "jax": [jax_step],
}


def work(make, seconds, ready, results):
    with setting_up:
        if make is not jax_step:
            import torch

            torch.cuda.set_stream(torch.cuda.Stream())
        step = make()
        step()
    ready.wait()
    agree, until = getattr(step, "agree", bool), time.monotonic() + seconds
    steps = wrong = 0
    while not agree(time.monotonic() >= until):
        steps += 1
        wrong += not step()
    results.append((steps, wrong))


def fail(failure):
    threading.__excepthook__(failure)
    os._exit(1)


def main(name, seconds):
    threading.excepthook = fail
    faulthandler.enable()
    faulthandler.dump_traceback_later(seconds + float(os.environ.get("SET_UP_SECONDS", 90)), exit=True)
    first, *others = CASES[name]
    shared = seconds, threading.Barrier(len(CASES[name])), (results := [])
    threads = [threading.Thread(target=work, args=(make, *shared), daemon=True) for make in others]
    for thread in threads:
        thread.start()
    work(first, *shared)
    for thread in threads:
        thread.join()
    print(json.dumps({"steps": sum(r[0] for r in results), "wrong": sum(r[1] for r in results)}))


main(sys.argv[1], float(sys.argv[2]))
