"""For a job that saves its work."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

from muster.client import Client
from muster.errors import MusterError


class StopSignal:
    """Notes that the job has been told to stop, so that it can save where that is safe.

    Make it in the main thread. Unless told others, it heeds the job's `stop_signal` and `checkpoint_signal`.
    """

    def __init__(self, *signals: signal.Signals) -> None:
        self.has_come = False
        of_the_job = os.environ.get("MUSTER_STOP_SIGNALS", str(signal.SIGTERM.value)).split(",")
        for number in signals or {int(each) for each in of_the_job} - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, self._note)

    def _note(self, number: int, frame: object) -> None:
        self.has_come = True


def checkpointed() -> None:
    """Tells muster that this job has just saved its work. It never fails, and outside a job does nothing."""
    if job := os.environ.get("MUSTER_JOB_ID"):
        with suppress(MusterError):
            Client().call("POST", f"/v1/jobs/{job}/checkpointed")
