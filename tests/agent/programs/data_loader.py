"""Launches once for each batch that forked DataLoader workers deliver."""

import fake_cuda

# isort: split
from torch.utils.data import DataLoader

kernel = fake_cuda.kernel("step")
for _ in range(2):
    for _ in DataLoader(range(4), num_workers=2, multiprocessing_context="fork"):
        fake_cuda.launch(kernel)
fake_cuda.synchronize()
