#!/usr/bin/python3
"""Either side of the agents' protocol. As root, `wire.py BINARY FILE` records what that muster's two say."""

import json
import socket
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness import PATIENCE, Daemon, Site

UPGRADE = "Connection: Upgrade\r\nUpgrade: muster-agent/1\r\n\r\n"
CONFIG = "ports: 29500-29500"
JOBS = (
    {"name": "ends", "command": ["sh", "-c", "echo $WORD; exit 3"], "env": {"WORD": "hi"}, "gpus": 2},
    {"name": "is-stopped", "command": ["sleep", "3600"], "time": "2h"},
)
# After the greetings, who says what.
SCRIPT = (("server", "launch"), ("agent", "ended"), ("server", "forget"))
SCRIPT += (("server", "launch"), ("server", "halt"), ("agent", "ended"), ("server", "forget"))


class Wire:
    def __init__(self, connection):
        connection.settimeout(PATIENCE)
        self.file = connection.makefile("rwb")

    def read_head(self):
        return b"".join(iter(self.file.readline, b"\r\n")).decode()

    def write(self, data):
        self.file.write(data)
        self.file.flush()

    def send(self, name, *messages):
        bodies = [json.dumps({name: fields}).encode() for fields in messages]
        self.write(b"".join(len(body).to_bytes(4, "big") + body for body in bodies))

    def receive(self, name):
        """Skips all others, as a real peer does those that it does not know."""
        while name not in (message := json.loads(self.file.read(int.from_bytes(self.file.read(4), "big")))):
            pass
        return message[name]


@contextmanager
def to_server(site):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(site.socket))
        wire = Wire(connection)
        wire.write(f"GET /v1/agent HTTP/1.1\r\nHost: muster\r\n{UPGRADE}".encode())
        assert wire.read_head().startswith("HTTP/1.1 101")
        with wire.file:  # Or that would keep the connection open.
            yield wire


@contextmanager
def to_agent(site):
    path = site.folder / "pretend.sock"
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        listener.settimeout(PATIENCE)
        flags = ["--name=n1", f"--state={site.folder}/n1", "--gpus=h100:8", "--cpus=64", "--memory=512G"]
        agent = Daemon(site, "n1", [site.binary, "agent", f"--server=unix:{path}", *flags])
        with listener.accept()[0] as connection:
            wire = Wire(connection)
            assert "muster-agent/1" in wire.read_head()
            wire.write(f"HTTP/1.1 101 Switching Protocols\r\n{UPGRADE}".encode())
            yield wire
            agent.stop()


def prompt(site, name, launches):
    """Does what makes the server say that, after so many launches."""
    if name == "launch":
        assert site.api("POST", "/v1/jobs", {**JOBS[launches], "directory": "/"})[0] == 201
    elif name == "halt":
        site.run("cancel", launches)


def record(site):
    said = []
    site.start_cluster(0, CONFIG)
    with to_agent(site) as agent, to_server(site) as server:
        for speaker, name in (("agent", "hello"), ("server", "welcome"), ("server", "care"), *SCRIPT):
            prompt(site, name, sum(earlier == "launch" for _, earlier, _ in said))
            source, target = (agent, server) if speaker == "agent" else (server, agent)
            fields = source.receive(name)
            for own in ("interfaces", "warnings") if name == "hello" else ():
                fields["report"].pop(own, None)
            target.send(name, fields)
            said.append((speaker, name, fields))
    return said


def main(binary, target):
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(binary).resolve(), Path(folder))
        try:
            Path(target).write_text("[\n" + ",\n".join(map(json.dumps, record(site))) + "\n]\n")
        finally:
            site.shut_down()


if __name__ == "__main__":
    main(*sys.argv[1:])
