"""Two servers on PostgreSQL, and moving a cluster there."""

import json
import signal
import sqlite3
from contextlib import closing

import pytest
from harness import Daemon, UnixConnection, eventually, free_port, stopped
from postgres import Postgres


@pytest.fixture
def postgres():
    with Postgres() as server:
        yield server


def free_address():
    return f"127.0.0.1:{free_port()}"


@pytest.fixture
def pair(postgres, site):
    """The agent is told only of the first. Commands know both."""
    first, second = free_address(), free_address()
    site.start_server(json.dumps({"database": postgres.url, "servers": [first, second]}), listen=first)
    join = site.await_server()
    assert join["server"] == f"{first},{second}"
    command = [
        site.binary,
        "server",
        "--state",
        site.folder / "standby",
        "--config",
        site.config,
        "--listen",
        second,
    ]
    site.standby = Daemon(site, "standby", command)
    site.start_agent("n1", "--gpus=h100:8", f"--server={first}", f"--token={join['token']}")
    eventually(lambda: "standing by" in site.standby.log.read_text())
    site.env |= {"MUSTER_TOKEN": site.run("token", "create").stdout, "MUSTER_SERVER": join["server"]}
    site.addresses = first, second
    return site


@pytest.mark.parametrize("how", ["kill", "stop", "freeze"])
def test_the_standby_takes_over_and_a_running_job_does_not_notice(pair, how):
    job = pair.submit(f"echo $$ >> ran; echo before; {pair.gate()}; echo after; exit 5", "--gpus=8")
    waiting = pair.submit("true", "--gpus=8")
    pair.await_lines("ran")
    assert f"the server at {pair.addresses[0]} leads" in pair.refusal(
        "jobs", f"--server=unix:{pair.folder}/standby/muster.sock"
    )

    for path, status in (("/healthz", 200), ("/readyz", 503)):
        with closing(UnixConnection(pair.folder / "standby/muster.sock")) as probe:
            probe.request("GET", path)
            assert probe.getresponse().status == status

    {"kill": pair.server.kill, "stop": pair.server.stop, "freeze": lambda: stopped(pair.server)}[how]()
    assert pair.json("status")["address"] == pair.addresses[1]
    eventually(lambda: pair.json("nodes", "n1")["state"] == "busy")
    pair.open_gate()
    ended = pair.ended(job)
    assert (ended["exit_code"], len(ended["attempts"])) == (5, 1)
    assert pair.run("logs", job).stdout == "before\nafter\n"
    assert pair.ended(waiting)["state"] == "completed"

    pair.server.process.send_signal(signal.SIGCONT) if how == "freeze" else pair.server.start()
    eventually(lambda: f"standing by: the server at {pair.addresses[1]} leads" in pair.server.log.read_text())


def test_a_deposed_leader_acknowledges_nothing(pair, postgres):
    connection = pair.request("GET", "/v1/status")
    connection.read()
    postgres.sql(
        "UPDATE muster.leader SET epoch = epoch + 1, holder = 'x', good_until = now() + interval '1h'"
    )
    try:
        assert pair.api("POST", "/v1/jobs", {"command": ["true"]})[0] in (409, 503)
    except OSError:
        pass  # It has hung up instead.
    eventually(lambda: "standing down" in pair.server.log.read_text())
    assert postgres.sql("SELECT count(*) FROM muster.jobs") == "0"
    postgres.sql("UPDATE muster.leader SET good_until = now()")
    assert pair.output_of("echo again") == "again\n"


def test_jobs_outlive_postgresql(pair, postgres):
    job = pair.submit(f"echo > up; {pair.gate()}; echo > over")
    pair.await_lines("up")
    postgres.kill()
    eventually(lambda: "standing down" in pair.server.log.read_text())
    pair.open_gate()
    pair.await_lines("over")
    postgres.start()
    ended = pair.ended(job)
    assert (ended["state"], len(ended["attempts"])) == ("completed", 1)


def test_a_cluster_moves_to_postgresql_and_back_with_its_jobs_running(postgres, site):
    site.start_cluster(1, tcp=True)
    state = ["--state", site.folder / "server"]
    site.ended(site.submit("echo old; exit 2"))
    job = site.submit(f"echo > up; {site.gate()}")
    site.await_lines("up")
    site.server.stop()

    site.config.write_text(json.dumps({"database": postgres.url}))
    assert "muster restore" in site.refusal("server", *state, "--config", site.config)
    assert (
        "restored 2 jobs (1 not ended)"
        in site.run("restore", "--config", site.config, site.folder / "server/muster.db").stdout
    )
    site.server.start()
    site.await_server()
    assert (
        "PostgreSQL" in site.run("status").stdout
        and site.job(1)["attempts"][0]["blame"]["last_lines"] == "old\n"
    )
    assert site.output_of("echo $MUSTER_JOB_ID") == "3\n"

    assert "--config" in site.refusal("backup", "copy.db", *state)
    site.run("backup", "copy.db", "--config", site.config)
    assert (site.folder / "copy.db").stat().st_mode & 0o777 == 0o600
    site.server.stop()
    site.config.write_text("")
    assert "has used PostgreSQL" in site.refusal("server", *state), "what was left would lead too"
    site.run("restore", "--replace", "copy.db", *state)
    site.server.start()
    site.await_server()
    site.open_gate()
    assert len(site.ended(job)["attempts"]) == 1 and len(site.json("jobs", "--all")) == 3


def test_a_running_server_starts_over_from_a_backup_that_is_restored(cluster):
    state = ["--state", cluster.folder / "server"]
    kept = cluster.submit(f"echo >> up; {cluster.gate()}")
    cluster.await_lines("up")
    cluster.run("backup", "copy.db", *state)
    cluster.submit(f"echo >> up; {cluster.gate('never')}")
    cluster.await_lines("up", 2)
    assert "--replace" in cluster.refusal("restore", "copy.db", *state)

    cluster.run("restore", "--replace", "copy.db", *state)
    eventually(lambda: cluster.server.log.read_text().count("serving at") == 2)
    assert [job["id"] for job in cluster.json("jobs", "--all")] == [kept]
    assert cluster.output_of("echo $MUSTER_JOB_ID") == "3\n"
    cluster.open_gate()
    assert len(cluster.ended(kept)["attempts"]) == 1


def test_a_store_that_is_newer_or_out_of_bounds_is_refused_and_left_alone(postgres, site):
    site.start_cluster(0).server.stop()
    file = site.folder / "server/muster.db"
    with closing(sqlite3.connect(file)) as store:
        store.execute("PRAGMA user_version = 999")
    before = file.read_bytes()
    assert "run the newer muster" in site.refusal("server", "--state", file.parent)
    assert file.read_bytes() == before

    site.config.write_text(
        json.dumps({"database": postgres.url.replace("user=muster", "user=who&password=hush")})
    )
    refusal = site.refusal("server", "--state", site.folder / "other", "--config", site.config)
    assert 'role "who" does not exist' in refusal and "hush" not in refusal


@pytest.mark.parametrize("url", ["//ada:p@ssw0rd@/muster?host={}", "///muster?host={}&password=p@ssw0rd"])
def test_no_part_of_the_databases_password_is_shown(site, url):
    site.config.write_text(json.dumps({"database": "postgresql:" + url.format(site.folder)}))
    refusal = site.refusal("backup", "copy.db", "--config", site.config)
    assert "postgresql:///muster" in refusal and "ssw0rd" not in refusal.split("'")[1]
