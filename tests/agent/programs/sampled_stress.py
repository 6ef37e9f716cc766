"""sampled_stress.py SECONDS: threads, generators, deep stacks and code that come and go as fast as they can.

A line that calls a function of this file holds its name, so a test can tell a true stack from a torn one.
Prints which function each thread ran, and when each generated function did.
"""

import asyncio
import ctypes
import itertools
import json
import sys
import threading
import time

import fake_cuda

kernel = fake_cuda.kernel("k")
roots, generated = {}, {}


def tiny():
    return 1


def wide(a=0, b=0, c=0, d=0, e=0, f=0, g=0, h=0):
    return sum(range(40))


def left():
    return tiny()


def right(_=None):
    return wide()


def short_calls():
    for _ in range(3000):
        left()
        sum(range(40))
        right()
        list(map(right, (1,)))


def numbers():
    for _ in range(4):
        yield left()


def relay():
    yield from numbers()
    yield right()


def generators():
    for _ in range(1000):
        sum(relay())


async def task():
    await asyncio.sleep(0)
    return short_calls()


def coroutines():
    asyncio.run(task())


def descend(depth):
    return descend(depth - 1) if depth else wide()


def deep_stacks():
    for depth in range(0, 1500, 50):
        descend(depth)


def fail(depth):
    return fail(depth - 1) if depth else 1 / 0


def exceptions():
    for _ in range(200):
        try:
            fail(20)
        except ZeroDivisionError:
            pass


numbers_of_code = itertools.count(1000)


def fresh_code():
    """Each has the size of the one before, and so tends to get its address."""
    for number in itertools.islice(numbers_of_code, 8):
        names = {}
        exec(compile(f"def made{number}():\n    sum(range(30000))", f"<made{number}>", "exec"), names)
        start = time.monotonic_ns()
        names.pop(f"made{number}")()
        generated[f"made{number}"] = [start, time.monotonic_ns()]


def work(function):
    roots[threading.get_native_id()] = function.__name__
    fake_cuda.use_gpu()
    fake_cuda.launch(kernel)
    function()


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def enter_from_c(_):
    work(short_calls)


def native_thread():
    """Python makes its state when it enters, and frees it while the thread lives on."""
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(thread), None, enter_from_c, None)
    libc.pthread_join(thread, None)


def main():
    sys.setrecursionlimit(5000)
    # Stacks this large are unmapped when their thread ends.
    threading.stack_size(64 << 20)
    fake_cuda.launch(kernel)
    functions = [short_calls, generators, coroutines, deep_stacks, exceptions, fresh_code]
    until = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < until:
        threads = [threading.Thread(target=work, args=[function]) for function in functions]
        for thread in threads:
            thread.start()
        short_calls()
        native_thread()
        for thread in threads:
            thread.join()
    print(json.dumps({"roots": roots, "generated": generated}))
    # The interpreter frees this thread's frames at exit.
    threading.Thread(
        target=work, args=[lambda: [short_calls() for _ in itertools.count()]], daemon=True
    ).start()
    time.sleep(0.02)


main()
