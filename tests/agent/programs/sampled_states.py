"""Spends a while in each state that the sampler tells apart."""

import gc
import sys
import threading
import time

import fake_cuda

SECONDS = 0.25


def compute():
    until = time.monotonic() + SECONDS
    while time.monotonic() < until:
        sum(range(1000))


def sleep():
    time.sleep(SECONDS)


def collect(garbage):
    until = time.monotonic() + SECONDS
    while time.monotonic() < until:
        gc.collect()


def hog(begun):
    begun.set()
    # Through PyDLL the GIL stays held.
    fake_cuda.ctypes.pythonapi.usleep(int(1e6 * SECONDS))


def starve():
    # Or this thread could take the GIL before the other has gone to sleep with it.
    sys.setswitchinterval(10)
    begun = threading.Event()
    thread = threading.Thread(target=hog, args=[begun])
    thread.start()
    begun.wait()
    thread.join()


def wait_for_other_condition():
    libc = fake_cuda.ctypes.CDLL(None)
    mutex, condition = (fake_cuda.ctypes.create_string_buffer(64) for _ in range(2))
    thread = threading.Timer(SECONDS / 10, hog, [threading.Event()])
    thread.start()
    libc.pthread_mutex_lock(mutex)
    deadline = divmod(time.time_ns() + int(1e9 * SECONDS), 10**9)
    libc.pthread_cond_timedwait(condition, mutex, (fake_cuda.ctypes.c_long * 2)(*deadline))
    thread.join()


def wait_for_gpu(kernel):
    fake_cuda.launch(kernel, ns=int(1e9 * SECONDS))
    fake_cuda.synchronize()


wait_for_gpu(fake_cuda.kernel("k"))
compute()
sleep()
collect([[] for _ in range(100_000)])
starve()
wait_for_other_condition()
print("main", threading.get_native_id())
