#!/usr/bin/python3
"""The carbon that deferring saves over a year of each grid, against the most that any schedule could save.

The data is a CSV file with `hour_utc` and a column of g/kWh for each grid. Jobs come at random, run from 1 to
8 hours, and must end within 24: so yesterday's values are all known when they are needed as a forecast.
Emissions are worked out here, from the true values and the starts that `muster sim` gives.
"""

import argparse
import csv
import random
import tempfile
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from scenarios import RELEASE_BINARY, simulate

HOUR = 3600
DAY = 24 * HOUR
STEP = 600  # Of submissions and lengths. The best start is then at such a step too.


@dataclass(frozen=True)
class Job:
    submit: int
    length: int


class Grid:
    def __init__(self, cells: list[str]) -> None:
        """An empty cell has the value before it."""
        self.values = list(accumulate(cells, lambda last, cell: float(cell or last), initial=0.0))[1:]
        self.sums = list(accumulate(self.values, initial=0.0))

    def until(self, seconds: float) -> float:
        hour, rest = divmod(seconds, HOUR)
        return self.sums[int(hour)] + self.values[int(hour)] * rest / HOUR

    def emissions(self, job: Job, start: float) -> float:
        return self.until(start + job.length) - self.until(start)

    def least(self, job: Job) -> float:
        return min(self.emissions(job, job.submit + wait) for wait in range(0, DAY - job.length + 1, STEP))


def starts_of(muster: Path, jobs: list[Job], nodes: int, forecast: dict[str, str]) -> list[float]:
    flexible = {"gpus": 8, "deadline": "24h", "optimize": "carbon"}
    scenario = {
        "nodes": [{"names": f"n[1-{nodes}]", "cpus": 128, "memory": "2T", "gpus": "h100:8"}],
        "carbon": forecast,
        "jobs": [
            {
                "name": f"j{at}",
                "submit": f"{job.submit}s",
                "time": f"{job.length}s",
                "runtime": f"{job.length}s",
            }
            | flexible
            for at, job in enumerate(jobs)
        ],
    }
    return [job["attempts"][0]["start"] for job in simulate(muster, scenario)["jobs"]]


def row_of(options: argparse.Namespace, rows: list[dict[str, str]], name: str, jobs: list[Job]) -> list[str]:
    grid = Grid([row[name] for row in rows])
    at_once = sum(grid.emissions(job, job.submit) for job in jobs)
    best = at_once - sum(grid.least(job) for job in jobs)
    cells = [name, f"{100 * best / at_once:.1f}%"]
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as yesterday:
        lines = [f"{row['hour_utc']},{before[name]}\n" for row, before in zip(rows, rows[:24] + rows)]
        yesterday.writelines(["time,value\n", *lines])
        yesterday.flush()
        truth = {"file": str(options.data.resolve()), "column": name}
        for nodes, forecast in ((64, truth), (64, {"file": yesterday.name}), (options.few_nodes, truth)):
            starts = starts_of(options.muster, jobs, nodes, forecast)
            saved = at_once - sum(map(grid.emissions, jobs, starts))
            missed = sum(start + job.length > job.submit + DAY for job, start in zip(jobs, starts))
            cells += [f"{100 * saved / at_once:.1f}% ({100 * saved / best:.1f})", str(missed)]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the file, or its folder")
    parser.add_argument("--muster", type=Path, default=RELEASE_BINARY)
    parser.add_argument("--jobs", type=int, default=4000)
    parser.add_argument("--few-nodes", type=int, default=4, help="of the busy cluster")
    options = parser.parse_args()
    if options.data.is_dir():
        options.data = min(options.data.glob("*.csv"))
    with options.data.open(newline="") as file:
        rows = list(csv.DictReader(file))

    draw = random.Random(1)
    span = (len(rows) - 48) * HOUR
    jobs = [
        Job(draw.randrange(DAY, span, STEP), draw.randrange(HOUR, 8 * HOUR + 1, STEP))
        for _ in range(options.jobs)
    ]
    load = sum(job.length for job in jobs) / span / options.few_nodes
    print("Saved against starting at once. In brackets is the percentage of the best possible.\n")
    forecasts = ("True forecast", "Yesterday's", f"True, {load:.0%} busy")
    print("| Grid | Best possible |" + "".join(f" {forecast} | Late |" for forecast in forecasts))
    print("|---" * 8 + "|")
    for name in list(rows[0])[1:]:
        print(f"| {' | '.join(row_of(options, rows, name, jobs))} |", flush=True)


if __name__ == "__main__":
    main()
