#!/usr/bin/python3
"""The goodput of a 2,048-GPU job under a year of real faults, by checkpoint interval and spare nodes.

The data is fault_trace.json of github.com/stepfun-ai/InfiniteHBD-Trace (Shou et al., SIGCOMM 2025): the
faults of 400 servers. Each draw takes the job's 256 nodes and its spares out of those, and `muster sim`
replays their faults.
"""

import argparse
import json
import random
import statistics
import sys
from collections import Counter
from pathlib import Path

from scenarios import RELEASE_BINARY, Json, simulate

SERVERS = 400
JOB_NODES = 256
SPARES = [0, 2, 4, 8, 16, 32]
INTERVALS = [10, 30, 60, 120, 240]  # Minutes.
DAY = 86_400


def events_of(trace: list[Json], names: dict[str, str]) -> list[Json]:
    """A node may have several faults at once, and is back when the last is over."""
    faults: Counter[str] = Counter()
    events = []
    for entry in sorted(trace, key=lambda entry: float(entry["event_time"])):
        node, begins = entry["node_id"], entry["event_type"] == "fault_start"
        faults[node] += 1 if begins else -1
        if node in names and faults[node] == (1 if begins else 0):
            at = f"{round(entry['event_time'] * DAY)}s"
            events.append({"at": at, "node": names[node], "action": "fail" if begins else "recover"})
    return events


def replay(muster: Path, trace: list[Json], servers: list[str], interval: int, span: int) -> Json:
    names = {server: f"n{number}" for number, server in enumerate(servers, 1)}
    job = {
        "name": "train",
        "gpus": JOB_NODES * 8,
        "runtime": "3000d",
        "checkpoint": f"{interval}m",
        "grace": "0s",
    }
    scenario = {
        "nodes": [{"names": f"n[1-{len(names)}]", "cpus": 128, "memory": "2T", "gpus": "h100:8"}],
        "jobs": [job],
        "events": [*events_of(trace, names), {"at": f"{span}s", "job": "train", "action": "cancel"}],
    }
    replayed: Json = simulate(muster, scenario)["jobs"][0]
    return replayed


def seconds_kept(job: Json, interval: float, save: float, restart: float) -> float:
    """Each attempt spends `restart` first, and keeps the intervals that it has finished saving."""
    kept = 0.0
    for attempt in job["attempts"]:
        rounds, rest = divmod(max(attempt["end"] - attempt["start"] - restart, 0), interval + save)
        kept += rounds * interval + (0 if attempt["outcome"] == "node_failed" else min(rest, interval))
    return kept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="fault_trace.json, or its folder")
    parser.add_argument("--muster", type=Path, default=RELEASE_BINARY)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--save", type=float, default=30, help="seconds for which a checkpoint stops the job")
    parser.add_argument("--restart", type=float, default=600, help="seconds from a start to useful work")
    options = parser.parse_args()

    trace = json.loads(
        (options.data / "fault_trace.json" if options.data.is_dir() else options.data).read_text()
    )
    span = round(max(entry["event_time"] for entry in trace) * DAY) + 1
    failing = sorted({entry["node_id"] for entry in trace})
    everyone = failing + [f"healthy{number}" for number in range(SERVERS - len(failing))]
    draws = [random.Random(seed).sample(everyone, SERVERS) for seed in range(options.draws)]

    print(f"Percent of {span / DAY:.0f} days that is kept, as the mean of {options.draws} draws.")
    print(f"A save takes {options.save:.0f} s and a restart {options.restart:.0f} s.")
    print("In brackets is muster's own report, in which both are free.\n")
    print(
        "| Spare nodes | Interruptions | Waiting for nodes | "
        + " | ".join(f"{each} min" for each in INTERVALS)
        + " |"
    )
    print("|---" * (len(INTERVALS) + 3) + "|")
    for spares in SPARES:
        cells = []
        for interval in INTERVALS:
            jobs = [
                replay(options.muster, trace, draw[: JOB_NODES + spares], interval, span) for draw in draws
            ]
            reported = [job["goodput"]["kept"] / (JOB_NODES * 8) for job in jobs]
            if any(
                abs(seconds_kept(job, interval * 60, 0, 0) - kept) > 1 for job, kept in zip(jobs, reported)
            ):
                sys.exit("muster's goodput does not follow from the job's attempts")
            with_costs = statistics.mean(
                seconds_kept(job, interval * 60, options.save, options.restart) for job in jobs
            )
            cells.append(f"{100 * with_costs / span:.1f} ({100 * statistics.mean(reported) / span:.1f})")
        hits = statistics.mean(
            sum(attempt["outcome"] == "node_failed" for attempt in job["attempts"]) for job in jobs
        )
        running = statistics.mean(
            sum(attempt["end"] - attempt["start"] for attempt in job["attempts"]) for job in jobs
        )
        print(
            f"| {spares} | {hits:.0f} | {100 - 100 * running / span:.1f}% | " + " | ".join(cells) + " |",
            flush=True,
        )


if __name__ == "__main__":
    main()
