"""Makes the interpreter call itself 3.99 before CUDA starts, then launches."""

import ctypes
import importlib

get_version = ctypes.pythonapi.Py_GetVersion
get_version.restype = ctypes.c_void_p
ctypes.memmove(get_version(), b"3.99.0 \0", 8)
print("renamed", int(ctypes.string_at(get_version()).startswith(b"3.99")))

fake_cuda = importlib.import_module("fake_cuda")
fake_cuda.launch(fake_cuda.kernel("k"), ns=77, tag=5)
fake_cuda.synchronize()
