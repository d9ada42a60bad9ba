"""What a job sees, and how it ends."""

import json
import os
import signal

import pytest
from harness import PATIENCE, ROOT, eventually, is_alive


def test_a_job_runs_where_and_as_it_was_submitted(cluster):
    place = cluster.folder / "a folder"
    place.mkdir()
    line = 'pwd; umask; printf "%s|" "$ODD" "$EXTRA" "${MUSTER_TOKEN-unset}" "$CUDA_VISIBLE_DEVICES"; cat'
    env = {"ODD": "two\nlines $(x) é", "CUDA_VISIBLE_DEVICES": "0,1", "MUSTER_TOKEN": ""}
    output = cluster.output_of(line, "-e", "EXTRA=a=b", cwd=place, umask=0o027, env=env)
    assert output == f"{place}\n0027\ntwo\nlines $(x) é|a=b|unset||"


def test_arguments_and_output_are_bytes(cluster):
    result = cluster.run("run", "--", "printf", "%s|", b"\xff\xfe", "", "a b", "*", text=False)
    assert result.stdout == b"\xff\xfe||a b|*|"


def test_a_job_inherits_no_descriptor_and_no_signal_state(cluster):
    assert cluster.run("run", "ls", "/proc/self/fd").stdout.split() == ["0", "1", "2", "3"]
    masks = cluster.run("run", "grep", "-E", "Sig(Blk|Ign)", "/proc/self/status").stdout.split()
    assert [int(mask, 16) for mask in masks[1::2]] == [0, 0]


def test_a_gang_gets_what_torchrun_needs(cluster):
    job = cluster.submit("env", "--gpus=12")
    cluster.run("wait", job)
    attempt = cluster.job(job)["attempts"][0]
    for rank in (0, 1):
        lines = cluster.run("logs", job, "--rank", rank).stdout.splitlines()
        expected = {
            "MUSTER_JOB_ID": job,
            "MUSTER_ATTEMPT": 1,
            "MUSTER_NODE": f"n{rank + 1}",
            "MUSTER_NODE_RANK": rank,
            "MUSTER_NODE_COUNT": 2,
            "CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5",
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": attempt["master_port"],
            "PET_NNODES": 2,
            "PET_NODE_RANK": rank,
            "PET_NPROC_PER_NODE": 6,
            "PET_MASTER_ADDR": "127.0.0.1",
            "PET_MASTER_PORT": attempt["master_port"],
        }
        assert {f"{name}={value}" for name, value in expected.items()} <= set(lines)


def test_the_sites_variables_are_defaults(site):
    site.start_cluster(1, "env: {NCCL_DEBUG: WARN, NCCL_IB_HCA: mlx5}")
    line = "echo $NCCL_DEBUG $NCCL_IB_HCA $PET_NPROC_PER_NODE"
    assert site.output_of(line, env={"NCCL_DEBUG": "INFO", "PET_NPROC_PER_NODE": "3"}) == "INFO mlx5 3\n"


def test_a_job_submitted_by_a_job_gets_its_own_variables(cluster):
    inner = "muster run --nodes 2 -- bash -c 'echo $PET_NNODES ${MUSTER_ARRAY_INDEX-none}'"
    array = cluster.submit(inner, "--array=5")
    cluster.run("wait", array)
    assert cluster.run("logs", f"{array}_5").stdout == "2 none\n2 none\n"


@pytest.mark.parametrize(
    "line, status, fields",
    [
        ("exit 0", 0, {"state": "completed", "exit_code": 0, "signal": None}),
        ("exit 42", 42, {"state": "failed", "exit_code": 42, "message": "exited with code 42"}),
        ("kill -SEGV $$", 139, {"state": "failed", "exit_code": None, "signal": "SEGV"}),
    ],
)
def test_an_ended_job_keeps_its_status(cluster, line, status, fields):
    assert cluster.run("run", "bash", "-c", f"ulimit -c 0; {line}", check=False).returncode == status
    job = cluster.json("show", 1)
    assert {name: job[name] for name in fields} == fields
    assert job["submit"] <= job["start"] <= job["end"] and job["peak_memory_bytes"] > 0
    assert cluster.run("wait", 1, check=False).returncode == status


def test_what_cannot_start_fails_with_the_cause(cluster):
    (cluster.folder / "plain").write_text("true\n")
    (cluster.folder / "windows").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (cluster.folder / "windows").chmod(0o755)
    for arguments, cause in [
        (["nonesuch"], "the program 'nonesuch' was not found"),
        (["plain"], "write ./plain"),
        (["./plain"], "Permission denied"),
        (["./windows"], "CRLF"),
        (["echo hi"], "bash -c"),
        (["--directory", "/no/such", "true"], "cannot enter the directory '/no/such'"),
        (["--output", "plain/x", "true"], "cannot write output to"),
    ]:
        assert cause in cluster.refusal("run", *arguments)
    assert {job["state"] for job in cluster.json("jobs", "--all")} == {"failed"}
    assert {node["state"] for node in cluster.json("nodes")} == {"idle"}


