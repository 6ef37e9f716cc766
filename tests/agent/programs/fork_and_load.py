"""Forks while other threads launch. Each child loads a library, as a worker that imports a module does."""

import ctypes
import os
import signal
import threading
import warnings

import fake_cuda

warnings.simplefilter("ignore", DeprecationWarning)
function = fake_cuda.kernel("k")
done = threading.Event()


def launch():
    fake_cuda.use_gpu()
    while not done.is_set():
        fake_cuda.launch(function)


threads = [threading.Thread(target=launch) for _ in range(2)]
for thread in threads:
    thread.start()
status = 0
for _ in range(100):
    if (child := os.fork()) == 0:
        signal.alarm(10)
        ctypes.CDLL("libnvtx_b.so")
        os._exit(0)
    if status := os.waitpid(child, 0)[1]:
        break
done.set()
for thread in threads:
    thread.join()
print("child_status", status)
