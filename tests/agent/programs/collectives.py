"""collectives.py CASE [NEWEST_VERSION]: NCCL's calls of its profiler plugin."""

import os
import signal
import sys
import time

import fake_cuda
from fake_nccl import Communicator, Operation, Plugin

ENDLESS = 2**64 - 1
EVENT_BITS = 0xFFFF
plugin = Plugin(int(sys.argv[2]) if sys.argv[2:] else 5)
print("loaded", plugin.version, flush=True)
print("agent", int(plugin.version and plugin.name == "tpagent"), flush=True)
if not plugin.version:
    sys.exit()
stream = fake_cuda.new_stream()
rank = int(os.environ.get("RANK", "1"))
group = Communicator(plugin, 0xFEDC_BA98_7654_3210, 3, rank, stream, os.environ.get("UNPLANNED", "").split())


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


def broadcasts():
    """Each operation has its own size, and each kernel its own duration."""
    other = fake_cuda.kernel("copy")

    def copy():
        fake_cuda.launch(other, 500, stream=stream)

    group.run(Operation("Broadcast", 1, peer=2), ns=1000)
    group.run(Operation("AllReduce", 2), ns=2000)
    group.run(Operation("Broadcast", 3), Operation("Broadcast", 4, peer=1), ns=3000, in_group=copy)
    group.run(Operation("AllReduce", 5), Operation("Broadcast", 6), ns=4000)
    captured = fake_cuda.Graph(stream)
    with captured.capture():
        group.run(Operation("Broadcast", 7), ns=5000)
    captured.replay()
    captured.replay()


def unclear_kernels():
    group.run(Operation("Broadcast"), Operation("Broadcast"), kernels=2)
    group.run(Operation("AllGather"), kernels=0)
    group.run(Operation("AllReduce"))


def new_mask():
    """An operator sets MASK, and then LATER_MASK if there is one."""
    group.run(Operation("AllReduce"))
    group.run(Operation("Send", peer=2))
    mask = int(os.environ["MASK"])
    plugin.replace_mask(mask)
    group.run(Operation("AllReduce"))
    group.run(Operation("Send", peer=2), nested=True)
    Communicator(plugin, 2, 3, rank, stream).close()
    group.run(Operation("AllReduce"))
    events = plugin.mask.value & EVENT_BITS
    print("kept", int(events | mask & EVENT_BITS == events and bool(events) == bool(mask)), flush=True)
    if "LATER_MASK" in os.environ:
        plugin.replace_mask(int(os.environ["LATER_MASK"]))
        group.run(Operation("AllReduce"))


def reopened():
    global group
    group.run(Operation("AllReduce"))
    group.close()
    group = Communicator(plugin, 2, 3, rank, stream)
    group.run(Operation("Reduce"))


def silenced():
    """No event tells of the mask, and collectives go on."""
    group.run(Operation("AllReduce"))
    plugin.replace_mask(0)
    for _ in range(200):
        group.run(Operation("AllReduce"))
        time.sleep(0.01)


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
