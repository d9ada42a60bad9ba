"""A thousand jobs, while servers, agents and PostgreSQL are killed and links are cut, in namespaces."""

import json
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import Daemon, eventually, stopped
from lan import Lan
from postgres import Postgres

JOBS = 1000
SERVERS = ["s1", "s2"]
NODES = ["n1", "n2", "n3"]

# Each task locks its GPUs while any of its processes lives, and leaves one behind for muster to kill.
TASK = """
for gpu in ${CUDA_VISIBLE_DEVICES//,/ }; do
  exec {lock}> gpus/$MUSTER_NODE.$gpu
  flock --nonblock $lock || echo $MUSTER_NODE $gpu $MUSTER_JOB_ID >> twice
done
echo $MUSTER_JOB_NAME $MUSTER_ATTEMPT $MUSTER_NODE_RANK >> started
sleep 600 &
sleep $PAUSE
echo $MUSTER_JOB_NAME $MUSTER_ATTEMPT $MUSTER_NODE_RANK >> finished
"""


class Mayhem:
    def __init__(self, site, lan, postgres, seed):
        self.site, self.lan, self.postgres = site, lan, postgres
        self.random = random.Random(seed)
        self.acknowledged = {}
        addresses = [f"{lan.address[name]}:7420" for name in SERVERS]
        site.config.write_text(
            json.dumps({"database": postgres.url, "servers": addresses, "node_grace": "3s"})
        )
        self.servers = {}
        for name, state in zip(SERVERS, ["server", "standby"]):
            command = [site.binary, "server", "--state", site.folder / state, "--config", site.config]
            self.servers[name] = Daemon(
                site, name, [*lan.inside[name], *command, "--listen", lan.address[name]]
            )
            join = site.await_server()
        for name in NODES:
            site.start_agent(
                name, "--gpus=h100:8", "--cpus=64", "--memory=512G", prefix=lan.inside[name], tcp=True
            )
        site.env |= {"MUSTER_TOKEN": site.run("token", "create").stdout, "MUSTER_SERVER": join["server"]}

    def ask(self, *arguments):
        return self.site.run(*arguments, prefix=self.lan.inside["user"], check=False)

    def submit(self, number):
        dice = random.Random(number)
        flags = [
            f"--name={number}",
            f"--gpus={dice.choice([1, 1, 1, 2, 2, 4, 8, 16])}",
            f"--env=PAUSE=0.{dice.randrange(3)}",
        ]
        result = self.ask("submit", *flags, "--grace=1s", "--", "bash", "-c", TASK)
        if result.returncode == 0:
            self.acknowledged[str(number)] = int(result.stdout)

    def leader(self):
        address = eventually(
            lambda: self.postgres.sql(
                "SELECT encode(address, 'escape') FROM muster.leader WHERE good_until > now()"
            )
        )
        return next(name for name in SERVERS if address.startswith(f"{self.lan.address[name]}:"))

    def await_state(self, node, *states):
        eventually(
            lambda: json.loads(self.ask("nodes", node, "--json").stdout or "{}").get("state") in states
        )

    def kill_leader(self):
        name = self.leader()
        self.servers[name].kill()
        eventually(lambda: self.leader() != name)
        self.servers[name].start()

    def restart_leader(self):
        server = self.servers[self.leader()]
        server.kill()
        server.start()

    def freeze_leader(self):
        name = self.leader()
        stopped(self.servers[name])
        eventually(lambda: self.leader() != name)
        self.servers[name].process.send_signal(signal.SIGCONT)

    def cut_leader(self):
        name = self.leader()
        self.lan.cut(name)
        eventually(lambda: self.leader() != name)
        self.lan.mend(name)

    def kill_postgres(self):
        self.postgres.kill()
        self.postgres.start()

    def restart_agent(self):
        agent = self.site.agents[self.random.choice(NODES)]
        agent.kill()
        agent.start()

    def lose_node(self):
        """Its agent is dead and its link cut until its jobs have been given up."""
        name = self.random.choice(NODES)
        for each in NODES:
            self.await_state(each, "idle", "busy")
        self.site.agents[name].kill()
        self.await_state(name, "down")
        self.lan.cut(name)
        self.site.agents[name].start()
        eventually(lambda: json.loads(self.ask("nodes", name, "--json").stdout or "{}").get("is_lost"))
        self.lan.mend(name)

    def cut_briefly(self):
        host = self.random.choice([*NODES, "db", "user"])
        self.lan.cut(host)
        time.sleep(self.random.uniform(0.2, 2))  # The length of the fault, not a wait for anything.
        self.lan.mend(host)


def processes_in(folder):
    """Those that work there, as all that a task starts do."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process.name] if (process / "cwd").readlink() == folder else []
        except OSError:
            pass
    return found


@pytest.mark.namespaces
def test_no_job_is_lost_no_gpu_is_given_out_twice_and_no_process_is_left(site):
    seed = int(os.environ.get("MUSTER_TEST_SEED", 1))
    (site.folder / "gpus").mkdir()
    hosts = {name: number for number, name in enumerate([*SERVERS, *NODES, "db", "user"], 1)}
    with Lan(hosts) as lan, Postgres(lan.address["db"], lan.inside["db"]) as postgres:
        mayhem = Mayhem(site, lan, postgres, seed)
        faults = [mayhem.kill_leader, mayhem.freeze_leader, mayhem.cut_leader, *[mayhem.lose_node] * 2]
        faults += [mayhem.restart_leader, mayhem.kill_postgres, mayhem.restart_agent, mayhem.cut_briefly] * 3
        mayhem.random.shuffle(faults)

        with ThreadPoolExecutor(4) as users:
            submissions = [users.submit(mayhem.submit, number) for number in range(JOBS)]
            try:
                for done, fault in enumerate(faults, 1):
                    site.await_lines("finished", JOBS * done // (len(faults) + 2))
                    print(fault.__name__)
                    fault()
                for submission in submissions:
                    submission.result()
            finally:
                users.shutdown(cancel_futures=True)
        while (left := mayhem.ask("jobs", "--json").stdout) != "[]\n":
            eventually(lambda: mayhem.ask("jobs", "--json").stdout != left, "the jobs to go on")
        jobs = json.loads(mayhem.ask("jobs", "--all", "--json").stdout)
        for name in NODES:
            mayhem.await_state(name, "idle")
        site.env["MUSTER_SERVER"] = f"unix:{site.socket}"
        assert not any(site.shut_down())

    names = {job["name"]: job["id"] for job in jobs}
    assert len(names) == len(jobs), "a submission made two jobs"
    assert len(mayhem.acknowledged) >= JOBS * 0.99 and mayhem.acknowledged.items() <= names.items()
    assert {job["state"] for job in jobs} == {"completed"}

    started, finished = site.await_lines("started"), set(site.await_lines("finished"))
    assert len(set(started)) == len(started), "a task ran twice"
    for job in jobs:
        assert {f"{job['name']} {len(job['attempts'])} {rank}" for rank in range(job["nodes"])} <= finished
    assert not (site.folder / "twice").exists(), (site.folder / "twice").read_text()
    assert processes_in(site.folder) == []
