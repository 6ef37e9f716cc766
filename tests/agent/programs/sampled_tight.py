"""sampled_tight.py SECONDS: loops of calls that turn about as fast as the sampler reads, or faster.

A line that calls a function of this file holds its name, so a test can tell a true stack from a torn one.
"""

import sys
import time

import fake_cuda

kernel = fake_cuda.kernel("k")


def first(work):
    return sum(work)


def second(work):
    return sum(work)


def nested(work):
    return first(work)


def alternate(work):
    for _ in range(300):
        first(work)
        second(work)


def call_and_compute(work):
    for _ in range(300):
        nested(work)
        sum(work)


def mostly_compute(work):
    for _ in range(300):
        first(())
        sum(work)


def from_c(work):
    for _ in range(300):
        list(map(first, [work]))
        list(map(second, [work]))
        sum(work)


def main():
    until = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < until:
        fake_cuda.launch(kernel)
        for length in range(0, 300, 20):
            alternate(range(length))
            call_and_compute(range(length))
            mostly_compute(range(length))
            from_c(range(length))


main()
