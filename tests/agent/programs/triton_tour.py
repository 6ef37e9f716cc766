"""Every kind of Triton argument and launch. Prints what each launch should be recorded with."""

import threading

import fake_cuda
import fake_triton
import triton_kernels as kernels
from triton_kernels import launch

# isort: split
import torch
import triton.language as tl

out = torch.zeros(4096)
square = torch.zeros(64, 64)

# Each twice, so that the second round takes the fast path.
for _ in range(2):
    launch("scalars", kernels.scalars, out, 7, -(2**40), 2**63 + 5, 1, 77, 60001, 0.1, 1e300, True, None)
    launch(
        "scalars",
        kernels.scalars,
        out,
        -(2**31) + 1,
        2**35 + 1,
        2**64 - 1,
        1,
        101,
        3,
        -2.5,
        -0.0,
        False,
        None,
    )
    launch("constants", kernels.constants, "relu", out, tl.float16, 1.5, last=3)
    launch("constants", kernels.constants, 'é"\n', out, None, True, last=5)
    launch("constants", kernels.constants, (2, 4), out, 2**70, -1, last=7)
    launch("keywords", kernels.fill, value=3, out=out, implied={"BLOCK": 16})
    launch("heuristics", kernels.with_helper, out, 100, implied={"BLOCK": 128})

    for tensor in [
        square,
        square[4:, 8:],
        square.T[::2],
        square[0, 4],
        square[0, :1].expand(5, 7),
        torch.empty(0, 3),
        torch.zeros([1] * 20),
        torch.zeros(2, 3, 4, 5).contiguous(memory_format=torch.channels_last),
        torch.nn.Parameter(square),
    ]:
        launch("tensors", kernels.takes, tensor, out)
    for first, second in [
        (torch.float8_e4m3fn, torch.float8_e5m2),
        (torch.bfloat16, torch.float16),
        (torch.bool, torch.uint8),
        (torch.int64, torch.float64),
    ]:
        launch("dtypes", kernels.takes, torch.empty(4, dtype=first), torch.empty(2, 2, dtype=second))

for _ in range(2 if fake_triton.VERSION >= (3, 3) else 0):
    launch("tuples", kernels.tuples, (3, 2**33 + 1), (7, 2.5, None), out, 9)
    launch("tuples", kernels.tuples, (5, -(2**34) + 1), (9, 0.5, None), out, 11)
    for view in (square, square[2:]):
        launch("tensor_tuples", kernels.tuples, (3, 5), (view, 2.5), out, 9)
        kernels.expected["tensor_tuples"][-1]["elements"] = list(
            kernels.extract_arg_info({0: view, 1: 2.5}).values()
        )

for _ in range(2 if fake_triton.VERSION >= (3, 4) else 0):
    from triton.tools.tensor_descriptor import TensorDescriptor

    for shape in [(64, 64), (32, 128)]:
        descriptor = TensorDescriptor.from_tensor(square.view(shape), [8, 32])
        launch("descriptors", kernels.described, descriptor, out, 3)

changing = torch.zeros(8, 8)
for change in [
    lambda: None,
    lambda: None,
    lambda: changing.unsqueeze_(0),
    lambda: changing.transpose_(0, 2),
    lambda: changing.resize_(4, 4),
    lambda: changing.set_(square, 16, (2, 2), (8, 1)),
]:
    change()
    launch("same_address", kernels.takes, changing, out)
for rows in range(1, 40):
    launch("same_address", kernels.takes, out[: rows * 4].view(rows, 4), out)

launch("clusters", kernels.fill, out, 3, BLOCK=512, num_ctas=2, grid=(3, 2))

for _ in range(2):
    kernels.tuned[(1,)](out, 100)

stream = fake_cuda.new_stream()
fake_cuda.synchronize()
fake_triton.use_stream(stream)
graph = fake_cuda.Graph(stream)
for shape, value in [((4, 1024), 2.0), ((2, 2048), 5.0)]:
    with graph.capture():
        kernels.constants[(1,)]("graph", out.view(shape), 0, 0, value)
    graph.replay()
    graph.replay()
fake_cuda.synchronize()


def on_thread(number):
    fake_triton.use_stream(fake_cuda.new_stream())
    barrier.wait()
    for i in range(100):
        # Half of the threads race to load one kernel, and half another.
        kernels.constants[(number + 1,)]("thread", out[: number + 1], number % 2, 0, number * 1000 + i + 0.5)


def on_odd_thread(number):
    on_thread(number)


barrier = threading.Barrier(8)
threads = [threading.Thread(target=on_odd_thread if n % 2 else on_thread, args=(n,)) for n in range(8)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

kernels.finish(runs=fake_cuda.get_value("runs"), winner=kernels.tuned.best_config.num_warps)
