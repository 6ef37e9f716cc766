"""Closes every descriptor as a daemon does, then opens a folder of its own under the same numbers."""

import os
import sys
import time
from pathlib import Path

import fake_cuda

kernel = fake_cuda.kernel("k")
fake_cuda.launch(kernel)
time.sleep(0.6)
os.closerange(3, 1024)
own = Path(sys.argv[1], "own")
own.mkdir()
descriptors = [os.open(own, os.O_RDONLY) for _ in range(20)]
fake_cuda.launch(fake_cuda.kernel("later"))
time.sleep(0.6)
still_open = all(os.path.samestat(os.fstat(descriptor), own.stat()) for descriptor in descriptors)
print("clean" if still_open and not list(own.iterdir()) else "touched")
