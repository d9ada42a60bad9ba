"""What earlier releases have stored and said. Neither is ever changed: make_state.py and wire.py add more."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import wire
from harness import as_user

STATES = sorted((Path(__file__).parent / "states").iterdir())
CONVERSATIONS = sorted((Path(__file__).parent / "conversations").iterdir())
assert STATES and CONVERSATIONS
# These follow from the present, or from who is connected.
PASSING = {"reason", "expected_time", "until"}
# And these from the machine, the time or chance.
OF_ONE_RUN = {"agent_id", "boot_id", "version", "generation", "numa", "pinnable", "cluster", "epoch", "pin"}
OF_ONE_RUN |= {"MUSTER_JOB_TOKEN", "stamp", "at", "sent", "started", "peak_memory", "cpu_ms"}


def check_still_holds(then, now, path=(), passing=frozenset(PASSING)):
    """A later release may say more, but nothing else."""
    if isinstance(then, dict):
        for key in then.keys() - passing:
            check_still_holds(then[key], now[key], (*path, key), passing)
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for index, (old, new) in enumerate(zip(then, now)):
            check_still_holds(old, new, (*path, index), passing)
    else:
        assert now == then, path


@pytest.mark.root
@pytest.mark.parametrize("state", STATES, ids=lambda state: state.name)
def test_a_released_state_folder_opens_whole(site, state):
    said = json.loads((state / "said.json").read_text())
    shutil.copytree(state, site.folder / "server")
    (site.folder / "server/secrets.key").chmod(0o600)  # git keeps no such mode.
    site.start_cluster(0, (state / "config.yaml").read_text())

    for question, answer in said["answers"]:
        check_still_holds(answer, site.json(*question), tuple(question))
    jobs = site.json("jobs", "--all")
    states = {"pending", "running", "completed", "failed", "timeout", "cancelled"}
    assert {job["state"] for job in jobs} == states
    assert [node["name"] for node in site.json("nodes")] == ["n1", "n2"]
    assert site.run("logs", 1).stdout == "done\n"
    assert {queue["name"]: queue["past"]["gpus"] for queue in site.json("queues")}["research"] > 1
    assert site.json("status", env=site.remote(said["token"]))["user"] == "root"
    assert site.run("audit", "export").stdout.startswith(said["audit"])
    site.run("audit", "verify")

    (held,) = [job["id"] for job in jobs if job["name"] == "held-1"]
    site.start_agent("n3")
    site.run("release", held)
    assert site.ended(held)["state"] == "completed"
    assert site.run("logs", held).stdout == "hi 9\n"
    assert site.submit("true", "--hold") > max(job["id"] for job in jobs)


@pytest.mark.root
@pytest.mark.parametrize("conversation", CONVERSATIONS, ids=lambda file: file.stem)
def test_the_server_runs_jobs_on_a_released_agent(site, conversation):
    site.start_cluster(0, wire.CONFIG)
    launches = 0
    with wire.to_server(site) as server:
        for speaker, name, fields in json.loads(conversation.read_text()):
            if speaker == "agent":
                server.send(name, fields)
                continue
            wire.prompt(site, name, launches)
            check_still_holds(fields, server.receive(name), (name,), OF_ONE_RUN)
            launches += name == "launch"
    assert [site.ended(job)["state"] for job in (1, 2)] == ["failed", "cancelled"]
    site.await_node("n1", "down")
    assert site.run("logs", 1).stdout == "hi\n"


@pytest.mark.root
@pytest.mark.parametrize("conversation", CONVERSATIONS, ids=lambda file: file.stem)
def test_a_released_agent_may_forget_a_rush_of_ends_by_its_next_heartbeat(site, conversation):
    first_said = {name: fields for _, name, fields in reversed(json.loads(conversation.read_text()))}
    site.start_cluster(0)
    with wire.to_server(site) as server:
        server.send("hello", first_said["hello"])
        site.await_node("n1", "idle")
        array = site.submit("true", "--array=1-60")
        tasks = [server.receive("launch")["task"] for _ in range(60)]
        server.send("ended", *({**first_said["ended"], "task": task} for task in tasks))
        site.ended(array)
        server.send("heartbeat", {})
        assert [server.receive("forget")["task"] for _ in tasks] == tasks


@pytest.mark.root
@pytest.mark.parametrize("conversation", CONVERSATIONS, ids=lambda file: file.stem)
def test_the_agent_runs_jobs_for_a_released_server(site, conversation):
    with wire.to_agent(site) as agent:
        for speaker, name, fields in json.loads(conversation.read_text()):
            if speaker == "server":
                agent.send(name, fields)
                continue
            # A halt may come before the program has begun.
            how_far_it_got = {"signal", "message"} if fields.get("task", {}).get("job") == 2 else set()
            check_still_holds(fields, agent.receive(name), (name,), OF_ONE_RUN | how_far_it_got)


def test_a_stopped_servers_file_is_whole_and_is_saved_before_it_is_migrated(site):
    job = site.start_cluster(1).submit("true", "--hold")
    site.server.stop()
    folder = site.folder / "server"
    for log in folder.glob("muster.db-*"):
        log.unlink()
    with closing(sqlite3.connect(folder / "muster.db")) as store:
        latest = store.execute("PRAGMA user_version").fetchone()[0]
    site.server.start()
    site.await_server()
    assert site.job(job)["state"] == "pending" and not list(folder.glob("muster-format-*"))

    site.server.stop()
    with closing(sqlite3.connect(folder / "muster.db")) as store:
        assert latest == 7, "undo the later steps too"
        store.executescript(
            "DROP TABLE rentals; DROP TABLE grid; DROP TABLE dispatches;"
            "ALTER TABLE ledger DROP COLUMN pool; PRAGMA user_version = 5"
        )
    site.server.start()
    site.await_server()
    assert site.job(job)["state"] == "pending" and "muster-format-5.db" in site.server.log.read_text()
    with closing(sqlite3.connect(folder / "muster-format-5.db")) as saved:
        assert saved.execute("PRAGMA user_version").fetchall() == [(5,)]
        assert saved.execute("SELECT id FROM jobs").fetchall() == [(job,)]


@pytest.mark.root
def test_what_root_restores_is_the_servers_users_to_open(site):
    folder = site.folder / "server"
    folder.mkdir()
    shutil.chown(folder, "nobody")
    site.run("restore", "--state", folder, shutil.copy(STATES[0] / "muster.db", site.folder))
    shutil.chown(shutil.copy(STATES[0] / "secrets.key", folder), "nobody")
    (folder / "secrets.key").chmod(0o600)
    site.start_server((STATES[0] / "config.yaml").read_text(), prefix=as_user("nobody"))
    site.await_server()
    assert site.job(1)["name"] == "completed"
