"""Hands work to a thread as PyTorch's autograd engine does. Its argument is the fakes' folder."""

import contextlib
import ctypes
import itertools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import fake_cuda

torch = ctypes.CDLL(f"{sys.argv[1]}/autograd/libtorch_cpu.so")
nvtx = ctypes.CDLL(f"{sys.argv[1]}/libnvtx_a.so")
engine = ThreadPoolExecutor(1, initializer=fake_cuda.use_gpu)
tasks = itertools.count()


@contextlib.contextmanager
def inside(text):
    event = (ctypes.c_char_p * 3)(text.encode(), b"", b"ascii")
    nvtx.nvtx_push(event)
    yield
    nvtx.nvtx_pop(event)


def launch(name):
    fake_cuda.launch(fake_cuda.kernel(name))


def await_frame(thread, function):
    while sys._current_frames()[thread.ident].f_code.co_name != function:
        time.sleep(0.001)


def _engine_run_backward(done):
    done.acquire()


def held_lock():
    lock = threading.Lock()
    lock.acquire()
    return lock


def backward(name):
    done, caller = held_lock(), threading.current_thread()

    def run():
        await_frame(caller, "_engine_run_backward")
        torch.run_graph_task(next(tasks))
        launch(name)
        with inside("node"):
            launch(name)
        done.release()

    engine.submit(run)
    _engine_run_backward(done)


def prefetch(done):
    done.acquire()


@contextlib.contextmanager
def beside(wait):
    """Another thread waits in a range of its own."""
    done = held_lock()

    def run():
        fake_cuda.use_gpu()
        with inside("other"):
            launch("other")
            wait(done)

    thread = threading.Thread(target=run)
    thread.start()
    await_frame(thread, wait.__name__)
    yield
    done.release()
    thread.join()


launch("first")
for step in range(2):
    with inside(f"step {step}"), inside("backward"):
        backward("nested")
with beside(prefetch):
    backward("outside")
    with inside("mine"):
        backward("among_others")
with beside(_engine_run_backward), inside("mine"):
    backward("ambiguous")
fake_cuda.synchronize()
