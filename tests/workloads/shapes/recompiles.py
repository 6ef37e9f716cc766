"""JAX training whose batches grow twice, so that it compiles again. It evaluates now and then."""

import jax
import jax.numpy as jnp
import numpy
import truth

WIDTH = 2048


def loss_of(weights, x):
    hidden = x
    for weight in weights:
        hidden = jnp.tanh(hidden @ weight)
    return jnp.mean((hidden - x) ** 2)


@jax.jit
def update(weights, x):
    loss, gradients = jax.value_and_grad(loss_of)(weights, x)
    return jax.tree.map(lambda weight, gradient: weight - 0.01 * gradient, weights, gradients), loss


score = jax.jit(loss_of)


def evaluate(weights, batches):
    total = 0
    for batch in batches:
        total += float(score(weights, batch))
        clock.end("evaluate")
    return total


def train(weights, batches):
    losses = []
    clock.begin()
    for step in range(90):
        weights, loss = update(weights, batches[step // 30])
        losses.append(float(loss))
        clock.end("train")
        if step % 20 == 19:
            evaluate(weights, batches[:1] * 6)


def ones(rows):
    return jax.device_put(numpy.full((rows, WIDTH), 1 / WIDTH, numpy.float32))


clock = truth.Clock(truth.wait_for_turn())
train([ones(WIDTH) for _ in range(3)], [ones(rows) for rows in (8192, 9216, 10240)])
clock.write()
