"""Runs the kernel "increment" 37 times directly and 5 times in a graph."""

import cupy

increment = cupy.RawKernel('extern "C" __global__ void increment(int *x) { x[threadIdx.x]++; }', "increment")
x = cupy.zeros(32, dtype=cupy.int32)
for _ in range(37):
    increment((1,), (32,), (x,))
cupy.cuda.Device().synchronize()

with cupy.cuda.Stream(non_blocking=True) as stream:
    stream.begin_capture()
    increment((1,), (32,), (x,))
    graph = stream.end_capture()
    for _ in range(5):
        graph.launch(stream)
    stream.synchronize()
print(x.get()[0])
