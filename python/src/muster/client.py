from __future__ import annotations

import codecs
import http.client
import json
import os
import re
import secrets
import socket
import time
import urllib.parse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from muster._server import PATIENCE, Server
from muster._shipping import pack
from muster.errors import JobFailed, MusterError, Unavailable
from muster.schema import JobFields, JobRecord

if TYPE_CHECKING:
    from typing_extensions import Unpack

LIVE = ("pending", "running")
# Credentials, and what describes the job that this process may be a part of.
NOT_PASSED_ON = re.compile(
    r"MUSTER_(TOKEN|JOB_TOKEN|GROUP|PORTS?|PIPELINE_ID|SERVICE|REVISION|STOP_SIGNALS)"
    r"|MUSTER_(ARRAY_|GPU_|SECRET|INPUT_|OUTPUT_).*"
    r"|CUDA_VISIBLE_DEVICES|CUDA_MPS_.*|MASTER_(ADDR|PORT)|PET_(NNODES|NODE_RANK|NPROC_PER_NODE|MASTER_.*)"
)


def _inherited_environment() -> dict[str, str]:
    secret = os.environ.get("MUSTER_SECRET_VARIABLES", "").split(",")
    return {
        name: value
        for name, value in os.environ.items()
        if name not in secret and not NOT_PASSED_ON.fullmatch(name)
    }


def _as_place(place: str | os.PathLike[str]) -> str:
    text = os.fspath(place)
    return text if ":" in text.partition("/")[0] else os.path.abspath(text)


def _new_key() -> str:
    # It sorts after random keys and earlier ones, so that the server's index of keys grows at its end.
    return f"~{time.time_ns() // 1_000_000:012x}{secrets.token_hex(10)}"


