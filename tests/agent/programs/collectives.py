"""collectives.py CASE [NEWEST_VERSION]: NCCL's calls of its profiler plugin."""

import os
import signal
import sys
import time

import fake_cuda
from fake_nccl import Communicator, Operation, Plugin

ENDLESS = 2**64 - 1
plugin = Plugin(int(sys.argv[2]) if sys.argv[2:] else 5)
print("loaded", plugin.version, flush=True)
print("agent", int(plugin.version and plugin.name == "tpagent"), flush=True)
if not plugin.version:
    sys.exit()
stream = fake_cuda.new_stream()
rank = int(os.environ.get("RANK", "1"))
group = Communicator(plugin, 0xFEDC_BA98_7654_3210, 3, rank, stream)


def eager():
    group.run(Operation("AllReduce"))
    group.run(Operation("AllGather", 10, "ncclBfloat16"))
    group.run(Operation("Send", 5, peer=2), Operation("Recv", 6, peer=0))
    group.run(Operation("Send", 5, peer=2))
    group.run(Operation("Reduce", peer=2), Operation("AllReduce", 1), kernels=2)


def graph():
    captured = fake_cuda.Graph(stream)
    with captured.capture():
        group.run(Operation("AllReduce"))
        late = group.run(Operation("Send", 5, peer=2), deferred=True)
    for _ in range(3):
        group.plan_elsewhere(late)
        captured.replay()
    group.run(Operation("Broadcast"))


def paused():
    group.run(Operation("AllReduce"))
    fake_cuda.cuda.cuProfilerStop()
    group.run(Operation("AllReduce"))
    fake_cuda.cuda.cuProfilerStart()
    group.run(Operation("AllReduce"))


def wait_to_be_killed():
    time.sleep(2.5)
    os.kill(os.getpid(), signal.SIGKILL)


def hang():
    """FAULT says what rank 1 does where the others enter their fourth collective."""
    fault = os.environ["FAULT"] if rank == 1 else None
    for _ in range(3):
        group.run(Operation("AllReduce"))
    time.sleep(0.8)
    if fault == "dead":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault != "absent":
        group.run(Operation("Broadcast" if fault == "mismatch" else "AllReduce"), ns=ENDLESS)
    wait_to_be_killed()


globals()[sys.argv[1]]()
fake_cuda.synchronize()
group.close()
