"""collectives.py JOB...: jobs of three ranks over real NCCL, all on one GPU through loopback.

A job is PROGRAM[-FAULT][.SUFFIX][,VARIABLE=VALUE...], with ; for a comma in a value. It records to
TPAGENT_DIR/JOB, and each rank's output goes to JOB.RANK.log beside that. Rank 1 has the fault. With the fault
"mask", an operator sets NCCL's profiler mask to MASK. AT_ONCE jobs run together, and take turns if TURN names
a file.
"""

import fcntl
import json
import multiprocessing.connection
import os
import signal
import socket
import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard

RANKS = 3
WIDTH = 1024
LAYERS = 2
STEPS = int(os.environ.get("STEPS", "20"))
FAULTY_STEP = 8
# How long a hung job lives.
PATIENCE = float(os.environ.get("PATIENCE", "5"))


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return "{}:{}".format(*server.getsockname())


def set_profiler_mask(mask):
    """As ncclras does, through the port on which this rank's NCCL listens."""
    host, port = os.environ["NCCL_RAS_ADDR"].split(":")
    with socket.create_connection((host, port)) as connection, connection.makefile("rw") as server:
        server.write(f"CONTROL PROFILER_MASK {mask}\n")
        server.flush()
        assert not (answer := server.readline()).startswith("ERROR"), answer
    # The other ranks hear of it later.
    time.sleep(1)


class Rank:
    def __init__(self, rank, fault, gate, store):
        self.rank = rank
        self.fault = fault
        self.gate = gate
        self.store = store
        self.join("first")
        self.step = -1
        self.matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)

    def join(self, name):
        store = f"file://{self.store}.{name}"
        dist.init_process_group("nccl", store, rank=self.rank, world_size=RANKS, device_id=0)

    def has(self, fault):
        return self.fault == fault and self.rank == 1

    def next_batch(self):
        if self.has("late") or (self.fault == "moving" and self.step % RANKS == self.rank):
            time.sleep(0.08)
        if self.has("compute"):
            self.extra_work()
        if self.step == FAULTY_STEP:
            self.fail()
        return torch.randn(256, WIDTH, device="cuda")

    def extra_work(self):
        for _ in range(30):
            self.matrix @ self.matrix

    def fail(self):
        if self.has("killed"):
            time.sleep(1)
            os.kill(os.getpid(), signal.SIGKILL)
        if self.has("absent"):
            time.sleep(1000)
        if self.has("mismatch"):
            dist.broadcast(torch.zeros(1 << 20, device="cuda"), 0)
        if self.fault == "mask":
            self.gate.wait()
            if self.rank == 1:
                set_profiler_mask(os.environ["MASK"])
            self.gate.wait()

    def train(self, model):
        optimizer = torch.optim.SGD(model.parameters(), 0.01)

        def step():
            loss = model(self.next_batch()).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            if self.fault == "skip" and not (self.rank == 1 and self.step == FAULTY_STEP):
                dist.all_reduce(loss.detach())

        return step

    def layers(self):
        return torch.nn.Sequential(*[torch.nn.Linear(WIDTH, WIDTH, device="cuda") for _ in range(LAYERS)])

    def ddp(self):
        return self.train(torch.nn.parallel.DistributedDataParallel(self.layers()))

    def fsdp(self):
        model = self.layers()
        for layer in model:
            fully_shard(layer)
        return self.train(fully_shard(model))

    def each_function(self):
        part = torch.ones(1000, device="cuda", dtype=torch.bfloat16)
        whole = torch.ones(RANKS * 1000, device="cuda", dtype=torch.bfloat16)
        total = torch.full([100], self.rank + 1.0, device="cuda")
        dist.all_reduce(total)
        dist.all_gather_into_tensor(whole, part)
        dist.reduce_scatter_tensor(part, whole)
        dist.broadcast(torch.ones(7, device="cuda", dtype=torch.int64), 2)
        dist.reduce(torch.ones(9, device="cuda", dtype=torch.uint8), 1)
        ring = [dist.P2POp(dist.isend, part, (self.rank + 1) % RANKS)]
        ring.append(dist.P2POp(dist.irecv, torch.empty_like(part), (self.rank - 1) % RANKS))
        for work in dist.batch_isend_irecv(ring):
            work.wait()
        return total

    def functions(self):
        def step():
            self.next_batch()
            assert self.each_function().tolist() == [6] * 100

        return step

    def graph(self):
        self.each_function()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            total = self.each_function()

        def step():
            self.next_batch()
            graph.replay()
            assert total.tolist() == [6] * 100

        return step

    def reopened(self):
        """The job leaves NCCL without a communicator for a while, as one that changes its size does."""
        self.each_function()
        torch.cuda.synchronize()
        dist.destroy_process_group()
        time.sleep(1)
        self.join("again")
        return self.functions()

    def chain(self):
        """Rank 0 shares no group with rank 1, and waits for it through rank 2."""
        groups = [([1, 2], dist.new_group([1, 2])), ([0, 2], dist.new_group([0, 2]))]

        def step():
            batch = self.next_batch()
            for members, group in groups:
                if self.rank in members:
                    dist.all_reduce(batch, group=group)

        return step

    def pipeline(self):
        def step():
            batch = self.next_batch()
            if self.rank > 0:
                dist.recv(batch, self.rank - 1)
            if self.rank < RANKS - 1:
                dist.send(batch.relu(), self.rank + 1)

        return step


