"""What scripts/package makes, unpacked and used. Nothing is installed on this machine."""

import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml
from conftest import BUILD
from harness import ROOT, Daemon, eventually


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def only(folder, pattern):
    (found,) = folder.glob(pattern)
    return found


@pytest.fixture(scope="module")
def packages():
    with tempfile.TemporaryDirectory(prefix="muster-packages-") as name:
        folder = Path(name)
        output(ROOT / "scripts/package", folder, BUILD / "muster")
        for deb in folder.glob("*.deb"):
            output("dpkg-deb", "--extract", deb, folder / "root")
        yield folder


def command_of(unit, root, variables):
    """Its ExecStart, for a system under `root`."""
    line = (root / "usr/lib/systemd/system" / unit).read_text().partition("ExecStart=")[2].splitlines()[0]
    for name, value in variables.items():
        line = line.replace(f"${name}", value)
    return [f"{root}{word}" if word.startswith("/") else word for word in shlex.split(line)]


def test_the_units_and_the_cloud_init_example_make_a_cluster_that_outlives_an_upgrade(packages, site):
    root = packages / "root"
    site.socket = root / "var/lib/muster/muster.sock"
    site.env["MUSTER_SERVER"] = f"unix:{site.socket}"
    Daemon(site, "server", [*command_of("muster-server.service", root, {}), "--listen=127.0.0.1:0"])
    join = site.await_server()

    (file,) = yaml.safe_load((ROOT / "examples/cloud-init.yaml").read_text())["write_files"]
    assert f"EnvironmentFile=-{file['path']}" in only(root, "usr/lib/systemd/*/*agent*").read_text()
    filled = file["content"].replace(" SERVER", f" {join['server']}").replace("=TOKEN", f"={join['token']}")
    variables = dict(line.split("=", 1) for line in filled.splitlines())
    command = [
        *command_of("muster-agent.service", root, variables),
        "--name=n1",
        "--state",
        site.folder / "n1",
    ]
    agent = Daemon(site, "n1", command, variables)
    site.await_node("n1", "idle")

    script = f"#!/bin/sh\necho >> ran; {site.gate()}; exit 3\n"
    job = output(root / "usr/bin/sbatch", "--parsable", input=script, env=site.env, cwd=site.folder).strip()
    site.await_lines("ran")
    output("dpkg-deb", "--extract", only(packages, "muster_*.deb"), root)
    assert agent.stop() == 0
    agent.start()
    eventually(lambda: agent.log.read_text().count("joined") == 2)
    site.open_gate()
    assert site.ended(job)["exit_code"] == 3 and site.await_lines("ran") == [""]


def test_the_three_kinds_hold_the_same_and_slurms_names_are_apart(packages):
    def files(*command):
        return {Path(line.split()[-1]).name for line in output(*command).splitlines() if line[0] == "-"}

    rpm = ("rpm", "--dbpath", packages / "db", "--query", "--list", "--verbose", "--package")
    in_deb = files("dpkg-deb", "--contents", only(packages, "muster_*.deb"))
    assert in_deb == files(*rpm, only(packages, "muster-[0-9]*.rpm"))
    assert in_deb == files("tar", "-tvf", only(packages, "*.tar.gz"))
    assert {"muster", "LICENSE", "NOTICES", "_muster", "muster.fish", "muster-node-drain.1.gz"} <= in_deb
    assert "sbatch" not in output("dpkg-deb", "--contents", only(packages, "muster_*.deb")).split("/usr/bin/")
    assert "/usr/bin/sbatch -> muster" in output(*rpm, only(packages, "muster-slurm-*.rpm"))


def test_the_manual_pages_are_sound_and_show_flags_as_they_are_typed(packages):
    pages = sorted((packages / "root/usr/share/man/man1").iterdir())
    shown = subprocess.run(
        ["groff", "-man", "-ww", "-Kutf8", "-Tutf8", "-P-cbou", "-rLL=200n"],
        input=output("zcat", *pages),
        capture_output=True,
        text=True,
    )
    assert (shown.returncode, shown.stderr) == (0, "")
    assert "muster doctor --server head:7420 --token join-..." in shown.stdout
