#!/usr/bin/python3
"""Times the overview, the metrics and the reports on a large cluster, and what they do to jobs' starts.

The nodes are bench_load's. Everything runs in a temporary folder, and stops by itself.
"""

import argparse
import http.client
import json
import random
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[1] / "build/release"
QUEUES = 100


class Server(http.client.HTTPConnection):
    def __init__(self, folder: Path) -> None:
        super().__init__("muster")
        self.path = str(folder / "muster.sock")

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(600)
        self.sock.connect(self.path)

    def ask(self, path: str, body: object = None) -> bytes:
        self.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body))
        with self.getresponse() as response:
            answer = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{path}: {answer.decode()}")
        return answer

    def json(self, path: str, body: object = None) -> Any:
        return json.loads(self.ask(path, body))


def fill(folder: Path, jobs: int) -> None:
    """They stay, so that the cluster is full and the rest wait."""

    def submit(seed: int) -> None:
        server, draw = Server(folder), random.Random(seed)
        for _ in range(jobs // 16):
            job = {"gpus": draw.choice([1, 1, 1, 2, 4, 8, 8, 32]), "queue": f"q{draw.randrange(QUEUES)}"}
            server.ask("/v1/jobs", {**job, "command": ["sleep", "3600"], "cpus": 1, "memory": "1G"})

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(submit, range(16)))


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
    with tempfile.TemporaryDirectory(prefix="muster-bench-") as name:
        folder = Path(name)
        config = {"topology": ["block", "rack"], "queues": [{"name": f"q{each}"} for each in range(QUEUES)]}
        (folder / "config.json").write_text(json.dumps(config))
        flags = [f"--state={folder}", f"--config={folder}/config.json", "--listen=127.0.0.1:0"]
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "text": True}
        started = [subprocess.Popen([BUILD / "muster", "server", *flags], stderr=subprocess.DEVNULL, **pipes)]
        try:
            assert started[0].stdout and started[0].stdout.readline(), "the server did not start"
            load = [str(BUILD / "bench_load"), Server(folder).path, str(options.nodes), "30m"]
            started.append(subprocess.Popen(load, **pipes))
            assert started[1].stdout and "joined" in started[1].stdout.readline(), "the nodes did not join"
            fill(folder, options.jobs)
            overview = Server(folder).json("/v1/overview")
            gpus, running, waiting = overview["gpus"]["total"], overview["running"], overview["waiting"]
            print(f"{gpus} GPUs; {running} jobs run, and {waiting} wait")
            print("| Asked for | Median answer | Slowest | A job's life meanwhile, median | 99% |")
            measure(folder, "Nothing but `/healthz`", lambda server: server.ask("/healthz"), options.seconds)
            for path in ("/v1/overview", "/metrics", "/v1/capacity"):
                measure(folder, f"`{path}`", lambda server: server.ask(path), options.seconds)
            change = {"add": {"n00001": options.nodes // 16 + 1}}
            measure(folder, "`/v1/whatif`", lambda server: server.ask("/v1/whatif", change), options.seconds)
        finally:
            for process in reversed(started):
                process.terminate()
                process.wait()


if __name__ == "__main__":
    main()
