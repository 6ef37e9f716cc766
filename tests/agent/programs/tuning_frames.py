"""Launches under frames that have the names of each FILE:FUNCTION among its arguments."""

import sys

import fake_cuda

names = {"launch": fake_cuda.launch, "kernel": fake_cuda.kernel("k")}
for place in sys.argv[1:]:
    file, function = place.split(":")
    exec(compile(f"def {function}():\n    launch(kernel)\n{function}()", file, "exec"), names)
fake_cuda.synchronize()
