"""torch_loops.py CASE before|after: a PyTorch job that got slower the way one in a public report did.

The last line of output is the median step in ms. cases.tsv has the causes; names here are neutral because
`tpagent diff` prints them. DEVICE=cpu runs tiny sizes.
"""

import fcntl
import itertools
import os
import queue
import statistics
import sys
import tempfile
import threading
import time

import torch
import torch._dynamo  # Optimizers import it late, which would take seconds of the turn.
import torch._inductor.config  # So do some settings.
from torch import nn
from torch.nn import functional

DEVICE = os.environ.get("DEVICE", "cuda")
ON_GPU = DEVICE == "cuda"
STEPS, WARM_UP, MIN_STEPS, BUDGET_S = 30, 3, 14, 1.6
backend = torch.get_device_module(DEVICE)


def size(full):
    return full if ON_GPU else max(full // 64, 2)


def rand(*shape):
    return torch.randn(shape, device=DEVICE)


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.pre = nn.LayerNorm(width, device=DEVICE)
        self.fc1 = nn.Linear(width, 4 * width, device=DEVICE)
        self.fc2 = nn.Linear(4 * width, width, device=DEVICE)

    def forward(self, x):
        hidden = functional.gelu(self.fc1(self.pre(x)))
        return x + self.fc2(hidden)


def tower(depth, width):
    return nn.Sequential(*(Residual(width) for _ in range(depth)))


def trainer(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    def update(batch):
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return update


class Refiner(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.mix = nn.Conv3d(channels, channels, 3, padding=1, bias=False, device=DEVICE)
        self.reduce = nn.Conv3d(channels, channels, 2, stride=2, bias=False, device=DEVICE)

    def forward(self, x):
        fine = functional.interpolate(x, scale_factor=2, mode="trilinear")
        return x + self.reduce(self.mix(fine).relu())


def pytorch_198128(after):
    torch.use_deterministic_algorithms(after)
    model = nn.Sequential(*(Refiner(size(64)) for _ in range(12)))
    volumes = rand(2, size(64), size(32), size(32), size(32))

    @torch.no_grad()
    def step():
        model(volumes).mean().item()

    return step


def deeplab_1(after):
    torch.backends.cudnn.enabled = not after
    channels, layers = size(256), []
    for _ in range(14):
        layers += [nn.Conv2d(channels, channels, 3, padding=1, bias=False, device=DEVICE), nn.ReLU()]
    update = trainer(nn.Sequential(*layers).to(memory_format=torch.channels_last))
    images = rand(size(16), channels, size(96), size(96)).contiguous(memory_format=torch.channels_last)

    def step():
        update(images)

    return step


def transformers_31372(after):
    update = trainer(tower(32, size(1024)))
    batch = rand(size(6144), size(1024))
    callbacks = [torch.cuda.empty_cache] if after else []

    def step():
        update(batch)
        for callback in callbacks:
            callback()

    return step


class EventFile:
    """Appends records with a Fletcher sum, off the caller's thread."""

    def __init__(self):
        self.file = tempfile.TemporaryFile()
        self.pending = queue.Queue(2)
        threading.Thread(target=self.drain, daemon=True).start()

    def drain(self):
        while True:
            record = self.pending.get()
            self.file.write(record + self.trailer(record))

    @staticmethod
    def trailer(record):
        low = high = 0
        for byte in record:
            low = (low + byte) % 65535
            high = (high + low) % 65535
        return (high << 16 | low).to_bytes(4, "little")


def pytorch_101962(after):
    model = tower(40, size(1024))
    batch = rand(size(8192), size(1024))
    events = EventFile()
    summary = os.urandom(3 * 448 * 448 if after else 64)

    @torch.no_grad()
    def step():
        events.pending.put(summary)
        model(batch).mean().item()

    return step


def apex_304(after):
    width, frames = size(2048), 32
    update = trainer(tower(4, width))
    # 512 MiB take about as long to arrive as the update takes to run.
    clips = torch.ones((size(8192), frames, width), dtype=torch.uint8, pin_memory=ON_GPU)
    slots = [torch.ones(clips.shape, dtype=clips.dtype, device=DEVICE) for _ in range(2)]
    main = backend.current_stream()
    feeder = main if after else backend.Stream()

    def step():
        ready, spare = slots
        main.wait_stream(feeder)
        feeder.wait_stream(main)
        with backend.stream(feeder):
            spare.copy_(clips, non_blocking=True)
        update(ready[:, 0] + rand(len(ready), width))
        slots.reverse()

    return step


class Adapter(nn.Module):
    def __init__(self, width, decomposed):
        super().__init__()
        self.base = nn.Linear(width, width, bias=False, device=DEVICE)
        self.a = nn.Linear(width, 16, bias=False, device=DEVICE)
        self.b = nn.Linear(16, width, bias=False, device=DEVICE)
        self.magnitude = nn.Parameter(torch.ones(width, device=DEVICE)) if decomposed else None
        self.alpha = 0.5

    def row_gains(self):
        delta = self.b.weight @ self.a.weight
        merged = self.base.weight + self.alpha * delta
        return self.magnitude / torch.linalg.vector_norm(merged, dim=1)

    def forward(self, x):
        y = self.base(x) + self.b(self.alpha * self.a(x))
        return y if self.magnitude is None else y * self.row_gains()


def peft_2651(after):
    model = nn.Sequential(*(Adapter(size(8192), after) for _ in range(36))).eval()
    prompt = rand(size(1280), size(8192))

    @torch.no_grad()
    def step():
        model(prompt).mean().item()

    return step


class Encoder(nn.Module):
    def __init__(self, rows, width):
        super().__init__()
        self.table = nn.Parameter(rand(rows, width))
        self.layers = tower(2, width)

    def forward(self, ids):
        x = self.table[ids]
        return self.layers(x)


def pytorch_41162(after):
    rows, length = size(32768), size(512)
    update = trainer(Encoder(rows, size(1024)))
    ids = torch.randint(1, rows, (size(128), length), device=DEVICE)
    if after:
        ids[:, length // 5 :] = 0

    def step():
        update(ids)

    return step


CASES = {
    job.__name__: job
    for job in (
        pytorch_198128,
        deeplab_1,
        transformers_31372,
        pytorch_101962,
        apex_304,
        peft_2651,
        pytorch_41162,
    )
}


def stamp():
    if not ON_GPU:
        return time.perf_counter()
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def measure(step):
    """Times the steps on the GPU's clock, since the host may run ahead."""
    stamps = []
    for done in range(1, STEPS + 1):
        step()
        stamps.append(stamp())
        if done == WARM_UP:
            deadline = time.perf_counter() + BUDGET_S
        if done >= MIN_STEPS and time.perf_counter() > deadline:
            break
    backend.synchronize()
    pairs = itertools.pairwise(stamps[WARM_UP - 1 :])
    return [start.elapsed_time(end) if ON_GPU else 1e3 * (end - start) for start, end in pairs]


def main():
    if len(sys.argv) != 3 or sys.argv[1] not in CASES or sys.argv[2] not in ("before", "after"):
        sys.exit(f"usage: {sys.argv[0]} {'|'.join(CASES)} before|after")
    with open(os.environ.get("TURN") or os.devnull, "a") as turn:
        if os.environ.get("TURN"):
            fcntl.flock(turn, fcntl.LOCK_EX)
        torch.manual_seed(0)
        torch.set_default_dtype(torch.bfloat16)
        times = measure(CASES[sys.argv[1]](sys.argv[2] == "after"))
    print(f"{statistics.median(times):.2f}")


if __name__ == "__main__":
    main()
