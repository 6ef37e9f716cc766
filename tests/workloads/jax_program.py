"""Runs one fused kernel 37 times."""

import jax
import numpy

step = jax.jit(lambda x: jax.numpy.tanh(x) + 1)
x = jax.device_put(numpy.zeros(1024, numpy.float32), jax.devices("gpu")[0])
for _ in range(37):
    x = step(x)
print(numpy.asarray(x)[0])
