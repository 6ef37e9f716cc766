"""Trains a perceptron with JAX."""

import jax
import numpy
from jax import numpy as jnp
from turns import CHANGES, time_steps

BATCH, WIDTH, LAYERS, STEPS = 8192, 2048, 6, 40


def loss_of(weights, x):
    for weight in weights:
        x = jnp.tanh(x @ weight)
    return jnp.mean(x * x)


def update(weights, x):
    loss, gradients = jax.value_and_grad(loss_of)(weights, x)
    return [weight - 0.01 * gradient for weight, gradient in zip(weights, gradients, strict=True)], loss


def scaled_loss(loss, step):
    # A new function with a new constant, which no cache has seen.
    return jax.jit(lambda value: jnp.exp(value) * (step + 2))(loss)


def save_weights(weights):
    return [numpy.asarray(weight) for weight in weights[:2]]


def train(compiled, weights, x):
    for step in range(STEPS):
        weights, loss = compiled(weights, x)
        if "retrace" in CHANGES:
            loss = scaled_loss(loss, step)
        if "fetch" in CHANGES:
            save_weights(weights)
        yield float(loss)


def main():
    random = numpy.random.default_rng(0)
    weights = [jnp.asarray(random.normal(0, 0.02, (WIDTH, WIDTH)).astype("float32")) for _ in range(LAYERS)]
    x = jnp.asarray(random.normal(size=(BATCH, WIDTH)).astype("float32"))
    time_steps(train(jax.jit(update).lower(weights, x).compile(), weights, x))


main()
