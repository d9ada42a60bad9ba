"""Goes on from its checkpoint at whatever size it is started. The whole batch stays the same, so the size
has no bearing on the result."""

import argparse
import os
import time
from pathlib import Path

import muster
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

BATCH = 240
CHECKPOINT = Path(os.environ["MUSTER_CHECKPOINT_DIR"]) / "state.pt"


def save(model: torch.nn.Module, optimizer: torch.optim.Optimizer, step: int) -> None:
    if dist.get_rank() == 0:
        torch.save(
            {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step},
            f"{CHECKPOINT}.new",
        )
        os.replace(f"{CHECKPOINT}.new", CHECKPOINT)
        muster.checkpointed()


def restore(model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> int:
    if not CHECKPOINT.exists():
        return 0
    state = torch.load(CHECKPOINT, map_location="cpu")
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return int(state["step"])


def train(steps: int, device: torch.device, stop: muster.StopSignal) -> None:
    rank, workers = dist.get_rank(), dist.get_world_size()
    model = DistributedDataParallel(torch.nn.Linear(1, 1).to(device))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    step = restore(model, optimizer)
    if rank == 0:
        print(f"from step {step} with {workers} workers", flush=True)

    while step < steps:
        x = torch.randn(BATCH, 1, generator=torch.Generator().manual_seed(step))[rank::workers].to(device)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(x), 3 * x + 2).backward()
        optimizer.step()
        step += 1
        time.sleep(0.05)  # Stands in for a larger model.

        # The signal reaches the workers at different times, and all must stop after the same step.
        is_over = torch.tensor([int(stop.has_come)], device=device)
        dist.all_reduce(is_over)
        if is_over or step % 100 == 0:
            save(model, optimizer, step)
        if is_over:
            return

    if rank == 0:
        weight, bias = model.parameters()
        updates = int(optimizer.state[weight]["step"])
        print(f"{updates} updates in {step} steps: y = {weight.item():.2f} x + {bias.item():.2f}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=1000)
    stop = muster.StopSignal()
    on_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
    dist.init_process_group("nccl" if on_gpu else "gloo")
    train(parser.parse_args().steps, device, stop)
    dist.barrier()  # Or torchrun might end while the first worker still saves.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
