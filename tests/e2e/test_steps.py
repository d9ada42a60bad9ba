"""Steps, terminals and signals through muster's own commands."""

import os
import pty
import signal

import pytest
from harness import eventually


def test_exec_has_the_jobs_gpus_variables_and_cgroup(cluster):
    job = cluster.submit(
        f"cat /proc/self/cgroup >cgroup.$MUSTER_NODE; {cluster.gate()}", "--gpus=16", "-eWORD=own"
    )
    cgroup = cluster.await_lines("cgroup.n2")
    line = "echo $WORD $MUSTER_NODE $CUDA_VISIBLE_DEVICES; cat /proc/self/cgroup"
    seen = cluster.run("exec", job, "--node=n2", "--", "sh", "-c", line).stdout.splitlines()
    assert seen == ["own n2 0,1,2,3,4,5,6,7", *cgroup]
    assert cluster.run("exec", job, "--", "no-such-program", check=False).returncode == 127
    assert cluster.job(job)["state"] == "running"


@pytest.mark.root
def test_a_step_is_the_owners_and_nobody_elses(cluster):
    job = cluster.submit(cluster.gate(), user="daemon")
    assert "belongs to daemon" in cluster.refusal("exec", job, "--", "true", user="nobody")
    assert cluster.run("exec", job, "--", "id", "-un").stdout == "daemon\n"


@pytest.mark.root
def test_the_ssh_gate_lets_a_user_in_only_to_their_job(cluster):
    node = {
        "MUSTER_SERVER": f"unix:{cluster.folder}/n2/muster.sock",
        "SSH_ORIGINAL_COMMAND": "echo $MUSTER_NODE",
    }
    cluster.submit(cluster.gate(), "--on-nodes=n2", user="daemon")
    cluster.submit(cluster.gate(), "--on-nodes=n1", user="sync")
    assert "sync has no job on n2" in cluster.refusal("ssh-gate", user="sync", env=node)
    job = cluster.submit(cluster.gate(), "--on-nodes=n2", user="sync")
    cluster.run("ssh-gate", user="sync", env=node, check=False)
    assert cluster.words("sacct", "-nP", "-j", f"{job}.0", "-o", "JobName,NodeList")[-1] == "ssh|n2"


@pytest.mark.root
def test_a_login_node_takes_no_jobs_but_carries_its_users_commands(site):
    site.start_cluster(nodes=1)
    site.start_agent("login", "--login=true")
    there = {"MUSTER_SERVER": f"unix:{site.folder}/login/muster.sock"}
    assert site.words("srun", "printenv", "SLURMD_NODENAME", user="daemon", env=there) == ["n1"]
    assert site.words("sinfo", "-ho", "%N") == ["n1"]
    assert "never" in site.refusal("submit", "--nodes=2", "--", "true")


def test_a_step_goes_on_through_the_death_of_the_server_and_the_agents(cluster):
    task = f"seq 1000; echo >>up; {cluster.gate()}; seq 1001 50000; echo >>done; exit 3"
    job = cluster.submit(
        f"muster step --label --keep-going -- bash -c '{task}'", "--nodes=2", "--runs-on=first", "-oout"
    )
    cluster.await_lines("up", 2)
    daemons = [cluster.server, *cluster.agents.values()]
    for daemon in daemons:
        daemon.kill()
    cluster.open_gate()
    cluster.await_lines("done", 2)
    for daemon in daemons:
        daemon.start()
    cluster.await_server()
    assert cluster.ended(job)["exit_code"] == 3
    lines = cluster.await_lines("out")
    for label in ("[0] ", "[1] "):
        assert [int(line[4:]) for line in lines if line.startswith(label)] == list(range(1, 50001))


def test_a_step_that_is_cancelled_while_its_node_is_away_stops_when_that_returns(cluster):
    job = cluster.sbatch("srun bash -c 'echo >up; exec sleep 600'; echo $? >status", "-w", "n1")
    cluster.await_lines("up")
    cluster.agents["n1"].kill()
    cluster.run("scancel", "--me", f"{job}.0")
    cluster.agents["n1"].start()
    assert cluster.await_lines("status") == ["143"]
    assert cluster.ended(job)["state"] == "completed"


def test_a_failed_task_stops_its_step_and_what_a_task_leaves_behind_is_killed(cluster):
    step = "muster step -n2 -- bash -c 'sleep 600 & [ $MUSTER_TASK = 0 ] || wait; exit 1'"
    assert (
        cluster.output_of(
            f"{step}; echo $?; ! pgrep --cgroup $(sed -n 's/^0:://p' /proc/self/cgroup) -x sleep", "-c2"
        )
        == "143\n"
    )


def test_run_gives_a_terminal_and_puts_ours_back(cluster):
    ours, theirs = pty.openpty()
    line = 'echo ready; read word; [ -t 0 ] && echo "got-$word"; exit 5'
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with cluster.popen("run", "--tty", "--", "bash", "-c", line, **streams) as run:
        seen = b""
        for awaited, typed in [(b"ready", b"keys\r"), (b"got-keys", b"")]:
            while awaited not in seen:
                seen += os.read(ours, 1000)
            os.write(ours, typed)
    assert run.returncode == 5
    os.write(ours, b"cooked\r")
    assert os.read(theirs, 100) == b"cooked\n"
    assert cluster.ended(1)["exit_code"] == 5


def test_a_job_is_warned_of_its_limit_and_can_be_signalled_and_requeued(cluster):
    line = f"trap 'echo $MUSTER_ATTEMPT >>got' USR1; echo >>up; {cluster.gate()}"
    job = cluster.submit(
        line, "--time=1h", "--warn-signal=USR1", "--warn-before=10m", "--warn-target=program"
    )
    cluster.await_lines("up")
    cluster.run("signal", "-s", "USR1", "--target=program", job)
    cluster.await_lines("got")
    cluster.run("requeue", "--hold", job)
    eventually(lambda: (cluster.job(job)["reason"] or {}).get("code") == "held")
    cluster.run("release", job)
    cluster.await_lines("up", 2)
    cluster.run("update", job, "--time=9m")
    assert cluster.await_lines("got", 2) == ["1", "2"]


def test_a_step_ends_as_in_a_pipeline_when_its_reader_goes(cluster):
    cluster.sbatch("srun yes 2>/dev/null | head -n1; echo ${PIPESTATUS[0]}", "-W", "-o", "out")
    assert (cluster.folder / "out").read_text().split() == ["y", str(128 + signal.SIGPIPE)]