class Client:
    """A cluster: the one named here, else in MUSTER_SERVER, else of your login, else on this machine.

    Any number of threads may use it.
    """

    def __init__(self, server: str | None = None, token: str | None = None) -> None:
        self._server = Server(server, token)

    def submit(
        self,
        command: str | Sequence[str] | None = None,
        *,
        inherit: bool = True,
        key: str | None = None,
        **fields: Unpack[JobFields],
    ) -> Job:
        """Returns once the job is durable. A command is a list of words, or one line for bash.

        With `inherit`, it has this process's directory and variables. The same `key` gives the same job.
        """
        spec: dict[str, Any] = {**fields, **({} if command is None else {"command": command})}
        if inherit:
            named = spec.get("env") or {}
            spec["keep_env"] = [*spec.get("keep_env", ()), *named]
            spec["env"] = {**_inherited_environment(), **named}
            spec["directory"] = os.path.abspath(spec.get("directory", "."))
        for kind in spec.keys() & {"inputs", "outputs"}:
            spec[kind] = {name: _as_place(place) for name, place in spec[kind].items()}
        if not spec.get("image") and os.path.isdir(spec.get("workdir", "")):
            spec.setdefault("code", spec["workdir"])
        if spec.get("code") and not str(spec["code"]).startswith("sha256:"):
            archive = pack(Path(spec["code"]))
            spec["code"] = self._server.call(
                "POST", "/v1/code", archive, {"Content-Type": "application/gzip"}
            )["digest"]
        record = self._server.call("POST", "/v1/jobs", spec, {"Idempotency-Key": key or _new_key()})
        return self.job(record["ref"])

    def job(self, ref: int | str) -> Job:
        """By its id, or as ARRAY_INDEX."""
        return Job(self._server, str(ref))

    def jobs(self, **query: str | int | bool) -> Iterator[JobRecord]:
        """Those that wait or run, or as the query of `GET /v1/jobs` says: `all=True`, `user="ada"`."""
        while True:
            page = self._server.call("GET", f"/v1/jobs?{urllib.parse.urlencode(query)}")
            yield from page["jobs"]
            if page["next"] is None:
                return
            query["after"] = page["next"]

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Any other route of the API."""
        return self._server.call(method, path, body)


class Job:
    """Each method asks the server. Those that wait go on through its restarts."""

    def __init__(self, server: Server, ref: str) -> None:
        self._server = server
        self.ref = ref
        self._path = f"/v1/jobs/{urllib.parse.quote(ref, safe='')}"

    def __repr__(self) -> str:
        return f"Job({self.ref})"

    def __str__(self) -> str:
        return self.ref

    def show(self) -> JobRecord:
        return cast(JobRecord, self._server.call("GET", self._path))

    def why(self) -> JobRecord:
        """As `show`, with `reason`, `estimated_start` and `advice` if it waits."""
        return cast(JobRecord, self._server.call("GET", f"{self._path}/why"))

    def cancel(self) -> None:
        self._server.call("POST", f"{self._path}/cancel")

    def wait(self, timeout: float | None = None, *, check: bool = True) -> JobRecord:
        """Until it has ended. Raises TimeoutError, or with `check`, JobFailed unless it has completed."""
        self.wait_until(lambda record: False, timeout)
        record = self.show()
        if check and record["state"] != "completed":
            raise JobFailed(record)
        return record

    def wait_until(
        self, is_reached: Callable[[JobRecord], object], timeout: float | None = None
    ) -> JobRecord:
        """Or until it has ended."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        target = f"/v1/events?{urllib.parse.urlencode({'jobs': self.ref})}"
        record = self.show()
        while record["state"] in LIVE and not is_reached(record):
            if time.monotonic() >= deadline:
                raise TimeoutError(f"job {self.ref} is still {record['state']}")
            # The stream has a line every 15 s, so it is opened anew before the deadline could pass unseen.
            left = deadline - time.monotonic()
            try:
                with self._server.open("GET", target, timeout=max(min(left, PATIENCE), 0.1)) as events:
                    for line in events:
                        record = json.loads(line[5:]) if line.startswith(b"data:") else record
                        is_over = record["state"] not in LIVE or is_reached(record)
                        if is_over or deadline - time.monotonic() < min(left / 2, PATIENCE):
                            break
            except (OSError, http.client.HTTPException, json.JSONDecodeError, Unavailable):
                time.sleep(0.1)
        return record

    def output(self, *, rank: int = 0, follow: bool = True) -> Iterator[str]:
        """In pieces. With `follow`, as it comes and through further attempts, until the job has ended."""
        record = self.show()
        if record.get("array"):
            raise MusterError(f"job {self.ref} is an array", hint=f"name one element, as {self.ref}_INDEX")
        attempt = max(len(record["attempts"]), 1)
        while True:
            if follow:
                record = self._await_attempt(attempt)
            if attempt > len(record["attempts"]):
                return
            if rank < len(record["attempts"][attempt - 1]["tasks"]):
                yield from self._output_of(attempt, rank, follow)
            attempt += 1

    def _await_attempt(self, attempt: int) -> JobRecord:
        return self.wait_until(lambda record: len(record["attempts"]) >= attempt)

    def _output_of(self, attempt: int, rank: int, follow: bool) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        offset = 0
        while True:
            query = urllib.parse.urlencode(
                {"attempt": attempt, "rank": rank, "follow": follow, "offset": offset}
            )
            try:
                with self._server.open("GET", f"{self._path}/output?{query}", timeout=None) as response:
                    offset = int(response.getheader("Muster-Output-Offset", offset))
                    while piece := response.read1():
                        offset += len(piece)
                        yield decoder.decode(piece)
                return
            except (OSError, http.client.HTTPException):
                time.sleep(0.1)

    def connect(self, port: int | None = None, *, rank: int = 0) -> socket.socket:
        """To a port on its node's loopback, through the server. By default the one that it was given."""
        query = urllib.parse.urlencode({"rank": rank, **({} if port is None else {"port": port})})
        return self._server.upgrade(f"{self._path}/port?{query}", "muster-port/1")
