"""Submit work to a muster cluster, and run Python functions on its GPUs."""

from muster.client import Client, Job
from muster.errors import JobFailed, MusterError, Unavailable
from muster.executor import Executor
from muster.stopping import StopSignal, checkpointed

__all__ = [
    "Client",
    "Executor",
    "Job",
    "JobFailed",
    "MusterError",
    "StopSignal",
    "Unavailable",
    "checkpointed",
]
