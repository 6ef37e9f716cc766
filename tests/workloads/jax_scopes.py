"""Trains a small network whose parts have named scopes, for 30 steps."""

import jax
import jax.numpy as jnp

LAYERS, WIDTH, BATCH = 3, 1024, 2048


def block(weights, x):
    with jax.named_scope("norm"):
        h = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
    with jax.named_scope("mlp"):
        return x + jax.nn.gelu(h @ weights[0]) @ weights[1]


def loss(parameters, x):
    for number, weights in enumerate(parameters):
        with jax.named_scope(f"block_{number}"):
            x = (jax.checkpoint(block) if number == 0 else block)(weights, x)
    with jax.named_scope("loss"):
        return jnp.square(x.astype(jnp.float32)).mean()


@jax.jit
def step(parameters, x):
    gradients = jax.grad(loss)(parameters, x)
    with jax.named_scope("update"):
        return jax.tree.map(lambda weight, gradient: weight - 1e-3 * gradient, parameters, gradients)


def main():
    shapes = (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)
    parameters = [[jnp.full(shape, 1e-3, jnp.bfloat16) for shape in shapes] for _ in range(LAYERS)]
    x = jax.random.normal(jax.random.key(0), (BATCH, WIDTH), jnp.bfloat16)
    for _ in range(30):
        parameters = jax.block_until_ready(step(parameters, x))


main()
