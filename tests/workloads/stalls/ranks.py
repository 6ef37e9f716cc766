"""For torchrun --max-restarts 1: ranks on one GPU. One stalls periodically, and fails the first attempt."""

import os
import tempfile
import time

import torch
import torch.distributed as dist

STEPS, STALL_EVERY, SAVE_AT = 200, 40, 150
STALLING_RANK = 1

rank, attempt = int(os.environ["RANK"]), int(os.environ["TORCHELASTIC_RESTART_COUNT"])
# NCCL refuses two ranks on one GPU of one host.
os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", TORCH_NCCL_DUMP_ON_TIMEOUT="0")


def fetch_shard() -> None:
    time.sleep(0.3)


def main() -> None:
    torch.cuda.set_device(0)
    # The launcher's store outlives an attempt, and still has that one's addresses.
    store = dist.PrefixStore(
        str(attempt), dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
    )
    dist.init_process_group("nccl", store=store, rank=rank, world_size=int(os.environ["WORLD_SIZE"]))
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256).cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(1, STEPS + 1):
        if rank == STALLING_RANK and step % STALL_EVERY == 0:
            fetch_shard()
        loss = model(torch.randn(64, 256, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()
        if step == SAVE_AT and rank == 0:
            with tempfile.TemporaryFile() as file:
                torch.save(torch.zeros(50_000_000), file)
    # With a collective open, PyTorch would tell the next attempt of a timeout, through the store.
    dist.barrier()
    if not attempt and rank == STALLING_RANK:
        os._exit(1)
    time.sleep(0 if attempt else 60)
    dist.destroy_process_group()


main()
