"""Starts an actor on each of the job's GPUs, and has them all count."""

import os

import ray


class Counter:
    def __init__(self) -> None:
        self.total = 0

    def add(self, number: int) -> int:
        self.total += number
        return self.total

    def place(self) -> tuple[str, str]:
        return os.environ["MUSTER_NODE"], os.environ["CUDA_VISIBLE_DEVICES"]


def main() -> None:
    ray.init(address=f"{os.environ['MUSTER_ADDR_HEAD']}:{os.environ['MASTER_PORT']}")
    actors = [ray.remote(num_gpus=1)(Counter).remote() for _ in range(4)]
    for number in range(100):
        actors[number % len(actors)].add.remote(number)
    total = sum(ray.get([actor.add.remote(0) for actor in actors]))
    places = set(ray.get([actor.place.remote() for actor in actors]))
    print(f"{len(places)} actors on {len({node for node, _ in places})} nodes have counted to {total}")


if __name__ == "__main__":
    main()