def test_a_script_runs_as_it_was_when_submitted(cluster):
    script = cluster.folder / "train.py"
    script.write_bytes(b"\xef\xbb\xbf#!/usr/bin/env python3\r\nprint('first')\r\n")
    job = int(cluster.run("submit", "--hold", "--script", script).stdout)
    script.write_text("exit 1")
    assert cluster.job(job)["reason"]["code"] == "held"
    cluster.run("release", job)
    assert cluster.run("logs", "-f", job).stdout == "first\n"
    assert cluster.run("run", "--script", "-", "--", "a b", input='[[ a ]] && echo "$1"').stdout == "a b\n"


def test_nothing_that_a_job_started_survives_it(cluster):
    daemon = f"trap '' TERM; echo $$ > pid; {cluster.gate()}"
    cluster.output_of(
        '(setsid bash -c "$DAEMON" &); until [ -s pid ]; do sleep 0.01; done', env={"DAEMON": daemon}
    )
    assert not is_alive(int(cluster.await_lines("pid")[0]))


def test_a_time_limit_sends_the_stop_signal_and_then_kills(cluster):
    line = f"trap 'echo saving' USR1; {cluster.gate()}"
    result = cluster.run(
        "run", "--time=2s", "--stop-signal=USR1", "--grace=1s", "bash", "-c", line, check=False
    )
    assert (result.returncode, result.stdout) == (124, "saving\n")
    job = cluster.job(1)
    assert (job["state"], job["signal"]) == ("timeout", "KILL")
    assert job["end"] - job["start"] >= 2.9


def test_a_child_may_use_the_grace_after_its_shell_has_gone(cluster):
    child = (
        f"trap 'echo > told; {cluster.gate('saved')}; echo saved; exit' TERM; echo > ready; {cluster.gate()}"
    )
    job = cluster.submit('bash -c "$CHILD" 2>/dev/null; echo never', env={"CHILD": child})
    cluster.await_lines("ready")
    cluster.run("cancel", job)
    cluster.await_lines("told")
    assert cluster.job(job)["attempts"][0]["stopping"]
    cluster.open_gate("saved")
    assert cluster.ended(job)["state"] == "cancelled"
    assert cluster.run("logs", job).stdout == "saved\n"


def test_retries_keep_the_output_of_each_attempt(cluster):
    output = cluster.output_of(
        "echo try $MUSTER_ATTEMPT; [ $MUSTER_ATTEMPT = 3 ]", "--retries=5", "--retry-delay=10ms"
    )
    assert output == "try 1\ntry 2\ntry 3\n"
    assert [attempt["outcome"] for attempt in cluster.job(1)["attempts"]] == ["failed", "failed", "completed"]
    assert cluster.run("logs", 1).stdout == "try 3\n"
    assert cluster.run("logs", 1, "--attempt=2").stdout == "try 2\n"
    assert "has had 3 attempts" in cluster.refusal("logs", 1, "--attempt=4")


def test_dependencies_follow_live_and_ended_jobs(cluster):
    failed = cluster.submit("false")
    cluster.ended(failed)
    first = cluster.submit(f"{cluster.gate()}; echo first >> order")
    second = cluster.submit("echo second >> order", "--after", first)
    assert cluster.job(second)["reason"]["code"] == "dependency"
    assert cluster.job(cluster.submit("true", "--after", f"{first},{failed}"))["state"] == "cancelled"
    cluster.open_gate()
    cluster.run("wait", second)
    assert cluster.await_lines("order") == ["first", "second"]
    cluster.output_of("true", "--after", first)


def test_an_array_keeps_to_its_cap(cluster):
    array = cluster.submit(f"echo $MUSTER_ARRAY_INDEX >> ran; {cluster.gate()}", "--array=10-19%3")
    assert sorted(cluster.await_lines("ran", 3)) == ["10", "11", "12"]
    assert cluster.job(array)["array"]["running"] == 3
    assert cluster.job(f"{array}_19")["reason"]["code"] == "quota"
    cluster.run("cancel", f"{array}_15")
    cluster.open_gate()
    assert cluster.ended(array)["array"]["completed"] == 9
    assert sorted(map(int, cluster.await_lines("ran"))) == [10, 11, 12, 13, 14, 16, 17, 18, 19]


