"""Launches from many kinds of frame. Prints, for each scenario, each launch's tag and true stack."""

import asyncio
import ctypes
import functools
import itertools
import json
import sys
import threading

import fake_cuda

kernel = fake_cuda.kernel("k")
tags = itertools.count(1)
launches = []


def noted():
    """Arguments for a launch, whose stack is that of the caller."""
    frames, frame = [], sys._getframe(1)
    while frame:
        frames.insert(0, [frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno])
        frame = frame.f_back
    tag = next(tags)
    launches.append((tag, frames))
    return fake_cuda.launch_arguments(kernel, tag=tag)


launch = fake_cuda.cuda.cuLaunchKernel


def leaf():
    launch(*noted())


def nested_calls():
    def middle():
        leaf()
        leaf()

    for _ in range(2):
        middle()
        middle()
        launch(*noted())


def with_the_gil_held():
    for _ in range(3):
        fake_cuda.cuda_with_gil.cuLaunchKernel(*noted())


def generators_and_coroutines():
    def numbers():
        while True:
            yield launch(*noted())
            yield from (leaf() for _ in range(2))

    def other_consumer(generator):
        next(generator)

    generator = numbers()
    for _ in range(4):
        next(generator)
        other_consumer(generator)

    async def step():
        await asyncio.sleep(0)
        leaf()

    async def both():
        await step()
        await asyncio.gather(step(), step())

    asyncio.run(both())


def through_c_code():
    class Layer:
        leaf()

        def __init__(self):
            leaf()

        def __call__(self):
            leaf()

        @property
        def value(self):
            return leaf()

    # Enough rounds for the interpreter to specialise these calls.
    for _ in range(100):
        Layer()()
        _ = Layer().value
        sorted([1], key=lambda _: leaf())
        functools.partial(leaf)()
        _ = [leaf() for _ in range(1)]


def reused_code_addresses():
    addresses = []
    for i in range(300):
        # Successive functions differ in only one of name, file and line.
        source = "\n" * (i // 3 % 7) + f"def f{(i + 1) // 3:03}():\n    launch(*noted())"
        scope = {"launch": launch, "noted": noted}
        exec(compile(source, f"generated{(i + 2) // 3:03}.py", "exec"), scope)
        function = scope.pop(f"f{(i + 1) // 3:03}")
        addresses.append(id(function.__code__))
        function()
        del function
    assert len(set(addresses)) < len(addresses) / 2

    for i in range(50):
        # Here only the table of lines differs.
        scope = {"launch": launch, "noted": noted}
        exec(compile("def f():" + "\n" * (1 + i % 5) + "    launch(*noted())", "same.py", "exec"), scope)
        scope.pop("f")()


def unusual_names():
    for name, file in [("größe", "é.py"), ("函数", "模型.py"), ("𠀀", "😀.py"), ("f", 'a "b"\n.py')]:
        exec(compile("\n" * 70_000 + f"def {name}(): leaf()\n{name}()", file, "exec"), {"leaf": leaf})


def hot_loop():
    for i in range(3000):
        if i % 3:
            leaf()
        else:
            launch(*noted())


def under_a_tracer():
    def tracer(frame, event, argument):
        return tracer

    leaf()
    sys.settrace(tracer)
    nested_calls()
    sys.settrace(None)


def threads():
    def work(depth):
        if depth:
            return work(depth - 1)
        fake_cuda.use_gpu()
        for _ in range(100):
            leaf()

    workers = [threading.Thread(target=work, args=(depth,)) for depth in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def deep_recursion(depth=2000):
    sys.setrecursionlimit(5000)
    return deep_recursion(depth - 1) if depth else leaf()


def from_c_thread():
    """The main thread waits in Python code while a thread that Python does not know launches."""
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    function = fake_cuda.kernel("from_c_thread")
    libc.pthread_create(ctypes.byref(thread), None, fake_cuda.cuda.fake_launch_alone, function)
    libc.pthread_join(thread, None)


scenarios = {}
for scenario in [
    nested_calls,
    with_the_gil_held,
    generators_and_coroutines,
    through_c_code,
    reused_code_addresses,
    unusual_names,
    hot_loop,
    under_a_tracer,
    threads,
    deep_recursion,
    from_c_thread,
]:
    launches = scenarios[scenario.__name__] = []
    scenario()
fake_cuda.synchronize()
print(json.dumps(scenarios))
