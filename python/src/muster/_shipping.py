"""Packs a folder for a job to run in, as the commands do."""

from __future__ import annotations

import gzip
import io
import os
import subprocess
import tarfile
from pathlib import Path

from muster.errors import MusterError

LARGEST = 8 << 20
EARLIEST_FOR_ZIP = 315619200


def _names_in(folder: Path) -> list[str]:
    """What git would take, or outside a repository, all."""
    try:
        git = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        listed = subprocess.run(git, cwd=folder, capture_output=True, check=False).stdout
    except FileNotFoundError:
        listed = b""
    return sorted(os.fsdecode(listed).split("\0")[:-1] or os.listdir(folder))


def pack(folder: Path) -> bytes:
    """The same files give the same bytes, so the server keeps them once."""
    if not folder.is_dir():
        raise MusterError(f"code: '{folder}' is not a folder")
    packed = io.BytesIO()

    def plain(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if packed.tell() > LARGEST:
            hint = "have git ignore its data, and bring that as inputs"
            raise MusterError(f"'{folder}' packs to more than {LARGEST >> 20}M", "too_large", hint)
        entry.mtime, entry.uid, entry.gid, entry.uname, entry.gname = EARLIEST_FOR_ZIP, 0, 0, "", ""
        return None if {".git", "__pycache__"} & set(entry.name.split("/")) else entry

    with (
        gzip.GzipFile(fileobj=packed, mode="wb", mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w") as tar,
    ):
        for name in _names_in(folder):
            if os.path.lexists(folder / name):
                tar.add(folder / name, name, filter=plain)
    return packed.getvalue()
