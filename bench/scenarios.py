"""Runs `muster sim` on a scenario that a benchmark has made."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

RELEASE_BINARY = Path(__file__).resolve().parents[1] / "build/release/muster"

Json = dict[str, Any]


def simulate(muster: Path, scenario: Json) -> Json:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(scenario, file)
        file.flush()
        output = subprocess.run([muster, "sim", file.name, "--json"], check=True, stdout=subprocess.PIPE)
    result: Json = json.loads(output.stdout)
    return result
