"""Defines its step after CUDA has started, and again later. Four threads then make steps side by side."""

import threading
import time

import fake_cuda

kernel = fake_cuda.kernel("k")


def train_step():
    fake_cuda.launch(kernel, 1000)


for _ in range(10):
    train_step()


def train_step():
    fake_cuda.launch(kernel, 2000)
    time.sleep(0.002)


def loop():
    fake_cuda.use_gpu()
    for _ in range(5):
        train_step()


train_step()
threads = [threading.Thread(target=loop) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
fake_cuda.synchronize()