def run_rank(description, rank, folder, gate):
    job, *settings = description.split(",")
    trace = Path(os.environ["TPAGENT_DIR"], job)
    log = os.open(f"{trace}.{rank}.log", os.O_CREAT | os.O_WRONLY)
    os.dup2(log, 1)
    os.dup2(log, 2)
    signal.setitimer(signal.ITIMER_REAL, 60)
    program, _, fault = job.partition(".")[0].partition("-")
    os.environ.update(
        (setting.replace(";", ",").split("=") for setting in settings),
        RANK=str(rank),
        WORLD_SIZE=str(RANKS),
        TPAGENT_DIR=str(trace),
        NCCL_HOSTID=f"host-{rank}",
        NCCL_SOCKET_IFNAME="lo",
        NCCL_IB_DISABLE="1",
        NCCL_RAS_ADDR=free_address(),
    )
    if not os.environ.get("CUDA_INJECTION64_PATH"):
        os.environ.pop("CUDA_INJECTION64_PATH", None)
    torch.cuda.init()
    this = Rank(rank, fault, gate, f"{folder}/{job}")
    step = getattr(this, program)()
    step()
    torch.cuda.synchronize()
    times = []
    with open(os.environ.get("TURN", f"{folder}/{job}.turn"), "w") as turn:
        if rank == 0:
            fcntl.flock(turn, fcntl.LOCK_EX)
        gate.wait()
        for this.step in range(STEPS):
            signal.setitimer(signal.ITIMER_REAL, PATIENCE)
            began = time.perf_counter()
            step()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - began)
        gate.wait()
    signal.setitimer(signal.ITIMER_REAL, 30)
    print(json.dumps({"job": job, "rank": rank, "step_ms": statistics.median(times) * 1e3}), flush=True)
    # NCCL waits for its graphs to be destroyed.
    del step
    dist.destroy_process_group()


def main(jobs):
    # Optimizers import this when they are first used, which takes seconds in each process.
    import torch._dynamo  # noqa: F401

    Path(os.environ["TPAGENT_DIR"]).mkdir(exist_ok=True)
    context = multiprocessing.get_context("fork")
    running, gates = [], []
    with tempfile.TemporaryDirectory() as folder:
        for job in jobs:
            while len(running) > RANKS * (int(os.environ.get("AT_ONCE", len(jobs))) - 1):
                multiprocessing.connection.wait([process.sentinel for process in running])
                running = context.active_children()
            gates.append(context.Barrier(RANKS))
            for rank in range(RANKS):
                running.append(context.Process(target=run_rank, args=(job, rank, folder, gates[-1])))
                running[-1].start()
        for process in running:
            process.join()


if __name__ == "__main__":
    main(sys.argv[1:])
