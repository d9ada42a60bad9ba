from __future__ import annotations

from muster.schema import JobRecord


class MusterError(Exception):
    """A refusal. `code` is the API's, such as `never_fits` or `forbidden`."""

    def __init__(self, message: str, code: str = "invalid", hint: str = "") -> None:
        super().__init__(message, code, hint)
        self.message, self.code, self.hint = message, code, hint

    def __str__(self) -> str:
        return f"{self.message}; {self.hint}" if self.hint else self.message


class Unavailable(MusterError):
    """The server or a node can't be reached for now."""


class JobFailed(Exception):
    """A job has ended without completing."""

    def __init__(self, record: JobRecord) -> None:
        super().__init__(record)
        self.record = record

    def __str__(self) -> str:
        blames = [attempt["blame"] for attempt in self.record["attempts"][-1:] if attempt["blame"]]
        last_lines = "".join(f"\n{blame['last_lines'] or ''}" for blame in blames).rstrip()
        return (
            f"job {self.record['ref']} ended as {self.record['state']}: {self.record['message']}{last_lines}"
        )
