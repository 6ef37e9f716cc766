"""operators.py MODE: trains a small language model in one of several ways, and prints what it computed."""

import json
import sys
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

STEPS = 16
VOCABULARY = 4096


class Mlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(width, 4 * width, bias=False), nn.Linear(4 * width, width, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = self.up(x)
        gate = torch.sigmoid(hidden)
        hidden = gate * hidden
        return self.down(hidden)


class Layer(nn.Module):
    def __init__(self, width: int, breaks: bool) -> None:
        super().__init__()
        self.norm, self.qkv, self.mlp = nn.LayerNorm(width), nn.Linear(width, 3 * width), Mlp(width)
        self.breaks = breaks

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        x = x + functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        if self.breaks:
            torch._dynamo.graph_break()
        return x + self.mlp(x)


class Model(nn.Module):
    def __init__(self, width: int, breaks: bool = False, recomputes: bool = False) -> None:
        super().__init__()
        self.mix = nn.Conv1d(width, width, 3, padding=1)
        self.layers = nn.ModuleList(Layer(width, breaks) for _ in range(2))
        self.head = nn.Linear(width, VOCABULARY, bias=False)
        self.recomputes = recomputes

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.mix(x.mT).mT
        for layer in self.layers:
            x = checkpoint(layer, x, use_reentrant=False) if self.recomputes else layer(x)
        return self.head(x).float().logsumexp(-1).mean()


def make_step(
    width: int = 128, length: int = 32, wrap: Callable[[Any], Any] = lambda model: model, **options: bool
) -> Callable[[], float]:
    torch.manual_seed(0)
    with torch.device("cuda"):
        model, x = Model(width, **options), torch.randn(8, length, width)
    forward, optimizer = wrap(model), torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step() -> float:
        with torch.autocast("cuda", torch.bfloat16):
            loss = forward(x)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    return step


def train(step: Callable[[], float]) -> list[float]:
    return [step() for _ in range(STEPS)]


def large() -> list[float]:
    return train(make_step(1024, 1024))


def reference() -> dict[str, Any]:
    """What PyTorch's own tools say of one step of `large`."""
    from torch.utils.flop_counter import FlopCounterMode

    step = make_step(1024, 1024)
    train(step)
    with torch.profiler.profile(record_shapes=True) as profile:
        train(step)
    times: Counter[str] = Counter()
    shapes: dict[str, list[Any]] = {}
    for row in profile.key_averages(group_by_input_shape=True):
        if row.key.startswith("aten::") and row.self_device_time_total:
            times[row.key] += row.self_device_time_total * 1000 / STEPS
            shapes.setdefault(row.key, []).append(row.input_shapes)
    with FlopCounterMode(display=False) as counter:
        step()
    return {"ns": dict(times.most_common(10)), "shapes": shapes, "flops": counter.get_total_flops()}


def compiled(**options: Any) -> list[Any]:
    from torch._dynamo.utils import counters

    mode = options.pop("mode", None)
    losses = train(make_step(wrap=lambda model: torch.compile(model, mode=mode), **options))
    return [losses, dict(counters["frames"]), counters["stats"]["unique_graphs"]]


def with_subclass() -> list[float]:
    from torch.testing._internal.two_tensor import TwoTensor

    torch.manual_seed(0)
    mlp, parts = Mlp(64).cuda(), [torch.randn(rows, 64, device="cuda") for rows in (3, 3, 5)]
    jagged = torch.nested.nested_tensor(parts, layout=torch.jagged)
    return [mlp(TwoTensor(*parts[:2])).b.sum().item(), mlp(jagged).values().sum().item()]


def beside_profiler() -> list[Any]:
    step = make_step()
    losses = train(step)
    with torch.profiler.profile(record_shapes=True, with_stack=True) as profile:
        losses += train(step)
    counts = {row.key: row.count for row in profile.key_averages() if row.key in ("aten::mm", "aten::linear")}
    return [losses + train(step), counts]


def in_threads() -> list[list[float]]:
    steps, losses = [make_step() for _ in range(4)], [[0.0]] * 4
    threads = [threading.Thread(target=lambda i=i: losses.__setitem__(i, train(steps[i]))) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return losses


def until_exit() -> list[float]:
    """Exits with operators on, a scope open, and work still to be launched."""
    import atexit

    step = make_step()
    sys.left_open = torch.profiler.record_function("left open").__enter__()  # type: ignore[attr-defined]
    atexit.register(step)
    return [step(), step()]


MODES: dict[str, Callable[[], Any]] = {
    "large": large,
    "reference": reference,
    "recomputing": lambda: train(make_step(recomputes=True)),
    "compiled": compiled,
    "broken": lambda: compiled(breaks=True),
    "graphed": lambda: compiled(mode="reduce-overhead"),
    "subclass": with_subclass,
    "profiler": beside_profiler,
    "threads": in_threads,
    "exit": until_exit,
}

if __name__ == "__main__":
    torch.use_deterministic_algorithms(sys.argv[1] not in ("large", "reference"))
    print(json.dumps(MODES[sys.argv[1]]()))
