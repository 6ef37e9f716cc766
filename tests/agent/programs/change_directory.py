"""Changes its working directory after CUDA starts and before it loads a kernel."""

import os

import fake_cuda

os.mkdir("elsewhere")
os.chdir("elsewhere")
for name in "ab":
    fake_cuda.launch(fake_cuda.kernel(name))
fake_cuda.synchronize()
