#!/usr/bin/python3
"""Work kept and cost on two real spot fleets, for rigid and elastic jobs, against on-demand nodes.

The data is p3-trace.csv and g4dn-trace.csv of github.com/uclasystem/bamboo (Thorpe et al., NSDI 2023). The
number of a fleet's nodes is the pool's capacity. When the fleet loses a part of its nodes, so does the pool,
at random; and if muster then still holds more than the capacity, it loses those too.
"""

import argparse
import csv
import random
import statistics
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

from scenarios import RELEASE_BINARY, Json, simulate

HOUR = 3600
CHECKPOINT = 1800


@dataclass(frozen=True)
class Change:
    at: int  # Seconds since the first.
    part_lost: float
    nodes: int  # After it.


def read_fleet(path: Path) -> list[Change]:
    with path.open(newline="") as file:
        rows = sorted(csv.reader(file), key=lambda row: int(row[0]))
    changes = []
    nodes = 0
    for milliseconds, group in groupby(rows, key=lambda row: int(row[0])):
        actions = [row[1] for row in group]
        part_lost = actions.count("remove") / max(nodes, 1)
        nodes += actions.count("add") - actions.count("remove")
        changes.append(Change((milliseconds - int(rows[0][0])) // 1000, part_lost, nodes))
    return changes


def part_on_offer(fleet: list[Change], size: Json) -> float:
    """Of the node hours that a job of that size could use, those that the fleet had."""
    most: int = size["nodes"]
    spans = [(min(change.nodes, most), after.at - change.at) for change, after in pairwise(fleet)]
    usable = sum(nodes * length for nodes, length in spans if nodes >= size.get("min_nodes", most))
    return usable / (most * fleet[-1].at)


def events_of(fleet: list[Change], notice: int, seed: int) -> list[Json]:
    draw = random.Random(seed)
    most = max(change.nodes for change in fleet)
    events: list[Json] = []
    for change in fleet:
        when = {"at": f"{change.at}s", "notice": f"{notice}s"}
        hit = draw.sample(range(1, most + 1), min(round(change.part_lost * most), most))
        events += [{**when, "action": "reclaim", "node": f"fleet-{number}"} for number in hit]
        events.append({**when, "action": "capacity", "pool": "fleet", "nodes": change.nodes})
    return events


def scenario_of(fleet: list[Change], size: Json, price: float, events: list[Json]) -> Json:
    pool = {"name": "fleet", "max_nodes": max(change.nodes for change in fleet), "price": price}
    pool |= {
        "gpus": "v100:1",
        "cpus": 8,
        "memory": "61G",
        "boot_time": "3m",
        "wait": "0s",
        "spot": bool(events),
    }
    job = {"name": "train", "gpus": size["nodes"], **size, "spot": True, "runtime": "30d"}
    job |= {"checkpoint": f"{CHECKPOINT}s", "grace": "30s"}
    return {"pools": [pool], "jobs": [job], "events": events, "until": f"{fleet[-1].at}s"}


def node_hours_kept(job: Json, end: float, restart: float) -> float:
    """An attempt spends `restart` first. One that is cut off unwarned keeps only its whole intervals."""
    kept = 0.0
    for attempt in job["attempts"]:
        saving = 30 if attempt["outcome"] == "preempted" else 0
        worked = max((attempt["end"] or end) - attempt["start"] - restart - saving, 0)
        if attempt["outcome"] == "node_failed":
            worked -= worked % CHECKPOINT
        kept += worked * len(attempt["tasks"]) / HOUR
    return kept


def report(path: Path, options: argparse.Namespace) -> None:
    fleet = read_fleet(path)
    most = max(change.nodes for change in fleet)

    def measure(size: Json, notice: int | None) -> list[float]:
        """The means of work kept, the bill and the interruptions. Without a notice, it is on demand."""
        runs = []
        for seed in range(1 if notice is None else options.draws):
            events = [] if notice is None else events_of(fleet, notice, seed)
            result = simulate(
                options.muster, scenario_of(fleet, size, options.price if events else 1, events)
            )
            job = result["jobs"][0]
            kept = node_hours_kept(job, fleet[-1].at, options.restart)
            runs.append((kept, result["summary"]["pool_bill"], max(len(job["attempts"]) - 1, 0)))
        return [statistics.mean(column) for column in zip(*runs)]

    sizes = {
        f"Rigid, {most} nodes": {"nodes": most},
        f"Rigid, {most // 2} nodes": {"nodes": most // 2},
        f"Elastic, 1 to {most} nodes": {"nodes": most, "min_nodes": 1},
    }
    for name, size in sizes.items():
        full_work, full_bill, _ = measure(size, None)
        for notice in (120, 0):
            work, bill, restarts = measure(size, notice)
            cost = f"{100 * (bill / work) / (full_bill / full_work):.0f}%" if work else "-"
            parts = (part_on_offer(fleet, size), work / full_work, bill / full_bill)
            cells = [path.name.removesuffix("-trace.csv"), name, "2 min" if notice else "none"]
            cells += [f"{restarts:.0f}", *(f"{part:.0%}" for part in parts), cost]
            print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the traces")
    parser.add_argument("--muster", type=Path, default=RELEASE_BINARY)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--price", type=float, default=0.3, help="of a spot node, as a part of on-demand's")
    parser.add_argument("--restart", type=float, default=60, help="seconds from a start to useful work")
    options = parser.parse_args()

    print(f"Percent of the same job on demand, as the mean of {options.draws} draws.\n")
    print("| Fleet | Job | Notice | Restarts | On offer | Work kept | Bill | Cost of the same work |")
    print("|---" * 8 + "|")
    for path in sorted(options.data.glob("*-trace.csv")):
        report(path, options)


if __name__ == "__main__":
    main()
