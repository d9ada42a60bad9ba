"""Real PyTorch, from conda-forge."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT


@pytest.fixture(scope="module")
def pytorch():
    prefix = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "muster/pytorch"
    if not (prefix / "bin/torchrun").exists():
        if not shutil.which("micromamba"):
            pytest.skip("needs micromamba, to install PyTorch")
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "pytorch-cpu", "numpy"],
            check=True,
        )
    return prefix / "bin"


@pytest.mark.slow
def test_two_nodes_train_under_plain_torchrun(cluster, pytorch):
    env = {"PATH": f"{pytorch}:{cluster.env['PATH']}"}
    output = cluster.run("run", "-f", "job.yaml", cwd=ROOT / "examples/pytorch", env=env).stdout
    assert "4 workers on 2 nodes hold the same weights" in output
