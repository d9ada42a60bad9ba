"""Runs the manual's blocks of shell as they are written, on a cluster that has what they speak of."""

import re
import subprocess
import sys

import pytest
from harness import PATIENCE, ROOT, eventually
from test_docs import PAGES, blocks_in

# By their first words: those that need more than this machine, or stay running; and where their like is run.
ELSEWHERE = {
    "scripts/quickstart": "they start these tests",
    "muster run --gpus 1 -- nvidia-smi": "test_docs.py",
    "muster server": "harness.py and kube.py",
    "muster run --gpus 1 --image": "test_containers.py, with a registry of its own",
    "#!/bin/sh": "nowhere: it needs Apptainer",
    "systemctl": "test_packages.py, without systemd",
    "pip install": "test_python.py",
    "sacctmgr dump": "nowhere: it needs Slurm",
    "muster backup": "test_standby.py",
}
CONFIG = """\
first_job_id: 12
queues: [{name: research}, {name: vision}]
nodes: [{names: 'n[3-64]', cpus: 64, memory: 512G, gpus: 'h100:8'}]
"""
SCENARIO = "nodes: [{names: 'n[1-4]', cpus: 64, memory: 512G, gpus: 'h100:8'}]\n"
PROGRAMS = {
    "python": "",
    "nvidia-smi": "",
    "job.sh": "",
    "solver": "",
    "vllm": f'touch health; exec {sys.executable} -m http.server --bind 127.0.0.1 "$MUSTER_PORT"',
}


class Reader:
    """Someone with the manual open. The methods that are named after a page set its scene."""

    def __init__(self, site, page):
        self.site, self.page = site, page
        self.folder = site.folder / "work"
        self.folder.mkdir()
        self.instead = {}  # What stands for the reader's own names.
        self.env = {**site.env, "PATH": f"{self.folder}:{site.env['PATH']}"}
        for name, text in PROGRAMS.items():
            self.write(name, f"#!/bin/sh\n{text}\n").chmod(0o755)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def first_yaml(self):
        return re.search(r"```yaml\n(.*?)```", self.page.read_text(), re.DOTALL)[1]

    def follow(self, block):
        for words, own in self.instead.items():
            block = block.replace(words, str(own))
        types_at_each_prompt = 'muster() { command muster "$@" <<< "exit 0"; }\n'
        command = ["bash", "-ec", types_at_each_prompt + block]
        return subprocess.run(command, cwd=self.folder, env=self.env, timeout=PATIENCE * 2).returncode

    def api(self):
        address = self.site.json("status")["address"]
        self.instead = {"/var/lib/muster/muster.sock": self.site.socket, "head:7420": address}
        self.env["MUSTER_TOKEN"] = self.site.token()
        (self.site.folder / ".curlrc").write_text("fail\n")

    def federation(self):
        self.site.submit(self.site.gate(), "--gpus=8")
        self.instead = {"--gpus 64": "--gpus 8", "east:412": "east:1"}

    def pipelines(self):
        self.write("tune.yaml", self.first_yaml())
        for node in self.site.agents:
            self.site.run("node", "drain", node)

    def planning(self):
        self.site.ended(self.site.submit("true"))
        self.write("other.yaml", "queues: [{name: research}]")
        self.write("east.yaml", SCENARIO)
        eventually(lambda: self.site.run("capacity", check=False).returncode == 0, "a second of history")

    def security(self):
        self.instead = {
            "5120:9f2c...": re.search(r"\d+:[0-9a-f]{64}", self.site.run("audit", "verify").stdout)[0]
        }

    def services(self):
        self.write("chat.yaml", self.first_yaml() + "drain: 0s\n")
        self.write("earlier.yaml", self.first_yaml() + "drain: 0s\ncomment: earlier\n")
        assert self.follow("muster service apply earlier.yaml --wait") == 0

    def sharing(self):
        self.instead = {"--gpus 64": "--gpus 16"}

    def simulator(self):
        self.site.ended(self.site.submit("sleep 1", "--gpus=1"))
        self.write("cluster.yaml", SCENARIO)
        self.write("other.yaml", SCENARIO)
        (self.folder / "examples").symlink_to(ROOT / "examples")

    def slurm(self):
        self.instead = {"/opt/muster/bin": self.folder / "bin"}

    def steps(self):
        job = self.site.submit(self.site.gate(), env=self.env)
        eventually(lambda: self.site.job(job)["state"] == "running")


BLOCKS = [
    pytest.param(page, block, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(blocks_in(page), 1)
    if not block.startswith(tuple(ELSEWHERE))
]


@pytest.mark.parametrize("page, block", BLOCKS)
def test_a_block_runs(request, site, page, block):
    if page.stem == "federation":
        request.getfixturevalue("federation")
    else:
        site.start_cluster(2, CONFIG)
    reader = Reader(site, page)
    getattr(reader, page.stem, lambda: None)()
    assert reader.follow(block) == 0


def test_no_block_is_excused_that_the_manual_no_longer_has():
    blocks = [block for page in PAGES for block in blocks_in(page)]
    assert [start for start in ELSEWHERE if not any(block.startswith(start) for block in blocks)] == []
