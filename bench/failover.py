#!/usr/bin/python3
"""How long a standby takes: from the leader's fault until a job that is submitted then has run.

Two servers, an agent, PostgreSQL and the user each have a network namespace, so this needs root. All the
while a job notes the time twenty times a second.
"""

import argparse
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "scripts"))

from lan import Lan  # noqa: E402
from postgres import Postgres  # noqa: E402

SERVERS = ["s1", "s2"]
FAULTS = ["stopped", "killed", "frozen", "cut off"]


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("gave up waiting")
        time.sleep(0.05)


class Cluster:
    def __init__(self, muster: Path, folder: Path, lan: Lan, postgres: Postgres) -> None:
        self.muster, self.folder, self.lan = muster, folder, lan
        self.daemons: dict[str, subprocess.Popen[bytes]] = {}
        self.env = {"PATH": os.environ["PATH"], "MUSTER_SERVER": f"unix:{folder}/s1/muster.sock"}
        servers = [f"{lan.address[name]}:7420" for name in SERVERS]
        (folder / "config.yaml").write_text(json.dumps({"database": postgres.url, "servers": servers}))

    def set_up(self) -> None:
        self.start_server("s1", "serving at")
        join = self.ask("node", "join-command")
        self.env |= {"MUSTER_TOKEN": self.ask("token", "create")["token"], "MUSTER_SERVER": join["server"]}
        self.start_server("s2", "standing by")
        self.start(
            "n1", "joined", "agent", "--name=n1", f"--server={join['server']}", f"--token={join['token']}"
        )

    def start(self, host: str, says: str, *arguments: str) -> None:
        with (self.folder / f"{host}.log").open("a") as log:
            command = [*self.lan.inside[host], str(self.muster), *arguments, f"--state={self.folder / host}"]
            self.daemons[host] = subprocess.Popen(command, stdout=log, stderr=log)
        self.await_log(host, says)

    def start_server(self, host: str, says: str) -> None:
        self.start(
            host, says, "server", f"--config={self.folder}/config.yaml", f"--listen={self.lan.address[host]}"
        )

    def await_log(self, host: str, says: str) -> None:
        log = self.folder / f"{host}.log"
        wait_until(lambda: says in log.read_text())
        log.write_text("")

    def run(self, *arguments: str) -> str:
        command = [*self.lan.inside["user"], str(self.muster), *arguments]
        return subprocess.run(
            command, env=self.env, cwd=self.folder, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def ask(self, *arguments: str) -> Any:
        return json.loads(self.run(*arguments, "--json"))

    def fail_over(self, leader: str, fault: str) -> float:
        """Returns the seconds that it took, once the old leader stands by."""
        server = self.daemons[leader]
        began = time.monotonic()
        if fault == "cut off":
            self.lan.cut(leader)
        else:
            server.send_signal(
                {"stopped": signal.SIGTERM, "killed": signal.SIGKILL, "frozen": signal.SIGSTOP}[fault]
            )
        if fault in ("stopped", "killed"):
            server.wait()
        self.run("wait", self.run("submit", "--cpus=0.1", "true").strip())
        took = time.monotonic() - began

        self.lan.mend(leader)
        server.send_signal(signal.SIGCONT)
        if server.returncode is None:
            self.await_log(leader, "leads\n")
        else:
            self.start_server(leader, "leads\n")
        return took

    def stop(self) -> None:
        for daemon in self.daemons.values():
            daemon.send_signal(signal.SIGCONT)
            daemon.terminate()
            daemon.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--muster", type=Path, default=ROOT / "build/release/muster")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="muster-failover-")))
        lan = stack.enter_context(
            Lan({name: number for number, name in enumerate([*SERVERS, "n1", "db", "user"], 1)})
        )
        cluster = Cluster(
            options.muster.resolve(),
            folder,
            lan,
            stack.enter_context(Postgres(lan.address["db"], lan.inside["db"])),
        )
        stack.callback(cluster.stop)
        cluster.set_up()
        ticker = cluster.run(
            "submit",
            "--cpus=1",
            "bash",
            "-c",
            "while [ -e config.yaml ]; do echo $EPOCHREALTIME; sleep 0.05; done",
        ).strip()

        leader, standby = SERVERS
        for fault in FAULTS:
            times = []
            for _ in range(options.rounds):
                time.sleep(random.uniform(1, 6))  # So that the fault falls anywhere between two heartbeats.
                times.append(cluster.fail_over(leader, fault))
                leader, standby = standby, leader
            print(
                f"the leader is {fault}: median {statistics.median(times):.1f} s, at most {max(times):.1f} s",
                flush=True,
            )

        (folder / "config.yaml").unlink()
        cluster.run("wait", ticker)
        ticks = [float(line) for line in cluster.run("logs", ticker).split()]
        longest = max(after - before for before, after in zip(ticks, ticks[1:]))
        attempts = len(cluster.ask("show", ticker)["attempts"])
        print(f"the running job: {attempts} attempt of {ticks[-1] - ticks[0]:.0f} s")
        print(f"its longest pause: {longest:.2f} s")


if __name__ == "__main__":
    main()
