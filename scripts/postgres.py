#!/usr/bin/python3
"""A throwaway PostgreSQL, for tests and benchmarks.

As a program, it runs the command that it is given with the server's URL in MUSTER_TEST_POSTGRES.
"""

import os
import pwd
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

PATIENCE = 60


def programs() -> Path:
    """Debian keeps them off the PATH."""
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debians[-1] if debians else None)
    if initdb is None:
        sys.exit("PostgreSQL is not installed; `scripts/install-packages test` installs it")
    return Path(initdb).resolve().parent


class Postgres:
    """It listens on a socket in its own folder, and at any `address`. `prefix` runs it elsewhere."""

    def __init__(self, address: str = "", prefix: Sequence[str] = ()) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="muster-postgres-"))
        self.address = address
        self.prefix = list(prefix)
        self.as_user = []
        if os.geteuid() == 0:  # Which PostgreSQL refuses to be.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.as_user = [
                "setpriv",
                f"--reuid={nobody.pw_uid}",
                f"--regid={nobody.pw_gid}",
                "--clear-groups",
            ]
        self.local_url = f"postgresql:///postgres?host={self.folder}&user=muster"
        self.url = f"postgresql://muster@{address}/postgres" if address else self.local_url
        initdb = [
            str(programs() / "initdb"),
            "--no-sync",
            "--auth=trust",
            "--username=muster",
            "--locale=C",
            "data",
        ]
        subprocess.run([*self.as_user, *initdb], cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
        with (self.folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet trust\n")
        self.start()

    def start(self) -> None:
        server = [str(programs() / "postgres"), "-D", "data", "-k", str(self.folder), "-h", self.address]
        ready = [str(programs() / "pg_isready"), "--quiet", "--dbname", self.local_url]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*self.prefix, *self.as_user, *server], cwd=self.folder, stderr=log
            )
        deadline = time.monotonic() + PATIENCE
        while subprocess.run(ready).returncode != 0:
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("PostgreSQL did not start: " + (self.folder / "log").read_text()[-2000:])
            time.sleep(0.05)

    def kill(self) -> None:
        """As a crash would: all its processes at once. Returns when they are gone."""
        pid = self.process.pid
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED)
        children = subprocess.run(
            ["pgrep", "--parent", str(pid)], capture_output=True, text=True
        ).stdout.split()
        handles = [os.pidfd_open(int(child)) for child in children]
        for handle in handles:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(handle, signal.SIGKILL)
        self.process.kill()
        self.process.wait(PATIENCE)
        for handle in handles:
            select.select([handle], [], [], PATIENCE)
            os.close(handle)

    def sql(self, statement: str) -> str:
        psql = [str(programs() / "psql"), "--no-psqlrc", "--tuples-only", "--no-align", self.local_url]
        return subprocess.run(
            [*psql, "-c", statement], check=True, capture_output=True, text=True
        ).stdout.strip()

    def __enter__(self) -> "Postgres":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(PATIENCE)
        shutil.rmtree(self.folder, ignore_errors=True)


if __name__ == "__main__":
    with Postgres() as postgres:
        sys.exit(
            subprocess.run(sys.argv[1:], env={**os.environ, "MUSTER_TEST_POSTGRES": postgres.url}).returncode
        )
