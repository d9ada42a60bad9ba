#!/usr/bin/python3
"""Runs a real server with pretend nodes, and keeps it busy with made-up jobs. It stops by itself."""

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent


class Kind(NamedTuple):
    queue: str
    project: str
    names: list[str]
    gpus: list[float]
    minutes: tuple[float, float]
    busy: tuple[int, int]
    at_once: int  # Running and waiting.


KINDS = [
    Kind(
        "language",
        "foundation",
        ["pretrain-8b", "pretrain-3b", "long-context"],
        [32, 48, 64],
        (12, 50),
        (88, 99),
        5,
    ),
    Kind(
        "vision",
        "perception",
        ["diffusion-xl", "video-encoder", "segmentation"],
        [8, 16, 32],
        (4, 20),
        (65, 95),
        5,
    ),
    Kind("finetuning", "assistant", ["lora-support", "dpo-chat", "distil"], [2, 4, 8], (2, 10), (50, 90), 18),
    Kind(
        "evaluation",
        "assistant",
        ["eval-code", "eval-maths", "eval-safety"],
        [1, 1, 2, 4],
        (0.5, 4),
        (25, 70),
        16,
    ),
    Kind("notebooks", "perception", ["notebook"], [0.5, 1, 1], (15, 45), (0, 12), 8),
]


class Demo:
    def __init__(self, build: Path, state: str) -> None:
        self.program, self.socket = build / "muster", f"{state}/muster.sock"
        self.draw = random.Random(1)

    def muster(self, *words: str) -> str:
        env = {"MUSTER_SERVER": f"unix:{self.socket}"}
        return subprocess.run(
            [self.program, *words], env=env, capture_output=True, text=True, check=True
        ).stdout

    def submit(self, kind: Kind, *flags: str) -> None:
        draw = self.draw
        minutes, gpus = draw.uniform(*kind.minutes), draw.choice(kind.gpus)
        job = [f"--name={draw.choice(kind.names)}", f"--queue={kind.queue}", f"--project={kind.project}"]
        job += [f"--gpus={gpus}", f"--time={round(minutes * draw.uniform(1.3, 4)) + 1}m", "--directory=/"]
        job += [f"--env=BUSY={draw.randint(*kind.busy)}", *(["--checkpoint=2m"] if gpus >= 16 else [])]
        if gpus < 16 and draw.random() < 0.08:
            job += ["--env=EXIT=1", "--retries=1"]
        self.muster("submit", *job, *flags, "--", "sleep", f"{minutes * 60:.0f}")

    def stage_troubles(self) -> None:
        self.muster("node", "drain", "n31", "--reason=a fan is being replaced")
        self.muster(
            "submit", "--name=burn-in", "--gpus=1", "--env=DEGRADE=1", "--on-nodes=n14", "--", "sleep", "2"
        )
        self.muster(
            "reservation",
            "create",
            "firmware",
            "--nodes=n[45-48]",
            "--start=3h",
            "--duration=1h",
            "--maintenance",
        )

    def top_up(self) -> None:
        live = [job["queue"] for job in json.loads(self.muster("jobs", "--json"))]
        for kind in KINDS:
            for _ in range(kind.at_once + self.draw.choice([-3, -1, 0, 0, 0]) - live.count(kind.queue)):
                self.submit(kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60, help="default: %(default)s")
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build/release")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as stack, suppress(KeyboardInterrupt):

        def start(*command: str | Path) -> None:
            """Returns when it has printed a line."""
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log))
            stack.callback(process.terminate)
            if not (process.stdout and process.stdout.readline()):
                sys.exit(f"{command[0]} did not start:\n{Path(log.name).read_text()}")

        state = stack.enter_context(tempfile.TemporaryDirectory(prefix="muster-demo-"))
        log = stack.enter_context(open(f"{state}/log", "w"))
        demo = Demo(options.build.resolve(), state)
        start(
            demo.program,
            "server",
            f"--state={state}",
            f"--config={HERE}/cluster.yaml",
            "--listen=127.0.0.1:0",
        )
        start(options.build / "bench_load", demo.socket, "48", f"{options.minutes + 1}m", "4")
        demo.stage_troubles()
        demo.top_up()
        print(
            f"Open {demo.muster('console').strip()}\nFor commands: export MUSTER_SERVER=unix:{demo.socket}",
            flush=True,
        )
        for _ in range(options.minutes * 6):
            time.sleep(10)
            demo.top_up()


if __name__ == "__main__":
    main()
