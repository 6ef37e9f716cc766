"""Launches from an exit handler, a finalizer and a daemon thread that is still running at the end."""

import atexit
import os
import sys
import threading
import time

import fake_cuda


def at_exit():
    fake_cuda.launch(fake_cuda.kernel("at_exit"))


class Finalizer:
    launch = fake_cuda.cuda.cuLaunchKernel
    arguments = fake_cuda.launch_arguments(fake_cuda.kernel("in_finalizer"))

    write = os.write

    def __del__(self):
        self.write(1, b"launched\n" if self.launch(*self.arguments) == 0 else b"failed\n")


def forever(kernel):
    fake_cuda.use_gpu()
    while True:
        fake_cuda.launch(kernel, ns=10)
        time.sleep(0)


holder = type(time)("holder")
holder.finalizer = Finalizer()
sys.modules["holder"] = holder
del holder
atexit.register(at_exit)
threading.Thread(target=forever, args=(fake_cuda.kernel("daemon"),), daemon=True).start()
time.sleep(0.05)
