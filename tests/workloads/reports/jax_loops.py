"""jax_loops.py CASE before|after: a JAX job that got slower the way one in a public report did.

The last line of output is the median step in ms. cases.tsv has the causes; names here are neutral because
`tpagent diff` prints them. DEVICE=cpu runs tiny sizes.
"""

import fcntl
import os
import statistics
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

DEVICE = os.environ.get("DEVICE", "cuda")
STEPS, WARM_UP, MIN_STEPS, BUDGET_S = 30, 3, 14, 1.6


def size(full):
    return full if DEVICE == "cuda" else full // 64


WIDTH = size(2048)


def rand(seed, *shape):
    return jax.random.normal(jax.random.key(seed), shape, jnp.bfloat16)


def tower(depth):
    return [
        (rand(2 * i, WIDTH, 4 * WIDTH) / WIDTH**0.5, rand(2 * i + 1, 4 * WIDTH, WIDTH) / WIDTH)
        for i in range(depth)
    ]


@jax.jit
def predict(layers, x):
    for fc1, fc2 in layers:
        x = x + jax.nn.gelu(x @ fc1) @ fc2
    return x


@jax.jit
def update(layers, batch):
    grads = jax.grad(lambda layers: jnp.square(predict(layers, batch)).mean())(layers)
    return jax.tree.map(lambda value, grad: value - 1e-4 * grad, layers, grads)


def propose(chains, kicks):
    def move(position, kick):
        return position - 0.1 * jnp.tanh(position) + 0.3 * kick, None

    return jax.lax.scan(move, chains, kicks)[0]


def flowmc_133(after):
    layers = tower(4)
    chains, kicks = rand(100, size(8192), WIDTH), rand(101, 8, size(8192), WIDTH)
    advance = propose if after else jax.jit(propose)

    def step():
        nonlocal layers, chains
        chains = advance(chains, kicks)
        layers = update(layers, chains)
        jax.block_until_ready(layers)

    return step


def aimz_267(after):
    restored = jax.tree.map(np.array, tower(8))
    layers = restored if after else jax.device_put(restored)
    batch = rand(100, size(16384), WIDTH)

    def step():
        result = predict(layers, batch)
        result.block_until_ready()

    return step


def remember(history, rows, start):
    return jax.lax.dynamic_update_slice(history, rows, (start, 0))


def jax_9132(after):
    layers, count, fresh = tower(4), size(8192), size(512)
    history = jnp.ones((48 * count, WIDTH), jnp.bfloat16)
    rows = rand(100, fresh, WIDTH)
    store = jax.jit(remember, donate_argnums=() if after else 0)
    recent = jax.jit(lambda history: history[:count])

    def step():
        nonlocal layers, history
        for start in range(0, count, fresh):
            history = store(history, rows, start)
            history.block_until_ready()
        layers = update(layers, recent(history))
        jax.block_until_ready(layers)

    return step


CASES = {job.__name__: job for job in (flowmc_133, aimz_267, jax_9132)}


def measure(step):
    """Every step ends with a wait for its result, so the host's clock is right."""
    for _ in range(WARM_UP):
        step()
    times = []
    while WARM_UP + len(times) < (STEPS if sum(times) < BUDGET_S else MIN_STEPS):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return times


def main():
    if len(sys.argv) != 3 or sys.argv[1] not in CASES or sys.argv[2] not in ("before", "after"):
        sys.exit(f"usage: {sys.argv[0]} {'|'.join(CASES)} before|after")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    # Without this a broken CUDA plugin would fall back to the CPU, at full size.
    jax.config.update("jax_platforms", DEVICE)
    with open(os.environ.get("TURN") or os.devnull, "a") as turn:
        if os.environ.get("TURN"):
            fcntl.flock(turn, fcntl.LOCK_EX)
        times = measure(CASES[sys.argv[1]](sys.argv[2] == "after"))
    print(f"{1e3 * statistics.median(times):.2f}")


if __name__ == "__main__":
    main()
