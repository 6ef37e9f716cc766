"""Has the GIL held against a launching thread, by threads whose names Python keeps in different ways."""

import sys
import threading

import fake_cuda

MICROSECONDS = 150_000
kernel = fake_cuda.kernel("k")


def hog(begun):
    begun.set()
    # Through PyDLL the GIL stays held.
    fake_cuda.ctypes.pythonapi.usleep(MICROSECONDS)


def starve(name, prepare=id):
    begun = threading.Event()
    thread = threading.Thread(target=hog, args=[begun], name=name)
    prepare(thread)
    thread.start()
    begun.wait()
    thread.join()


def add_attributes(thread):
    vars(thread).update({f"attribute{number}": number for number in range(40)})


def launch_and_wait(launched, begun):
    fake_cuda.use_gpu()
    fake_cuda.launch(kernel)
    launched.set()
    begun.wait()


sys.setswitchinterval(10)
fake_cuda.launch(kernel)
starve("plain")
starve("with a dict", vars)
starve("crowded", add_attributes)
starve("first", lambda thread: setattr(thread, "name", "größer"))
launched, begun = threading.Event(), threading.Event()
threading.Thread(target=launch_and_wait, args=[launched, begun]).start()
launched.wait()
hog(begun)
