#!/usr/bin/python3
"""A training loop that loses nothing when it is moved or preempted, and little when its hardware fails.

The model is two numbers, so that this runs anywhere. With PyTorch, `save` and `load` would call torch.save
and torch.load on rank 0, and the ranks would agree on `told_to_stop` with an all-reduce.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

CHECKPOINT = Path(os.environ.get("MUSTER_CHECKPOINT_DIR", ".")) / "latest.json"


@dataclass
class State:
    step: int = 0
    slope: float = 0
    offset: float = 0


def load() -> State:
    return State(**json.loads(CHECKPOINT.read_text())) if CHECKPOINT.exists() else State()


def save(state: State) -> None:
    # Under another name first, so that a crash halfway leaves the last checkpoint whole.
    draft = CHECKPOINT.with_suffix(f".{os.environ.get('MUSTER_ATTEMPT')}.tmp")
    with draft.open("w") as file:
        json.dump(asdict(state), file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(CHECKPOINT)
    print(f"saved at step {state.step}", flush=True)
    if "MUSTER_JOB_ID" in os.environ:
        subprocess.run(["muster", "checkpointed"], check=False)  # Makes its goodput exact.


def learn(state: State) -> None:
    x = random.Random(state.step).uniform(-1, 1)
    error = state.slope * x + state.offset - (3 * x + 2)
    state.slope -= 0.1 * error * x
    state.offset -= 0.1 * error
    state.step += 1
    time.sleep(0.01)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--save-every", type=int, default=1000, metavar="STEPS")
    options = parser.parse_args()

    told_to_stop = []
    signal.signal(signal.SIGUSR1, lambda *_: told_to_stop.append(True))
    state = load()
    print(
        f"starting at step {state.step} on {os.environ.get('CUDA_VISIBLE_DEVICES') or 'no GPU'}", flush=True
    )
    while state.step < options.steps:
        learn(state)
        stops = bool(told_to_stop)
        if stops or state.step % options.save_every == 0:
            save(state)
        if stops:
            sys.exit(0)
    print(f"done: y = {state.slope:.3f} x + {state.offset:.3f}")


if __name__ == "__main__":
    main()
