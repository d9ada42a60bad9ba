"""A real server with bench_load's nodes and many jobs, in a temporary folder."""

import http.client
import json
import random
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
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


def fill(folder: Path, jobs: int, seconds: float) -> None:
    def submit(seed: int) -> None:
        server, draw = Server(folder), random.Random(seed)
        for _ in range(jobs // 16):
            job = {"gpus": draw.choice([1, 1, 1, 2, 4, 8, 8, 32]), "queue": f"q{draw.randrange(QUEUES)}"}
            server.ask(
                "/v1/jobs",
                {
                    **job,
                    "command": ["sleep", str(seconds)],
                    "cpus": 1,
                    "memory": "1G",
                    "time": f"{draw.randint(2, 12)}h",
                },
            )

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(submit, range(16)))


@contextmanager
def large_cluster(nodes: int, jobs: int, ended: int = 0) -> Iterator[Path]:
    """Gives its state folder. `jobs` stay, so that it is full and the rest wait."""
    with tempfile.TemporaryDirectory(prefix="muster-bench-") as name:
        folder = Path(name)
        config = {"topology": ["block", "rack"], "queues": [{"name": f"q{each}"} for each in range(QUEUES)]}
        (folder / "config.json").write_text(json.dumps(config))
        flags = [f"--state={folder}", f"--config={folder}/config.json", "--listen=127.0.0.1:0"]
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "text": True}
        started = [subprocess.Popen([BUILD / "muster", "server", *flags], stderr=subprocess.DEVNULL, **pipes)]
        try:
            assert started[0].stdout and started[0].stdout.readline(), "the server did not start"
            started.append(
                subprocess.Popen([str(BUILD / "bench_load"), Server(folder).path, str(nodes), "30m"], **pipes)
            )
            assert started[1].stdout and "joined" in started[1].stdout.readline(), "the nodes did not join"
            fill(folder, ended, 0.01)
            fill(folder, jobs, 3600)
            overview = Server(folder).json("/v1/overview")
            gpus, running, waiting = overview["gpus"]["total"], overview["running"], overview["waiting"]
            print(f"{gpus} GPUs; {running} jobs run, and {waiting} wait")
            yield folder
        finally:
            for process in reversed(started):
                process.terminate()
                process.wait()
