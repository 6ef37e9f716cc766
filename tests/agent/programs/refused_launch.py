"""A launch that the driver refuses before it reads the attributes, which point nowhere."""

import ctypes
import struct

import fake_cuda

fake_cuda.launch(fake_cuda.kernel("k"))
config = ctypes.create_string_buffer(struct.pack("7IPPI", 1, 1, 1, 1, 1, 1, 0, 0, 8, 1))
print("result", fake_cuda.cuda.cuLaunchKernelEx(config, None, None, None))
