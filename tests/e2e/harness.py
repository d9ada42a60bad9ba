"""Real servers and agents in a temporary folder, driven as a user would drive them."""

import http.client
import json
import os
import pwd
import shlex
import signal
import socket
import subprocess
import time
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 60


def eventually(condition, what="the condition"):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def programs(name):
    """The folder of a set of conda-forge's programs, or None if that can't be had."""
    subprocess.run([ROOT / "scripts/install-programs", name], check=True)
    home = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "muster" / name
    return home / "bin" if (home / "installed").exists() else None


def as_user(name):
    account = pwd.getpwnam(name)
    return ["setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups"]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("muster", timeout=PATIENCE)
        self.path = str(path)

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.path)


class Daemon:
    """A server or an agent, which can be killed and started again with the same arguments."""

    def __init__(self, site, name, command, env=None):
        self.command = [str(word) for word in command]
        self.env = {**site.env, **(env or {})}
        self.log = site.folder / f"{name}.log"
        self.start()
        site.daemons.append(self)

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def kill(self):
        self.process.kill()
        self.process.wait(PATIENCE)

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)


class Site:
    """A folder that every user can work in, and all that a test starts there."""

    def __init__(self, binary, folder):
        self.binary = binary
        self.folder = folder
        self.socket = folder / "server/muster.sock"
        self.config = folder / "config.yaml"
        self.daemons = []
        self.agents = {}
        self.server = None
        self.address = None
        sanitizers = f"log_path={folder}/sanitizer"
        self.env = {
            "PATH": f"{binary.parent}:/usr/bin:/bin:/usr/sbin:/sbin",
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "MUSTER_SERVER": f"unix:{self.socket}",
            "ASAN_OPTIONS": sanitizers,
            "UBSAN_OPTIONS": sanitizers,
        }

    def start_server(self, config="", listen="127.0.0.1:0", prefix=(), state=None):
        self.config.write_text(config)
        state = state or self.folder / "server"
        command = [*prefix, self.binary, "server", "--state", state, "--config", self.config]
        self.server = Daemon(self, "server", [*command, "--listen", listen])
        return self.server

    def await_server(self):
        eventually(lambda: self.run("status", check=False).returncode == 0, "the server")
        return self.json("node", "join-command")

    def start_agent(self, name, *flags, prefix=(), env=None, tcp=False):
        """Over the server's socket, or over TLS. Returns when it has joined."""
        where = ["--server", self.env["MUSTER_SERVER"]]
        if tcp or os.geteuid() != 0:
            join = self.json("node", "join-command")
            where = ["--server", join["server"], "--token", join["token"]]
        command = [*prefix, self.binary, "agent", "--name", name, "--state", self.folder / name]
        self.agents[name] = Daemon(self, name, [*command, *where, *flags], env)
        self.await_node(name, "idle", "busy")
        return self.agents[name]

    def start_cluster(self, nodes=2, config="", tcp=False):
        """Nodes n1, n2... with 8 declared GPUs each."""
        self.start_server(config)
        # A restart must come back on the same port.
        self.server.command[-1] = self.await_server()["server"]
        for number in range(1, nodes + 1):
            self.start_agent(f"n{number}", "--gpus=h100:8", "--cpus=64", "--memory=512G", tcp=tcp)
        return self

    def popen(self, *arguments, user=None, prefix=(), env=None, **options):
        command = [*prefix, *(as_user(user) if user else []), self.binary, *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [word if isinstance(word, bytes) else str(word) for word in command],
            env={**self.env, **(env or {})},
            **{"cwd": self.folder, "text": True, **pipes, **options},
        )

    def run(self, *arguments, check=True, input=None, **options):
        with self.popen(*arguments, **options) as process:
            try:
                out, err = process.communicate(input, timeout=PATIENCE)
            finally:
                process.kill()
        assert not check or process.returncode == 0, f"{arguments} gave {process.returncode}: {err}"
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def refusal(self, *arguments, **options):
        result = self.run(*arguments, check=False, **options)
        assert result.returncode != 0 and not result.stdout, result
        return result.stderr

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def submit(self, line, *flags, **options):
        return int(self.run("submit", *flags, "--", "bash", "-c", line, **options).stdout)

    def sbatch(self, line, *flags, **options):
        return int(self.run("sbatch", "--parsable", *flags, input=f"#!/bin/bash\n{line}\n", **options).stdout)

    def words(self, *arguments, **options):
        """The lines of its output, with one blank between words."""
        return [" ".join(line.split()) for line in self.run(*arguments, **options).stdout.splitlines()]

    def output_of(self, line, *flags, **options):
        return self.run("run", *flags, "--", "bash", "-c", line, **options).stdout

    def job(self, job):
        return self.api("GET", f"/v1/jobs/{job}")[1]

    def ended(self, job):
        return json.loads(self.run("wait", "--json", job, check=False).stdout)[0]

    def await_node(self, name, *states):
        def node():
            found = self.api("GET", f"/v1/nodes/{name}")[1]
            return found if found.get("state") in states else None

        return eventually(node, f"{name} to be {states}")

    def request(self, method, path, body=None, headers=None):
        connection = UnixConnection(self.socket)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, data, {"Connection": "close", **(headers or {})})
        return connection.getresponse()

    def api(self, method, path, body=None, headers=None):
        with self.request(method, path, body, headers) as response:
            return response.status, json.load(response)

    def over_tcp(self, token, method, path, body=None, headers=None):
        """The status, and the answer if that is JSON."""
        self.address = self.address or self.api("GET", "/v1/status")[1]["address"]
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        with closing(http.client.HTTPConnection(self.address, timeout=PATIENCE)) as connection:
            connection.request(method, path, body and json.dumps(body), {**bearer, **(headers or {})})
            with connection.getresponse() as response:
                is_json = response.getheader("Content-Type") == "application/json"
                return response.status, json.load(response) if is_json else None

    def token(self, *flags, **options):
        return self.json("token", "create", *flags, **options)["token"]

    def remote(self, token):
        """The variables with which a command uses that token."""
        return {"MUSTER_SERVER": self.api("GET", "/v1/status")[1]["address"], "MUSTER_TOKEN": token}

    def audit(self, *flags):
        return self.json("audit", *flags)

    def reconfigure(self, config):
        self.config.write_text(json.dumps(config))
        self.run("config", "reload")

    def gate(self, name="go"):
        """Shell that waits until open_gate(name), or until the test is over."""
        folder = shlex.quote(str(self.folder))
        return f"while [ -d {folder} ] && [ ! -e {folder}/{name} ]; do sleep 0.02; done"

    def open_gate(self, name="go"):
        (self.folder / name).touch()

    def await_lines(self, name, count=1):
        path = self.folder / name
        eventually(lambda: path.exists() and path.read_text().count("\n") >= count, name)
        return path.read_text().splitlines()

    def shut_down(self):
        """Returns the exit statuses of the daemons that were still running."""
        listing = self.run("jobs", "--json", check=False)
        if listing.returncode == 0 and (jobs := [job["id"] for job in json.loads(listing.stdout)]):
            self.run("cancel", "--grace=0s", *jobs, check=False)
        return [daemon.stop() for daemon in reversed(self.daemons) if daemon.process.poll() is None]


def stopped(daemon):
    """Freezes it, as a machine that hangs would."""
    daemon.process.send_signal(signal.SIGSTOP)
    stat = Path(f"/proc/{daemon.process.pid}/stat")
    eventually(lambda: stat.read_text().rpartition(")")[2].split()[0] == "T")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
