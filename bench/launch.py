#!/usr/bin/python3
"""How fast jobs start: from the submit command to the first instruction, and through a large array.

muster runs as one node declared with 64 CPUs, with its state on disk. Without root there are no cgroups.
If sbatch reaches an idle one-node Slurm on this machine, --slurm measures that too, in the same way.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PATIENCE = 900


@dataclass
class Scheduler:
    name: str
    submit: list[str]  # Followed by --array if any, and then by `script_flag` and the script.
    script_flag: list[str]
    listing: list[str]  # Prints nothing when no job is left.

    def submit_script(self, script: Path, *flags: str) -> None:
        subprocess.run(
            [*self.submit, *flags, *self.script_flag, script], check=True, stdout=subprocess.DEVNULL
        )

    def await_idle(self) -> None:
        wait_until(lambda: not subprocess.run(self.listing, check=True, capture_output=True).stdout)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("gave up waiting for the scheduler")
        time.sleep(0.02)


@contextmanager
def running_muster(binary: Path, work: Path) -> Iterator[Scheduler]:
    (work / "node.yaml").write_text("nodes: [{names: n1, cpus: 64, memory: 500G}]\n")
    command: list[str | Path] = [binary, "up", "--config", work / "node.yaml", "--state", work / "state"]
    os.environ["MUSTER_SERVER"] = f"unix:{work}/state/muster.sock"
    # It stops when `cat` does, so also if we are killed.
    with subprocess.Popen(
        [*command, "sh", "-c", "echo; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as up:
        assert up.stdout is not None and up.stdout.readline(), "muster did not start"
        for warning in json.loads(subprocess.check_output([binary, "nodes", "n1", "--json"]))["warnings"]:
            if "not enforced" in warning:
                print(f"This run does not count: {warning}")
        yield Scheduler("muster", [str(binary), "submit"], ["--script"], [str(binary), "jobs"])


def start_delays_ms(scheduler: Scheduler, work: Path, samples: int) -> list[float]:
    stamp, script = work / "stamp", work / "stamp.sh"
    script.write_text(f'#!/bin/bash\necho "$EPOCHREALTIME" >"{stamp}"\n')
    chance = random.Random(1)
    delays = []
    for _ in range(samples + 1):
        stamp.write_text("")
        time.sleep(chance.uniform(0.2, 1.2))  # Idle, and out of step with any timer.
        submitted = time.time()
        scheduler.submit_script(script)
        wait_until(lambda: stamp.stat().st_size)
        delays.append((float(stamp.read_text().replace(",", ".")) - submitted) * 1000)
        scheduler.await_idle()
    return delays[1:]  # The first warms the caches.


def jobs_per_second(scheduler: Scheduler, work: Path, jobs: int) -> float:
    """From the submission until none is left. Each job adds a byte to a file, to show that it ran once."""
    tally, script = work / "tally", work / "tally.sh"
    script.write_text(f'#!/bin/sh\necho >>"{tally}"\n')
    tally.write_text("")
    submitted = time.perf_counter()
    scheduler.submit_script(script, f"--array=1-{jobs}")
    wait_until(lambda: tally.stat().st_size >= jobs)
    scheduler.await_idle()
    seconds = time.perf_counter() - submitted
    assert tally.stat().st_size == jobs, f"{jobs} jobs ran {tally.stat().st_size} times"
    return jobs / seconds


def measure(scheduler: Scheduler, work: Path, options: argparse.Namespace) -> tuple[float, float]:
    delays = start_delays_ms(scheduler, work, options.samples)
    rates = [jobs_per_second(scheduler, work, options.jobs) for _ in range(options.rounds)]
    delay, rate = statistics.median(delays), statistics.median(rates)
    print(f"{scheduler.name}: start in {delay:.1f} ms (median of {len(delays)}, worst {max(delays):.1f})")
    print(
        f"{scheduler.name}: {rate:.0f} jobs/s (median of {', '.join(f'{each:.0f}' for each in rates)})",
        flush=True,
    )
    return delay, rate


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--muster", type=Path, default=ROOT / "build/release/muster")
    parser.add_argument("--slurm", action="store_true")
    parser.add_argument(
        "--folder", type=Path, default=Path("/var/tmp"), help="on a disk; default: %(default)s"
    )
    parser.add_argument("--samples", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="muster-bench-", dir=options.folder.resolve()) as folder:
        work = Path(folder)
        with running_muster(options.muster.resolve(), work) as muster:
            delay, rate = measure(muster, work, options)
        if options.slurm:
            slurm = Scheduler("Slurm", ["sbatch", "--output=/dev/null"], [], ["squeue", "--noheader"])
            their_delay, their_rate = measure(slurm, work, options)
            print(
                f"muster starts a job {their_delay / delay:.0f} times as soon, "
                f"and runs {rate / their_rate:.1f} times as many"
            )


if __name__ == "__main__":
    main()
