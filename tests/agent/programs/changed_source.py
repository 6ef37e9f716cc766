"""Imports a module from the given folder, rewrites its file, and launches from it."""

import importlib
import sys
import time
from pathlib import Path

import fake_cuda

source = Path(sys.argv[1], "model.py")
source.write_text("def work(launch, kernel):\n    launch(kernel)\n")
sys.path.insert(0, sys.argv[1])
model = importlib.import_module("model")
time.sleep(0.1)
source.write_text("# Edited.\nimport os\n")
model.work(fake_cuda.launch, fake_cuda.kernel("k"))
fake_cuda.synchronize()
