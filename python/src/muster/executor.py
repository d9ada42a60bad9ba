from __future__ import annotations

import concurrent.futures
import inspect
import itertools
import os
import pickle
import secrets
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import cloudpickle

from muster import _worker
from muster._server import pauses
from muster._worker import Link
from muster.client import LIVE, Client, Job
from muster.errors import JobFailed, MusterError, Unavailable
from muster.schema import JobFields

if TYPE_CHECKING:
    from typing_extensions import Unpack

Result = TypeVar("Result")
LONGEST_OUTAGE = 120  # For which a worker waits for us, beyond our own idle time.


class RemoteTraceback(Exception):
    """The cause of an exception that a function has raised on a worker."""


@dataclass
class _Call:
    number: int
    pickled: bytes
    future: Future[Any]
    has_met_a_time_limit: bool = False

    def begin(self) -> bool:
        """Unless it was cancelled. It may have begun before, on a worker that was preempted."""
        return self.future.running() or self.future.set_running_or_notify_cancel()

    def settle(self, pickled: bytes, trace: str) -> None:
        try:
            value = pickle.loads(pickled)
        except Exception as error:
            error.__cause__ = RemoteTraceback(trace) if trace else None
            self.future.set_exception(error)
            return
        if trace:
            value.__cause__ = RemoteTraceback(trace)
            self.future.set_exception(value)
        else:
            self.future.set_result(value)


class Executor(concurrent.futures.Executor):
    """Runs functions in up to `max_workers` jobs, one call at a time in each. `fields` are those jobs'.

    A worker is submitted when a call waits, and ends after `idle` seconds without one. Calls and results go
    through the server, so no file system need be shared. A call whose worker is preempted runs again; one
    that kills its worker raises JobFailed.
    """

    def __init__(
        self,
        max_workers: int = 1,
        *,
        idle: float = 30,
        python: str = sys.executable,
        client: Client | None = None,
        **fields: Unpack[JobFields],
    ) -> None:
        if max_workers < 1:
            raise ValueError("max_workers must be at least 1")
        if fields.get("nodes", 1) != 1:
            raise ValueError("a worker runs on one node; for more of them, raise max_workers")
        self._max_workers, self._idle = max_workers, idle
        self._client = client or Client()
        self._key = secrets.token_hex(32)
        self._command = [python, "-c", inspect.getsource(_worker), str(idle + LONGEST_OUTAGE)]
        self._fields: JobFields = {"name": "executor", **fields, "nodes": 1}
        self._fields["ports"] = max(fields.get("ports") or 1, 1)
        own = {"MUSTER_EXECUTOR_KEY": self._key, "MUSTER_EXECUTOR_FOLDER": os.path.abspath(sys.path[0])}
        self._fields["env"] = {**fields.get("env", {}), **own}
        self._numbers = itertools.count()

        self._change = threading.Condition()  # Guards what follows.
        self._calls: deque[_Call] = deque()
        self._workers = 0
        self._most_workers = max_workers  # Fewer, once the cluster has refused one.
        self._busy = 0
        self._is_shut = False

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        call = _Call(next(self._numbers), cloudpickle.dumps((fn, args, kwargs)), Future())
        with self._change:
            if self._is_shut:
                raise RuntimeError("the executor has been shut down")
            self._calls.append(call)
            self._hire()
        return call.future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._change:
            self._is_shut = True
            if cancel_futures:
                self._calls = deque(call for call in self._calls if not call.future.cancel() or call.begin())
            self._change.notify_all()
            if wait:
                self._change.wait_for(lambda: self._workers == 0)

    def _hire(self) -> None:
        """Requires the lock."""
        self._change.notify_all()
        if self._workers == 0:
            self._most_workers = self._max_workers
        if self._workers < min(self._most_workers, self._busy + len(self._calls)):
            self._workers += 1
            threading.Thread(target=self._employ, name="muster worker", daemon=True).start()

    def _employ(self) -> None:
        """The whole life of one worker."""
        try:
            job = self._client.submit(self._command, **self._fields)
            try:
                self._keep_busy(job)
            finally:
                with suppress(MusterError):
                    job.cancel()
        except Exception as error:
            self._give_up(error)
        finally:
            with self._change:
                self._workers -= 1
                self._hire()

    def _give_up(self, error: Exception) -> None:
        """Leaves the calls to the other workers. If there are none, a new one would fare no better."""
        with self._change:
            self._most_workers = min(self._most_workers, self._workers) - 1
            if self._most_workers > 0:
                return
            calls, self._calls = self._calls, deque()
        for call in calls:
            if call.begin():
                call.future.set_exception(error)

    def _keep_busy(self, job: Job) -> None:
        link = self._reach(job, lambda is_running: bool(self._calls))
        while link and (call := self._take()):
            try:
                link = self._run(job, link, call)
            finally:
                with self._change:
                    self._busy -= 1
        if link:
            with closing(link), suppress(OSError, MusterError):
                link.send(None)
                job.wait(timeout=5, check=False)

    def _take(self) -> _Call | None:
        with self._change:
            while self._change.wait_for(lambda: self._calls or self._is_shut, self._idle) and self._calls:
                if (call := self._calls.popleft()).begin():
                    self._busy += 1
                    return call
        return None

    def _run(self, job: Job, link: Link | None, call: _Call) -> Link | None:
        """Returns the link, unless the worker is gone."""
        was_sent = False
        try:
            while link:
                try:
                    link.send((call.number, call.pickled))
                    was_sent = True
                    call.settle(*link.receive())
                    return link
                except OSError:
                    link.close()
                    link = self._reach(job, lambda is_running: is_running)
        except (JobFailed, MusterError) as error:
            # The calls before it may have used up the worker's time.
            is_out_of_time = isinstance(error, JobFailed) and error.record["state"] == "timeout"
            if is_out_of_time and not call.has_met_a_time_limit:
                call.has_met_a_time_limit = True
            elif was_sent:
                call.future.set_exception(error)
                return None
        with self._change:
            self._calls.appendleft(call)
        return None

    def _reach(self, job: Job, is_wanted: Callable[[bool], bool]) -> Link | None:
        """Nothing once it is no longer wanted."""
        for pause in pauses():
            with suppress(Unavailable):
                record = job.show()
                if record["state"] not in LIVE:
                    raise JobFailed(record)
                is_running = record["state"] == "running"
                if not is_wanted(is_running):
                    break
                if link := is_running and self._greet(job):
                    return link
            time.sleep(pause)
        return None

    def _greet(self, job: Job) -> Link | None:
        try:
            link = Link(job.connect())
        except (OSError, MusterError):
            return None
        try:
            link.greet(self._key, b"executor", b"worker")
        except OSError:
            link.close()
            return None
        return link
