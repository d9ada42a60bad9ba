#!/usr/bin/env python3
"""Maps small functions through the Python executor, on a cluster of its own."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "python/src"))


def measure(calls: int, workers: int, rounds: int) -> None:
    import muster

    cold: list[float] = []
    warm: list[float] = []
    for _ in range(rounds):
        with muster.Executor(workers, gpus=1) as executor:
            for rates in (cold, warm):
                began = time.perf_counter()
                assert list(executor.map(lambda x: x * x, range(calls))) == [x * x for x in range(calls)]
                rates.append(calls / (time.perf_counter() - began))
    for name, rates in (("with the workers' start", cold), ("on workers that run", warm)):
        print(f"{name}: {statistics.median(rates):.0f} calls a second ({min(rates):.0f} to {max(rates):.0f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        measure(options.calls, options.workers, options.rounds)
        return
    binary = os.environ.get("MUSTER", str(ROOT / "build/release/muster"))
    # Debian's own Python has cloudpickle.
    again = ["/usr/bin/python3", __file__, "--inside", *sys.argv[1:]]
    subprocess.run(
        [binary, "up", "--config", str(ROOT / "examples/two-nodes.yaml"), "--", *again], check=True
    )


if __name__ == "__main__":
    main()
