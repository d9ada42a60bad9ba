#!/usr/bin/python3
"""Times the overview, the metrics and the reports on a large cluster, and what they do to jobs' starts.

The nodes are bench_load's. Everything runs in a temporary folder, and stops by itself.
"""

import argparse
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from large_cluster import Server, large_cluster


def seconds_for(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def probe(folder: Path, is_over: Callable[[], bool]) -> list[float]:
    """From sending a job that needs no GPU until its end is stored, again and again."""
    server = Server(folder)

    def run_one() -> None:
        job = server.json("/v1/jobs", {"command": ["true"], "cpus": 1, "memory": "1G"})["id"]
        while server.json(f"/v1/jobs/{job}")["state"] != "completed":
            time.sleep(0.001)

    times = []
    while not is_over():
        times.append(seconds_for(run_one))
        time.sleep(0.02)
    return times


def measure(folder: Path, name: str, report: Callable[[Server], object], length: float) -> None:
    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        probes = pool.submit(probe, folder, done.is_set)
        answers, end = [], time.monotonic() + length
        try:
            while time.monotonic() < end:
                answers.append(seconds_for(lambda: report(Server(folder))))
                time.sleep(1)
        finally:
            done.set()
    lives = sorted(probes.result())
    figures = [
        statistics.median(answers),
        max(answers),
        statistics.median(lives),
        lives[len(lives) * 99 // 100],
    ]
    print(f"| {name} | {' | '.join(f'{figure * 1000:,.0f} ms' for figure in figures)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=16384)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=15, help="for each row; default: %(default)s")
    options = parser.parse_args()
    with large_cluster(options.nodes, options.jobs) as folder:
        print("| Asked for | Median answer | Slowest | A job's life meanwhile, median | 99% |")
        measure(folder, "Nothing but `/healthz`", lambda server: server.ask("/healthz"), options.seconds)
        for path in ("/v1/overview", "/metrics", "/v1/map", "/v1/usage", "/v1/capacity"):
            measure(folder, f"`{path}`", lambda server: server.ask(path), options.seconds)
        change = {
            "add": {Server(folder).json("/v1/nodes?limit=1")["nodes"][0]["name"]: options.nodes // 16 + 1}
        }
        measure(folder, "`/v1/whatif`", lambda server: server.ask("/v1/whatif", change), options.seconds)


if __name__ == "__main__":
    main()
