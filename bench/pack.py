#!/usr/bin/python3
"""How much of openb's GPUs muster gives out, by the protocol of FGD (Weng et al., USENIX ATC 2023).

A list of pods is shuffled, and drawn from again until 130% of the GPUs have been asked for. The pods come one
at a time and never end, and one that does not fit is dropped.
"""

import argparse
import csv
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

MUSTER = Path(__file__).resolve().parents[1] / "build/release/muster"
COLUMNS = ["name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "gpu_spec"]
LISTS = "default cpu050 cpu200 gpushare40 gpushare100 gpuspec20 gpuspec33 multigpu20 multigpu50".split()

Row = dict[str, str]


def rows_of(path: Path) -> list[Row]:
    with path.open() as file:
        return list(csv.DictReader(file))


def demand_of(pod: Row) -> float:
    return int(pod["num_gpu"]) * int(pod["gpu_milli"]) / 1000


def arrivals(pods: list[Row], goal: float, seed: int) -> list[Row]:
    rng = random.Random(seed)
    ahead = rng.sample(pods, len(pods))[::-1]
    chosen: list[Row] = []
    while True:
        pod = ahead.pop() if ahead else rng.choice(pods)
        goal -= demand_of(pod)
        if goal < 0:
            return chosen
        chosen.append(pod)


def pack(nodes: Path, pods: list[Row], seed: int) -> tuple[float, float, float]:
    """The percentage that is allocated at 100% and at 130% of demand, and the seconds that the run took."""
    capacity = sum(int(node["gpu"]) for node in rows_of(nodes))
    coming = arrivals(pods, 1.3 * capacity, seed)
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as trace:
        writer = csv.DictWriter(trace, COLUMNS, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(coming)
        trace.flush()
        began = time.monotonic()
        run = subprocess.run(
            [MUSTER, "sim", nodes, "--trace", trace.name, "--json"], capture_output=True, check=True
        )
        took = time.monotonic() - began
    asked = placed = at_full_load = 0.0
    for pod, job in zip(coming, json.loads(run.stdout)["jobs"], strict=True):
        asked += demand_of(pod)
        placed += demand_of(pod) if job["attempts"] else 0
        at_full_load = placed if asked <= capacity else at_full_load
    return 100 * at_full_load / capacity, 100 * placed / capacity, took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder of openb_node_list_gpu_node.csv and the pod lists"
    )
    parser.add_argument("lists", nargs="*", default=LISTS)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_intermixed_args()
    for name in options.lists:
        pods = rows_of(options.data / f"openb_pod_list_{name}.csv")
        nodes = options.data / "openb_node_list_gpu_node.csv"
        full, over, times = zip(*(pack(nodes, pods, 42 + seed) for seed in range(options.seeds)))
        print(
            f"{name}: {statistics.mean(full):.2f} / {statistics.mean(over):.2f}; at most {max(times):.1f} s"
        )


if __name__ == "__main__":
    main()