def test_waiting_for_an_element_ends_when_its_array_is_cancelled(cluster):
    array = cluster.submit("true", "--array=1-1000", "--hold")
    with cluster.request("GET", f"/v1/events?jobs={array}_500") as stream:
        cluster.run("cancel", array)
        events = (json.loads(line[5:]) for line in stream if line.startswith(b"data:"))
        assert [next(events)["state"], next(events)["state"]] == ["pending", "cancelled"]


def test_ctrl_c_goes_to_the_job_and_a_second_kills_it(cluster):
    with cluster.popen("run", "bash", "-c", f"trap 'echo caught' INT; echo ready; {cluster.gate()}") as run:
        assert run.stdout.readline() == "ready\n"
        run.send_signal(signal.SIGINT)
        assert run.stdout.readline() == "caught\n"
        run.send_signal(signal.SIGINT)
        assert run.wait() == 137
    assert cluster.job(1)["state"] == "cancelled"


def test_run_says_why_it_waits_and_ctrl_c_withdraws_it(cluster):
    cluster.submit(cluster.gate(), "--gpus=16")
    with cluster.popen("run", "--gpus=1", "true") as run:
        assert "is waiting: needs 1 node with 1 GPU" in run.stderr.readline()
        run.send_signal(signal.SIGINT)
        assert run.wait() == 130
    assert cluster.job(2)["state"] == "cancelled"


def test_run_cancels_its_job_when_nobody_reads(cluster):
    with cluster.popen("run", "bash", "-c", "for _ in {1..3000}; do echo y; sleep 0.02; done") as run:
        run.stdout.readline()
        run.stdout.close()
        assert run.wait() == 141
    assert cluster.ended(1)["state"] == "cancelled"


def test_jobs_can_be_cancelled_by_name_even_while_suspended(cluster):
    line = "trap 'exit 5' TERM; echo $$ > pid; kill -STOP $$"
    doomed = [
        cluster.submit(line, "--name=sweep"),
        cluster.submit("true", "--name=sweep", "--hold", "--array=1-9"),
    ]
    spared = cluster.submit("true", "--hold")
    eventually(lambda: " T " in open(f"/proc/{cluster.await_lines('pid')[0]}/stat").read())
    assert sorted(job["id"] for job in cluster.json("cancel", "--name=sweep")) == doomed
    assert cluster.ended(doomed[0])["exit_code"] == 5 and cluster.job(spared)["state"] == "pending"


def test_a_drained_node_takes_no_work(cluster):
    cluster.run("node", "drain", "n[1-2]", "--reason", "new driver")
    job = cluster.submit("true")
    assert cluster.job(job)["reason"]["code"] == "unavailable"
    assert "new driver" in cluster.run("nodes").stdout
    cluster.run("node", "resume", "n2")
    assert cluster.ended(job)["attempts"][0]["tasks"][0]["node"] == "n2"


def test_ended_jobs_and_their_output_are_kept_for_a_time(site):
    site.start_cluster(1)
    site.output_of("echo kept")
    waiting = site.submit("true", "--hold")
    assert os.listdir(site.folder / "n1/output")
    site.config.write_text("keep_ended: 1s")
    site.run("config", "reload")
    eventually(lambda: "error" in site.job(1) and not os.listdir(site.folder / "n1/output"))
    assert site.job(waiting)["state"] == "pending"


def test_the_example_gang_connects(cluster):
    output = cluster.run("run", "-f", ROOT / "examples/gang.yaml").stdout
    assert "rank 0 has heard from all 2 ranks" in output


def test_groups_find_each_other_share_nodes_and_end_with_the_trainer(cluster):
    variables = (
        "$MUSTER_GROUP $MUSTER_GROUP_RANK/$MUSTER_GROUP_SIZE $MUSTER_ADDR_TRAINER $MUSTER_ADDRS_ROLL_OUT"
    )
    groups = [
        {
            "name": "roll-out",
            "nodes": 2,
            "gpus": 8,
            "command": f"echo {variables} >> seen; {cluster.gate('never')}",
        },
        {
            "name": "trainer",
            "gpus": 4,
            "ends_job": "always",
            "command": f"echo {variables} >> seen; {cluster.gate()}",
        },
    ]
    (cluster.folder / "job.yaml").write_text(json.dumps({"share_nodes": True, "groups": groups}))
    with cluster.popen("run", "-f", "job.yaml") as run:
        seen = sorted(cluster.await_lines("seen", 3))
        cluster.open_gate()
        assert run.wait(PATIENCE) == 0
    address = cluster.json("nodes", "n1")["address"]
    where = f"{address} {address},{address}"
    assert seen == [f"roll-out 0/2 {where}", f"roll-out 1/2 {where}", f"trainer 0/1 {where}"]
    assert (cluster.job(1)["state"], cluster.job(1)["exit_code"]) == ("completed", 0)
