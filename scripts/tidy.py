#!/usr/bin/python3
"""Runs clang-tidy on each file of a finished build that has not passed before with the same inputs.

Passes are remembered by content, outside the checkout, so every clone shares them. Files are taken in the
order of their last change, the newest first: those of recent commits always, the rest while the budget lasts.
"""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "muster/clang-tidy"
TIDY = "clang-tidy-19"
RECENT_COMMITS = 5


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


@functools.cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def inputs_by_source(build: Path) -> dict[Path, list[Path]]:
    """Each source with every header that it included, as the compiler told Ninja."""

    @functools.cache
    def resolve(name: str) -> Path:
        return (build / name).resolve()

    records = output_of("ninja", "-C", build, "-t", "deps").strip().split("\n\n")
    inputs = [[resolve(line.strip()) for line in record.splitlines()[1:]] for record in records]
    return {files[0]: files for files in inputs if files}


def stamp_for(command: str, inputs: list[Path], version: str) -> Path:
    settings = [folder / ".clang-tidy" for folder in inputs[0].parents if folder.is_relative_to(ROOT)]
    key = hashlib.sha256((version + command.replace(str(ROOT), "")).encode())
    for path in inputs + [path for path in settings if path.exists()]:
        key.update(digest_of(path))
    return CACHE / key.hexdigest()


def ages() -> dict[Path, int]:
    """How many commits ago each source last changed; 0 if that is not committed yet."""
    changes = output_of("git", "ls-files", "--modified", "--others", "--exclude-standard")
    changes += output_of("git", "log", "--name-only", "--format=%x00")
    found: dict[Path, int] = {}
    for age, names in enumerate(changes.split("\0")):
        for name in names.split():
            # A header counts through the source of the same name.
            if name.endswith((".cpp", ".h")):
                found.setdefault((ROOT / name).with_suffix(".cpp"), age)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--minutes", type=float, default=25, help="the budget; default: %(default)s")
    options = parser.parse_args()
    build = options.build.resolve()
    deadline = time.monotonic() + options.minutes * 60

    inputs = inputs_by_source(build)
    version = output_of(TIDY, "--version").splitlines()[0]
    stamps = {
        Path(entry["file"]): stamp_for(entry["command"], inputs[Path(entry["file"]).resolve()], version)
        for entry in json.loads((build / "compile_commands.json").read_text())
    }
    age = ages()
    due = sorted((path for path, stamp in stamps.items() if not stamp.exists()), key=lambda p: age.get(p, 0))
    CACHE.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> str:
        if age.get(source, 0) > RECENT_COMMITS and time.monotonic() > deadline:
            return "put off"
        result = subprocess.run([TIDY, "--quiet", "-p", build, source], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, end="", flush=True)
            return "with findings"
        stamps[source].touch()
        return "clean"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, due))
    counts = [f"{results.count(result)} {result}" for result in ("clean", "with findings", "put off")]
    print(f"clang-tidy: {len(stamps) - len(due)} files unchanged, {', '.join(counts)}")
    return 1 if "with findings" in results else 0


if __name__ == "__main__":
    sys.exit(main())
