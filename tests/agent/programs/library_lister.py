"""Launches with the GIL held while another thread lists the libraries from Python, as threadpoolctl does."""

import ctypes
import signal
import threading

import fake_cuda

function = fake_cuda.kernel("k")
launch = fake_cuda.cuda_with_gil.cuLaunchKernel
listing, launched = threading.Event(), threading.Event()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
def visit(library, size, argument):
    listing.set()
    launched.wait()
    return 1


signal.alarm(20)
threading.Thread(target=ctypes.CDLL(None).dl_iterate_phdr, args=(visit, None)).start()
listing.wait()
fake_cuda.check(launch(*fake_cuda.launch_arguments(function)))
launched.set()
