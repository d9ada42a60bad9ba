"""Fits a line with one worker for each GPU. Where the GPUs are only declared, it uses CPUs and gloo."""

import os

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel


def train(device: torch.device) -> torch.Tensor:
    model = DistributedDataParallel(torch.nn.Linear(1, 1).to(device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(1, 61):
        x = torch.randn(64, 1, device=device)
        loss = torch.nn.functional.mse_loss(model(x), 3 * x + 2)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if dist.get_rank() == 0 and step % 20 == 0:
            print(f"step {step}: loss {loss.item():.2e}", flush=True)
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach()


def main() -> None:
    on_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
    if on_gpu:
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if on_gpu else "gloo")
    torch.manual_seed(dist.get_rank())  # Each worker sees other data.

    weights = train(device)
    everyones = [torch.empty_like(weights) for _ in range(dist.get_world_size())]
    dist.all_gather(everyones, weights)
    assert all(torch.equal(weights, theirs) for theirs in everyones)
    if dist.get_rank() == 0:
        nodes = os.environ["GROUP_WORLD_SIZE"]
        line = f"y = {weights[0]:.3f} x + {weights[1]:.3f}"
        print(f"{len(everyones)} workers on {nodes} nodes hold the same weights: {line}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
