#!/usr/bin/python3
"""make_state.py BINARY FOLDER, as root: a state folder, and what that muster says of it."""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from harness import Site, eventually

CONFIG = """\
keep_ended: 3650d
keep_audit: 3650d
usage_half_life: 3650d
queues: [{name: research, guarantee: {gpus: 4}}, {name: production}]
"""
# Seconds of real use would round to nothing. Only a new cluster takes this, and the state's file lacks it.
PAST = "past_usage: [{{queue: research, as_of: {0}, micro_gpus: 3000000, micro_cpus: 1000000}}]\n"
QUESTIONS = (
    ("jobs", "--all"),
    ("token", "list"),
    ("secret", "list"),
    ("usage", "--queue=production", "--since=2020-01-01"),
)


def fill(site):
    def submit(name, line, **fields):
        status, job = site.api(
            "POST", "/v1/jobs", {"name": name, "command": line, "directory": "/", **fields}
        )
        assert status == 201, job
        return job["id"]

    site.run("secret", "set", "word", input="swordfish")
    for job in (
        submit("completed", "echo done; sleep 1", gpus=2, queue="research"),
        submit("failed", "exit 3", gpus=0.5, queue="production", retries=1, retry_delay="1s"),
        submit("timeout", "sleep 60", time="1s"),
        submit("array", "true", array="1-2"),
    ):
        site.ended(job)
    site.run("cancel", submit("cancelled", "true", hold=True))
    running = submit("running", "sleep 3600", gpus=16)
    eventually(lambda: site.job(running)["state"] == "running")
    submit("in-line", "true", gpus=16, priority=3)
    submit("dependent", "true", after=[running])
    submit(
        "held-1",
        ["sh", "-c", 'echo "$GREETING ${#WORD}"'],
        hold=True,
        secrets={"WORD": "word"},
        env={"GREETING": "hi"},
    )
    submit("held-array", "true", array="0-9%2", hold=True)
    return site.token("--note=kept")


def main(binary, target):
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(binary).resolve(), Path(folder)).start_cluster(
            2, CONFIG + PAST.format(int(time.time())), tcp=True
        )
        try:
            token = fill(site)
            said = {
                "token": token,
                "answers": [[question, site.json(*question)] for question in QUESTIONS],
                "audit": site.run("audit", "export").stdout,
            }
            site.server.stop()
            Path(target).mkdir(parents=True)
            for name in ("muster.db", "secrets.key"):
                shutil.copy(site.folder / "server" / name, target)
            Path(target, "config.yaml").write_text(CONFIG)
            Path(target, "said.json").write_text(json.dumps(said, indent=1) + "\n")
            site.server.start()
            site.await_server()
            site.await_node("n1", "busy")
            site.await_node("n2", "busy")
            site.run("cancel", "--grace=0s", "--name=in-line")
            site.run("cancel", "--grace=0s", "--name=running")
            site.await_node("n1", "idle")
        finally:
            site.shut_down()


if __name__ == "__main__":
    main(*sys.argv[1:])
