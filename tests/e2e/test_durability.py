"""No acknowledged job is lost, and none runs twice, whatever is killed."""

import os
import random
import signal
import subprocess
from pathlib import Path

import pytest
from harness import Daemon, eventually, is_alive, stopped


def restart_server(site):
    site.server.kill()
    site.server.start()
    site.await_server()


def test_200_acknowledged_jobs_survive_kill_9(cluster):
    job = {"command": "echo $MUSTER_JOB_ID >> ran", "directory": str(cluster.folder), "hold": True}
    acknowledged = [cluster.api("POST", "/v1/jobs", job)[1]["id"] for _ in range(200)]
    restart_server(cluster)

    assert [job["id"] for job in cluster.json("jobs")] == acknowledged
    cluster.run("release", *acknowledged)
    cluster.run("wait", *acknowledged)
    assert sorted(map(int, cluster.await_lines("ran"))) == acknowledged
    assert cluster.submit("true") == 201


@pytest.mark.root
def test_the_answer_leaves_only_after_the_sync(site):
    """A killed process leaves its unsynced writes to the kernel, so only the order of calls can show this."""
    site.start_cluster(1)
    trace = site.folder / "trace"
    calls = "trace=fsync,fdatasync,sendto,sendmsg"
    command = ["strace", "-f", "-s", "40", "-o", trace, "-e", calls, "-p", str(site.server.process.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as strace:
        assert "attached" in strace.stderr.readline()
        site.run("wait", site.submit("true"))
        strace.terminate()
    lines = trace.read_text().splitlines()

    def first(*marks):
        return next(at for at, line in enumerate(lines) if all(mark in line for mark in marks))

    assert first("sync", "= 0") < min(first("201 Created"), first("launch"))


@pytest.mark.parametrize("victims", [["server"], ["n1"], ["server", "n1"]], ids="+".join)
@pytest.mark.parametrize("ends_meanwhile", [False, True], ids=["outlasts-it", "ends-meanwhile"])
def test_a_running_job_survives_kill_9(site, victims, ends_meanwhile):
    site.start_cluster(1, tcp=True)
    job = site.submit(f"echo $$ >> ran; echo before; {site.gate()}; echo after; exit 7", "--gpus=8")
    queued = site.submit("true", "--gpus=8")
    pid = int(site.await_lines("ran")[0])
    daemons = [{"server": site.server, **site.agents}[name] for name in victims]

    with site.popen("logs", "-f", job) as logs:
        assert logs.stdout.readline() == "before\n"
        for daemon in daemons:
            daemon.kill()
        if ends_meanwhile:
            site.open_gate()
            eventually(lambda: not is_alive(pid))
        for daemon in daemons:
            daemon.start()
        site.await_server()
        if not ends_meanwhile:
            site.await_node("n1", "busy")
            assert is_alive(pid) and site.job(queued)["state"] == "pending"
            site.open_gate()
        assert logs.stdout.read() == "after\n"

    ended = site.ended(job)
    assert (ended["state"], ended["exit_code"], len(ended["attempts"])) == ("failed", 7, 1)
    assert site.await_lines("ran") == [str(pid)]
    site.run("wait", queued)


def test_each_job_runs_exactly_once_through_a_storm_of_kills(cluster):
    array = cluster.submit("echo $MUSTER_ARRAY_INDEX >> ran; sleep 0.02", "--array=1-300%6")
    chance = random.Random(1)
    for progress in range(15, 280, 20):
        cluster.await_lines("ran", progress)
        victim = chance.choice([cluster.server, *cluster.agents.values()])
        victim.kill()
        victim.start()
    cluster.await_server()
    assert cluster.ended(array)["state"] == "completed"
    assert sorted(map(int, cluster.await_lines("ran"))) == list(range(1, 301))


def test_a_launch_that_never_arrived_is_repeated(site):
    site.start_cluster(1)
    stopped(site.agents["n1"])
    job = site.submit("echo >> ran")
    assert site.job(job)["state"] == "running"
    site.agents["n1"].kill()
    site.agents["n1"].start()
    assert len(site.ended(job)["attempts"]) == 1 and site.await_lines("ran") == [""]


def test_an_adopted_job_can_be_cancelled(site):
    site.start_cluster(1)
    job = site.submit(f"echo > ran; {site.gate()}")
    site.await_lines("ran")
    site.agents["n1"].kill()
    site.run("cancel", job)
    site.agents["n1"].start()
    assert site.ended(job)["signal"] == "TERM"


def test_a_time_limit_holds_without_server_and_agent(site):
    site.start_cluster(1)
    job = site.submit(f"echo $$ > pid; {site.gate()}", "--time=2s")
    pid = int(site.await_lines("pid")[0])
    site.agents["n1"].kill()
    site.server.kill()
    eventually(lambda: not is_alive(pid))
    site.agents["n1"].start()
    restart_server(site)
    assert site.ended(job)["state"] == "timeout"


def test_a_job_whose_supervisor_is_killed_is_ended_whole(cluster, limits_enforced):
    job = cluster.submit(f"({cluster.gate()}) & echo $PPID $! > pids; wait")
    supervisor, child = map(int, cluster.await_lines("pids")[0].split())
    os.kill(supervisor, signal.SIGKILL)
    assert "supervisor was killed" in cluster.ended(job)["message"]
    assert not is_alive(child)
    cluster.output_of("true", "--gpus=16")


def test_a_shutdown_is_not_the_jobs_failure(cluster):
    job = cluster.submit(f"echo $PPID $$ >> pids; {cluster.gate()}")
    for pid in cluster.await_lines("pids")[0].split():
        os.kill(int(pid), signal.SIGTERM)
    cluster.await_lines("pids", 2)
    cluster.open_gate()
    assert [attempt["outcome"] for attempt in cluster.ended(job)["attempts"]] == ["node_failed", "completed"]


def test_a_node_with_jobs_is_neither_renamed_nor_taken_over(site):
    site.start_cluster(1)
    job = site.submit(f"echo >> ran; {site.gate()}")
    site.await_lines("ran")
    site.agents["n1"].kill()
    assert "has jobs as node n1" in site.refusal("agent", "--state", site.folder / "n1", "--name=other")
    joining = [site.binary, "agent", "--name=n1", "--server", site.env["MUSTER_SERVER"]]
    stranger = Daemon(site, "stranger", [*joining, "--state", site.folder / "fresh"])
    eventually(lambda: "jobs that another agent started" in stranger.log.read_text())
    stranger.stop()

    Daemon(site, "again", [site.binary, "agent", "--state", site.folder / "n1"])
    assert site.await_node("n1", "busy")["gpus"] == 8
    site.open_gate()
    assert len(site.ended(job)["attempts"]) == 1


def test_a_lost_nodes_job_moves_and_its_old_attempt_is_killed(site):
    site.start_cluster(2, "node_grace: 1s")
    job = site.submit(f"echo $MUSTER_NODE $$ >> ran; {site.gate()}", "--gpus=8")
    site.await_lines("ran")
    site.agents["n1"].kill()
    (_, old), (node, new) = (line.split() for line in site.await_lines("ran", 2))
    assert node == "n2"
    site.agents["n1"].start()
    site.await_node("n1", "idle")
    assert not is_alive(old) and is_alive(new)
    site.open_gate()
    assert [attempt["outcome"] for attempt in site.ended(job)["attempts"]] == ["node_failed", "completed"]


def test_a_repeated_submission_makes_one_job(cluster):
    def submit(key):
        return cluster.api("POST", "/v1/jobs", {"command": ["true"]}, {"Idempotency-Key": key})[1]["id"]

    first = submit("a")
    cluster.run("wait", first)
    restart_server(cluster)
    assert (submit("a"), submit("b")) == (first, first + 1)


@pytest.mark.namespaces
def test_a_full_disk_refuses_writes_and_loses_nothing(site):
    (site.folder / "disk").mkdir()
    small_disk = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=8m none "$0" && exec "$@"']
    server = site.start_server(prefix=[*small_disk, site.folder / "disk"], state=site.folder / "disk")
    disk = Path(f"/proc/{server.process.pid}/root{site.folder}/disk")
    site.socket = disk / "muster.sock"
    site.env["MUSTER_SERVER"] = f"unix:{site.socket}"
    site.await_server()
    site.start_agent("n1", "--cpus=8")
    running = site.submit(f"echo running >> ran; {site.gate()}; exit 3")
    site.await_lines("ran")

    with pytest.raises(OSError):
        (disk / "filler").write_bytes(bytes(9 << 20))
    for _ in range(2):
        assert "disk" in site.refusal("submit", "bash", "-c", "echo refused >> ran")
    assert "accepts no changes" in site.refusal("cancel", running)
    assert site.api("GET", "/readyz")[0] == 503
    assert site.json("top")["attention"][0]["kind"] == "storage"
    assert [job["id"] for job in site.json("jobs", "--all")] == [running]
    site.open_gate()

    (disk / "filler").unlink()
    site.await_server()
    assert site.ended(running)["exit_code"] == 3
    site.output_of("echo accepted >> ran")
    assert site.await_lines("ran") == ["running", "accepted"]
