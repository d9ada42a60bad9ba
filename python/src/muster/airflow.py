"""An operator for Apache Airflow 3, which the extra `airflow` installs."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

from airflow.sdk import BaseHook, BaseOperator

from muster.client import Client, Job
from muster.schema import JobFields


class MusterOperator(BaseOperator):  # type: ignore[misc]
    """Runs a job, logs its output, and fails unless it completes. Its result is the job's id.

    The connection's host is the server, and its password the token; without one, MUSTER_SERVER and
    MUSTER_TOKEN count. The job gets none of Airflow's own variables, which hold its secrets.
    """

    template_fields = ("command", "fields")

    def __init__(
        self,
        *,
        command: str | Sequence[str] | None = None,
        fields: JobFields | None = None,
        conn_id: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.command = command
        self.fields: JobFields = fields or {}
        self.conn_id = conn_id
        self._job: Job | None = None

    def _client(self) -> Client:
        if self.conn_id is None:
            return Client()
        connection = BaseHook.get_connection(self.conn_id)
        port = f":{connection.port}" if connection.port else ""
        return Client(f"{connection.host}{port}", connection.password)

    def execute(self, context: Any) -> str:
        # The id is new for each try, so a worker that takes a try over finds its job.
        key = hashlib.sha256(str(context["ti"].id).encode()).hexdigest()
        fields: JobFields = {"name": self.task_id, **self.fields}
        self._job = job = self._client().submit(self.command, inherit=False, key=key, **fields)
        self.log.info("submitted job %s", job)
        unfinished = ""
        for piece in job.output():
            *lines, unfinished = (unfinished + piece).split("\n")
            for line in lines:
                self.log.info("%s", line)
        if unfinished:
            self.log.info("%s", unfinished)
        job.wait()
        return job.ref

    def on_kill(self) -> None:
        if self._job:
            self._job.cancel()
