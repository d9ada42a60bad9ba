#!/usr/bin/env python3
"""A real server under bench_load's nodes and users, over TCP on loopback, with every commit synced.

For each number of nodes: jobs go through their whole life on a full cluster; then long ones are submitted
until very many wait, and the server is asked about them, killed and started again.
"""

import argparse
import json
import os
import re
import signal
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from large_cluster import BUILD, Server

FOREVER = 10**12
WATCHERS = 4
# Without what leads to the user's own cluster.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("MUSTER_")}


class Cluster:
    def __init__(self, folder: Path, nodes: int, options: argparse.Namespace, stack: ExitStack) -> None:
        self.folder, self.build, self.stack = folder, options.build, stack
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        queues = subprocess.check_output([self.build / "bench_load", "config", str(nodes)], text=True)
        (folder / "config.yaml").write_text(queues + "request_rate: 1000000\n")
        self.start_server()
        environment = {
            "MUSTER_BENCH_KINDS": str(options.kinds),
            "MUSTER_JOIN_TOKEN": json.loads(self.run("node", "join-command", "--json"))["token"],
            "MUSTER_TOKEN": json.loads(self.run("token", "create", "--json"))["token"],
        }
        self.load = self.start("bench_load", f"http://{self.address}", str(nodes), "2h", **environment)

    def start(self, program: str, *arguments: str, **variables: str) -> "subprocess.Popen[str]":
        """Returns once it has said that it is ready."""
        process = subprocess.Popen(
            [self.build / program, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if program == "muster" else None,
            env={**ENVIRONMENT, **variables},
            text=True,
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        assert process.stdout and process.stdout.readline(), f"{program} did not start"
        return process

    def start_server(self) -> None:
        flags = [f"--state={self.folder}", f"--config={self.folder}/config.yaml", f"--listen={self.address}"]
        self.server = self.start("muster", "server", *flags)

    def run(self, *arguments: str) -> str:
        command = [self.build / "muster", *arguments, f"--server=unix:{self.folder}/muster.sock"]
        return subprocess.check_output(command, env=ENVIRONMENT, text=True)

    def submit(
        self, connections: int, count: int, most_live: int, length: str, seconds: int
    ) -> dict[str, Any]:
        """With the server's CPU time meanwhile."""
        assert self.load.stdin and self.load.stdout
        before = self.cpu_seconds()
        print(connections, count, most_live, length, f"{seconds}s", file=self.load.stdin, flush=True)
        result = json.loads(self.load.stdout.readline())
        assert result["cut_off"] == 0, "the server has dropped nodes"
        return {**result, "cpu": self.cpu_seconds() - before}

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.server.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def mebibytes(self, kind: str = "VmRSS") -> int:
        return (
            int(re.findall(rf"{kind}:\s*(\d+)", Path(f"/proc/{self.server.pid}/status").read_text())[0]) >> 10
        )

    def ask(self, path: str, body: object = None) -> Any:
        return Server(self.folder).json(path, body)

    @contextmanager
    def watched(self) -> Iterator[list[float]]:
        """By consoles, and by someone who lists jobs each second. Gives the time that each list took."""
        times: list[float] = []
        done = threading.Event()

        def list_jobs() -> None:
            while not done.wait(1) or not times:
                times.append(timed(lambda: self.ask("/v1/jobs")))

        watchers = [Server(self.folder) for _ in range(WATCHERS)]
        for watcher in watchers:
            watcher.request("GET", "/v1/events?brief")
        lister = threading.Thread(target=list_jobs)
        lister.start()
        try:
            yield times
        finally:
            done.set()
            lister.join()
            for watcher in watchers:
                watcher.close()

    def memory(self) -> str:
        return f"{self.mebibytes()} MiB, and at most {self.mebibytes('VmHWM')}"

    def summary(self) -> str:
        now = self.ask("/v1/overview")
        gpus = now["gpus"]
        return (
            f"{now['running']} run, {now['waiting']} wait, {gpus['allocated'] / gpus['total']:.0%} allocated"
        )


def timed(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def spread(times: list[float]) -> str:
    return f"median {statistics.median(times) * 1e3:.0f} ms, longest {max(times) * 1e3:.0f} ms"


def whole_lives(cluster: Cluster, nodes: int, minutes: float) -> None:
    live = nodes * 5 // 2  # A little more than fills it.
    connections = max(nodes // 64, 1)  # The server hangs up on one that says nothing for 10 s.
    cluster.submit(connections, FOREVER, live, "5s", 10)
    total = 0
    while minutes > 0:
        with cluster.watched() as lists:
            result = cluster.submit(connections, FOREVER, live, "5s", round(60 * min(minutes, 1)))
        total += result["completed"]
        print(
            f"  whole lives: {result['completed'] / result['seconds']:.0f}/s for {result['seconds']:.0f} s,",
            f"{result['cpu'] / result['completed'] * 1e6:.0f} us of CPU each; {result['evicted']}",
            f"evicted; {cluster.summary()}; {cluster.mebibytes()} MiB after {total}; a page: {spread(lists)}",
        )
        minutes -= 1


def deep_queue(cluster: Cluster, nodes: int, waiting: int) -> None:
    with cluster.watched() as lists:
        result = cluster.submit(64, waiting + nodes * 7 // 2, FOREVER, "10h", 3600)
    print(
        f"  submissions: {result['acknowledged'] / result['seconds']:.0f}/s for {result['seconds']:.0f} s,",
        f"{result['cpu'] / result['acknowledged'] * 1e6:.0f} us of CPU each; a page: {spread(lists)}",
    )
    print(f"  {cluster.summary()}; {cluster.memory()}")
    newest = [job["id"] for job in cluster.ask("/v1/jobs?latest&state=pending&limit=5")["jobs"]]
    pages = [timed(lambda: cluster.run("jobs", "--limit=500")) for _ in newest]
    whys = [timed(lambda: cluster.run("why", str(job))) for job in newest]
    print(f"  muster jobs --limit 500: {spread(pages)}; muster why: {spread(whys)}")
    trial = timed(lambda: cluster.ask("/v1/dry-run", {"command": ["true"], "gpus": 8, "queue": "t0"}))
    print(f"  a dry run: {trial * 1e3:.0f} ms; {cluster.memory()}")


def restart(cluster: Cluster, nodes: int) -> None:
    def live() -> int:
        now = cluster.ask("/v1/overview")
        return int(now["running"] + now["waiting"])

    before = live()
    cluster.server.kill()
    cluster.server.wait()
    began = time.perf_counter()
    cluster.start_server()
    serving = time.perf_counter() - began
    probe = cluster.ask(
        "/v1/jobs", {"command": ["true"], "cpus": 1, "memory": "1G", "priority": 9, "queue": "t0"}
    )
    cluster.run("wait", str(probe["id"]))
    ran = time.perf_counter() - began
    while cluster.ask("/v1/overview")["nodes"].get("down", 0) > 0:
        time.sleep(0.2)
    print(
        f"  after kill -9: serves in {serving:.1f} s, has run a new job in {ran:.1f} s,",
        f"has all {nodes} nodes in {time.perf_counter() - began:.1f} s; {cluster.memory()}",
    )
    assert live() == before, "jobs were lost"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[16_384], help="of 8 GPUs")
    parser.add_argument("--minutes", type=float, default=1, help="of whole lives; 0 for none")
    parser.add_argument(
        "--waiting", type=int, default=1_000_000, help="for 16,384 nodes, and fewer for fewer"
    )
    parser.add_argument("--kinds", type=int, default=8, help="of job in each team; 0 draws each job afresh")
    parser.add_argument("--build", type=Path, default=BUILD)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it still clears up.

    @contextmanager
    def fresh(nodes: int) -> Iterator[Cluster]:
        with tempfile.TemporaryDirectory(prefix="muster-bench-") as folder, ExitStack() as stack:
            yield Cluster(Path(folder), nodes, options, stack)

    for nodes in options.nodes:
        print(f"{nodes * 8} GPUs")
        if options.minutes > 0:
            with fresh(nodes) as cluster:
                whole_lives(cluster, nodes, options.minutes)
        if options.waiting > 0:
            with fresh(nodes) as cluster:
                deep_queue(cluster, nodes, options.waiting * nodes // 16_384)
                restart(cluster, nodes)


if __name__ == "__main__":
    main()
